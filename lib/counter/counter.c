/* SPDX-License-Identifier: MIT */
/*
 * The slow paths of libtracetop-counter. Any of them may run in a signal handler, so none
 * allocates, and the one lock is only ever held with all signals blocked. No event is emitted under
 * it: liblttng-ust-fork takes LTTng's locks before our fork handler takes ours.
 */
#include <tracetop/counter.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "counter/memfd.h"

_Static_assert(TRACETOP_COUNTER_NAME_SIZE == COUNTER_NAME_SIZE, "names fit their slots");

#ifdef WITH_LTTNG
#include "counter/events.h"
#define EMIT(event, slot, value)                                                          \
	lttng_ust_tracepoint(tracetop_counter, event, process.page->slots[slot].provider, \
			     process.page->slots[slot].name, process.page->header.pid, value)
#else
#define EMIT(event, slot, value) ((void)sizeof((slot) + (value)))
#endif

/* In `reserved[0]` of a counter that found no slot, so that it does not try at each increment. */
#define REFUSED 1
/* How many rows a new thread tries to inherit before it takes a fresh one. */
#define ROW_PROBES 8

/* A process has one page, so this is the one place where state is global. */
static struct {
	pthread_mutex_t lock;
	sigset_t holder_signals;
	int holder_cancel_state;

	struct counter_page *page; /* never moves, once it is set */
	bool published; /* false in a forked child until it first uses a counter */
	struct counter_memfd memfd;
	struct tracetop_counter *counters[COUNTER_SLOTS];
	uint32_t last_slot;

	pid_t row_owners[COUNTER_ROWS]; /* these two are used without the lock */
	uint32_t last_row;
} process = { .lock = PTHREAD_MUTEX_INITIALIZER };

__thread tracetop_counter_cell *tracetop_counter_row __attribute__((tls_model("initial-exec")));
static __thread bool row_requested __attribute__((tls_model("initial-exec")));

static void lock(void)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_mutex_lock(&process.lock);
	process.holder_signals = before;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &process.holder_cancel_state);
}

static void unlock(void)
{
	sigset_t before = process.holder_signals;
	int cancel_state = process.holder_cancel_state;

	pthread_mutex_unlock(&process.lock);
	pthread_setcancelstate(cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void *map_private(void *address)
{
	return mmap(address, sizeof(struct counter_page), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
}

/* The child's own page waits for its first use, since most children only go on to exec. */
static void reset_in_child(void)
{
	int saved_errno = errno;

	if (process.published) {
		counter_memfd_close(&process.memfd);
		map_private(process.page);
		process.published = false;
		memset(process.row_owners, 0, sizeof(process.row_owners));
		process.last_row = 0;
	}
	tracetop_counter_row = NULL;
	row_requested = false;
	errno = saved_errno;
	unlock();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(lock, unlock, reset_in_child);
}

static uint32_t row_end(void)
{
	uint32_t end = __atomic_load_n(&process.page->header.row_end, __ATOMIC_ACQUIRE);

	return end < COUNTER_ROWS ? end : COUNTER_ROWS;
}

static void store_value(uint32_t slot, int64_t value)
{
	uint64_t base = (uint64_t)value - counter_page_sum(process.page, slot, row_end());

	__atomic_store_n(&process.page->slots[slot].base, base, __ATOMIC_RELEASE);
}

static int64_t load_value(uint32_t slot)
{
	int64_t value;

	while (!counter_page_value(process.page, slot, row_end(), &value))
		;
	return value;
}

static void enter_phase(struct counter_slot *slot, enum counter_phase phase)
{
	uint64_t sequence = slot->sequence;

	sequence += (phase - sequence) % COUNTER_PHASES;
	/* Both fences pair with those around an observer's copy of the slot. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	__atomic_store_n(&slot->sequence, sequence, __ATOMIC_RELAXED);
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

static void fill_slot(uint32_t index, const struct tracetop_counter *counter)
{
	struct counter_slot *slot = &process.page->slots[index];
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	enter_phase(slot, COUNTER_FILLING);
	slot->initial = counter->initial;
	slot->created_ns = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
	strncpy(slot->provider, counter->provider, sizeof(slot->provider) - 1);
	strncpy(slot->name, counter->name, sizeof(slot->name) - 1);
	store_value(index, counter->initial);
	enter_phase(slot, COUNTER_LIVE);
	if (index >= process.page->header.slot_end)
		__atomic_store_n(&process.page->header.slot_end, index + 1, __ATOMIC_RELEASE);
}

/* The slots that one call has filled. Their `created` events are emitted after the unlock. */
struct new_slots {
	uint64_t bits[COUNTER_SLOTS / 64];
};

static void create_in_slot(struct new_slots *new_slots, uint32_t slot)
{
	fill_slot(slot, process.counters[slot]);
	new_slots->bits[slot / 64] |= UINT64_C(1) << slot % 64;
}

static bool publish(struct new_slots *new_slots)
{
	if (!process.page) {
		void *memory = map_private(NULL);

		if (memory == MAP_FAILED)
			return false;
		process.page = memory;
	}
	counter_memfd_open(&process.memfd, process.page);
	for (uint32_t slot = 1; slot < COUNTER_SLOTS; slot++)
		if (process.counters[slot])
			create_in_slot(new_slots, slot);
	counter_memfd_announce(&process.memfd);
	/* Pairs with the load in prepare(). */
	__atomic_store_n(&process.published, true, __ATOMIC_RELEASE);
	return true;
}

/* Slots are taken in rotation, so that a freed one keeps its last value for long. */
static bool assign_slot(struct tracetop_counter *counter, struct new_slots *new_slots)
{
	for (uint32_t tries = 1; tries < COUNTER_SLOTS; tries++) {
		uint32_t slot = process.last_slot = process.last_slot % (COUNTER_SLOTS - 1) + 1;

		if (!process.counters[slot]) {
			process.counters[slot] = counter;
			create_in_slot(new_slots, slot);
			/* Pairs with the load in prepare(). */
			__atomic_store_n(&counter->slot, slot, __ATOMIC_RELEASE);
			return true;
		}
	}
	__atomic_fetch_add(&process.page->header.refused, 1, __ATOMIC_RELAXED);
	return false;
}

static uint32_t register_counter(struct tracetop_counter *counter, uint32_t loads)
{
	struct new_slots new_slots = { { 0 } };
	int saved_errno = errno;
	uint32_t slot;

	lock();
	counter->loads += loads;
	if ((!process.published && !publish(&new_slots)) ||
	    (!counter->slot && !counter->reserved[0] && !assign_slot(counter, &new_slots)))
		__atomic_store_n(&counter->reserved[0], REFUSED, __ATOMIC_RELAXED);
	slot = counter->slot;
	unlock();
	for (uint32_t index = 1; index < COUNTER_SLOTS; index++)
		if (new_slots.bits[index / 64] >> index % 64 & 1)
			EMIT(created, index, process.page->slots[index].initial);
	errno = saved_errno;
	return slot;
}

/* The counter's slot in a page that is ready for use, or 0 if it cannot have one. */
static uint32_t prepare(struct tracetop_counter *counter)
{
	uint32_t slot = __atomic_load_n(&counter->slot, __ATOMIC_ACQUIRE);

	if (slot && __atomic_load_n(&process.published, __ATOMIC_ACQUIRE))
		return slot;
	return __atomic_load_n(&counter->reserved[0], __ATOMIC_RELAXED)
		       ? 0
		       : register_counter(counter, 0);
}

/*
 * A row passes from an ended thread to a new one with its counts in it. Asking the kernel who has
 * ended needs no thread-specific key, whose first use may allocate and whose destructor would run
 * before the thread's last increments.
 */
static uint32_t inherit_row(pid_t self, uint32_t probes)
{
	uint32_t end = row_end(), row = __atomic_load_n(&process.last_row, __ATOMIC_RELAXED);
	pid_t pid = getpid();

	for (uint32_t i = 0; i < probes && i + 1 < end; i++, row++) {
		pid_t owner;

		if (!row || row >= end)
			row = 1;
		owner = __atomic_load_n(&process.row_owners[row], __ATOMIC_RELAXED);
		if (owner &&
		    (owner == self || (syscall(SYS_tgkill, pid, owner, 0) && errno == ESRCH)) &&
		    __atomic_compare_exchange_n(&process.row_owners[row], &owner, self, false,
						__ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
			__atomic_store_n(&process.last_row, row, __ATOMIC_RELAXED);
			return row;
		}
	}
	__atomic_store_n(&process.last_row, row, __ATOMIC_RELAXED);
	return 0;
}

static uint32_t fresh_row(pid_t self)
{
	for (uint32_t row; (row = row_end()) < COUNTER_ROWS;) {
		if (__atomic_compare_exchange_n(&process.page->header.row_end, &row, row + 1, false,
						__ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
			__atomic_store_n(&process.row_owners[row], self, __ATOMIC_RELAXED);
			return row;
		}
	}
	return 0;
}

static void acquire_row(void)
{
	int saved_errno = errno;
	pid_t self = (pid_t)syscall(SYS_gettid);
	uint32_t row = inherit_row(self, ROW_PROBES);

	if (!row)
		row = fresh_row(self);
	if (!row)
		row = inherit_row(self, COUNTER_ROWS);
	if (row)
		__atomic_store_n(&tracetop_counter_row, process.page->rows[row], __ATOMIC_RELAXED);
	errno = saved_errno;
}

void tracetop_counter_add_slowly(struct tracetop_counter *counter, int64_t amount)
{
	uint32_t slot = prepare(counter);

	if (!slot)
		return;
	/* An exchange, so that a thread and its signal handler do not both acquire a row. */
	if (!row_requested && !__atomic_exchange_n(&row_requested, true, __ATOMIC_RELAXED))
		acquire_row();
	__atomic_fetch_add(&process.page->rows[0][slot], amount, __ATOMIC_RELAXED);
}

void tracetop_counter_set(struct tracetop_counter *counter, int64_t value)
{
	uint32_t slot = counter ? prepare(counter) : 0;

	if (!slot)
		return;
	store_value(slot, value);
	EMIT(report, slot, value);
}

void tracetop_counter_flush(struct tracetop_counter *counter)
{
	uint32_t slot = counter ? prepare(counter) : 0;

	if (slot)
		EMIT(report, slot, load_value(slot));
}

/* Each module that defines a counter calls this, even if they are all bound to one definition. */
void tracetop_counter_load(struct tracetop_counter *counter)
{
	register_counter(counter, 1);
}

/* The counter keeps its slot number, as other threads may add to it while the process exits. */
void tracetop_counter_unload(struct tracetop_counter *counter)
{
	uint32_t slot;
	bool shown;

	lock();
	slot = --counter->loads ? 0 : counter->slot;
	shown = process.published;
	unlock();
	if (!slot)
		return;
	if (shown)
		EMIT(destroyed, slot, load_value(slot));
	lock();
	process.counters[slot] = NULL;
	if (process.published)
		enter_phase(&process.page->slots[slot], COUNTER_GONE);
	unlock();
}

/* SPDX-License-Identifier: MIT */
#include "state/prefetch.h"

#include "base/prefetch.h"
#include "state/sched/blame.h"

/* Up to here, each CPU and its current thread stay in the cache between their events. */
#define FEW_CPUS 16
/* Looking through this many events costs less than one cold thread. */
#define EVENTS_PER_COLD_SWITCH 256
#define CREDIT_LIMIT 8192

/* From the start of one member of a thread to the start of another. */
#define prefetch_members(owner, from, to) \
	prefetch(&(owner)->from, offsetof(struct thread, to) - offsetof(struct thread, from))

static inline bool brings_thread(const struct event *event)
{
	return event->type == EVENT_WAKE || event->type == EVENT_SWITCH;
}

static inline uint32_t brought_tid(const struct event *event)
{
	return event->type == EVENT_WAKE ? event->task.tid : event->sw.next_tid;
}

static inline const struct event *take_first(const struct stride *stride, uint32_t *bits)
{
	const struct event *event = &stride->events[__builtin_ctz(*bits)];

	*bits &= *bits - 1;
	return event;
}

/* Here and for CPUs, each step follows pointers in what the one before it asked for. */
static void scout_threads(const struct intmap *threads, const struct stride *strides)
{
	/* A switch often comes straight after its wake-up. */
	const struct thread *last = NULL;

	for (uint32_t bits = strides[0].bringing; bits;)
		intmap_prefetch(threads, brought_tid(take_first(&strides[0], &bits)));
	for (uint32_t bits = strides[1].bringing; bits;) {
		const struct thread *thread =
			intmap_get(threads, brought_tid(take_first(&strides[1], &bits)));

		if (thread && thread != last)
			prefetch_members(thread, syscall, early_waker);
		last = thread;
	}
	for (uint32_t bits = strides[2].bringing; bits;) {
		const struct event *event = take_first(&strides[2], &bits);
		const struct thread *thread = intmap_get(threads, brought_tid(event));

		if (!thread)
			continue;
		if (thread != last)
			stat_table_prefetch(&thread->stats.stat_table);
		last = thread;
		if (event->type == EVENT_SWITCH && event->sw.next_comm) {
			prefetch(thread->process, 1);
			prefetch(event->sw.next_comm, COMM_SIZE);
		}
	}
}

static inline void prefetch_call(const struct state *state, const struct thread *thread,
				 uint16_t id)
{
	const struct syscall *syscall = syscall_by_id(state, id);
	const struct stat_table *stat_table = &thread->stats.stat_table;
	uint16_t row = syscall ? thread->call_rows[syscall->key % CALL_HINTS] : UINT16_MAX;

	if (row < stat_table->count)
		prefetch(&stat_table->rows[row], sizeof(struct stat_entry));
}

static void scout_cpus(const struct state *state, const struct stride *strides)
{
	for (uint32_t i = 0; i < strides[0].count; i++) {
		const struct cpu *cpu = cpu_if_online(state, strides[0].events[i].cpu);

		if (!cpu)
			continue;
		prefetch(cpu, offsetof(struct cpu, record.current));
		prefetch(&cpu->record.user_ns,
			 sizeof(cpu->record) - offsetof(struct cpu_record, user_ns));
	}
	for (uint32_t i = 0; i < strides[1].count; i++) {
		const struct cpu *cpu = cpu_if_online(state, strides[1].events[i].cpu);

		if (!cpu || !cpu->current)
			continue;
		prefetch_members(cpu->current, syscall, stats.counters.interrupted_ns);
		if (strides[1].bringing >> i & 1)
			prefetch_members(cpu->current, tid, early_waker);
	}
	for (uint32_t i = 0; i < strides[2].count; i++) {
		const struct event *event = &strides[2].events[i];
		const struct cpu *cpu = cpu_if_online(state, event->cpu);

		if (!cpu || !cpu->current)
			continue;
		if (event->type == EVENT_SYSCALL_ENTER || event->type == EVENT_SYSCALL_EXIT)
			prefetch_call(state, cpu->current, event->call.id);
		else if (event->type == EVENT_SWITCH)
			timeline_prefetch(cpu);
	}
}

void scout_advance(struct scout *scout)
{
	struct stride stride = { scout->next, MIN(scout->end - scout->next, SCOUT_STRIDE), 0 };

	for (uint32_t i = stride.count; i--;)
		stride.bringing = 2 * stride.bringing + brings_thread(&stride.events[i]);
	scout->next += stride.count;
	scout->strides[2] = scout->strides[1];
	scout->strides[1] = scout->strides[0];
	scout->strides[0] = stride;
	if (scout->for_threads)
		scout_threads(&scout->state->threads, scout->strides);
	if (scout->for_cpus)
		scout_cpus(scout->state, scout->strides);
}

bool scout_begin(struct scout *scout, struct state *state, const struct event *events,
		 uint32_t count)
{
	uint64_t credit =
		state->scout_credit + (uint64_t)state->cold_switches * EVENTS_PER_COLD_SWITCH;

	state->cold_switches = 0;
	state->scout_credit = credit > count ? MIN(credit - count, CREDIT_LIMIT) : 0;
	if (count <= SCOUT_STRIDE)
		return false;

	bool alternate =
		events->cpu != events[count / 2].cpu || events->cpu != events[count - 1].cpu;

	*scout = (struct scout){ .state = state,
				 .next = events,
				 .end = events + count,
				 .for_threads = state->scout_credit,
				 .for_cpus = state->cpu_end > FEW_CPUS && alternate };
	if (!scout->for_threads && !scout->for_cpus)
		return false;
	for (int step = 0; step < SCOUT_STEPS; step++)
		scout_advance(scout);
	return true;
}

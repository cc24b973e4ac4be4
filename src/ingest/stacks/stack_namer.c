/* SPDX-License-Identifier: MIT */
#include "ingest/stacks/stack_namer.h"

#include "base/clock.h"
#include "base/intmap.h"
#include "base/worker.h"
#include "ingest/stacks/stack_interner.h"

/* A round comes this often, and sooner where the rings would hold too many samples by then. */
#define ROUND_NS (200 * NS_PER_MS)
#define SAMPLES_PER_ROUND 16
#define RESTING_ROUND_NS (2 * NS_PER_S)
/* A round that is slowed by new binaries passes on what it has after so long. */
#define REPLY_NS (10 * NS_PER_MS)
#define HOTPLUG_NS (5 * NS_PER_S)
#define WAITING_BATCH_LIMIT 256
#define JOIN_NS (300 * NS_PER_MS)

#define HOLD_NS (2500 * NS_PER_MS)
#define HOLD_BYTES (8 << 20)

/*
 * Naming earns this share of the time, and of the CPU time that the samples stand for. Most of what
 * it costs is the first reading of each binary, so it may save up for that.
 */
#define BUDGET_SHARE 0.005
#define SAVINGS_LIMIT_NS (4e9)
#define DEBT_LIMIT_NS (0.1e9)
/* While it is in debt it names only the processes that have had this many stacks. */
#define LASTING_STACKS 16
#define COUNTED_PROCESS_LIMIT 16384

#ifdef __aarch64__
#define KNOWN_REGISTERS UINT32_MAX
#else
#define KNOWN_REGISTERS ((1U << X86_REGISTER_COUNT) - 1)
#endif

G_STATIC_ASSERT(COPY_REGISTERS == ARM64_REGISTER_COUNT);

struct stack_namer {
	struct worker worker;
	struct namer_inputs in;
	bool capture_ended; /* these two are atomic */
	bool resting;

	/* The rest is the worker's. */
	struct unwinder *unwinder;
	struct stack_interner *interner;
	struct named_batch *batch;
	uint64_t replied_ns;
	uint64_t missed;

	GQueue held; /* of struct stack_copy, oldest first */
	size_t held_bytes;
	uint32_t interest_changes;

	double savings_ns;
	uint64_t paid_until_ns;
	uint64_t own_cpu_ns;
	uint64_t parser_cpu_ns;
	struct intmap stack_counts; /* by pid */

	uint64_t next_expiry_ns;
	uint64_t next_hotplug_ns;
};

/* ---- Batches ---- */

void named_batch_free(void *pointer)
{
	struct named_batch *batch = pointer;

	event_buffer_clear(&batch->events);
	g_free(batch->notice);
	g_free(batch);
}

static struct event *add_event(struct stack_namer *namer, enum event_type type, uint64_t time_ns)
{
	return event_buffer_add(&namer->batch->events, type, time_ns, EVENT_NO_CPU,
				EVENT_UNCOUNTED);
}

static void settle_budget(struct stack_namer *namer, uint64_t now_ns)
{
	uint64_t own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t parser_ns = MAX(unwinder_parser_cpu_ns(namer->unwinder), namer->parser_cpu_ns);
	double spent_ns = (double)(own_ns - namer->own_cpu_ns + parser_ns - namer->parser_cpu_ns);
	double earned_ns = BUDGET_SHARE * (double)(now_ns - namer->paid_until_ns);

	namer->savings_ns =
		CLAMP(namer->savings_ns + earned_ns - spent_ns, -DEBT_LIMIT_NS, SAVINGS_LIMIT_NS);
	namer->batch->parser_cpu_ns += parser_ns - namer->parser_cpu_ns;
	namer->own_cpu_ns = own_ns;
	namer->parser_cpu_ns = parser_ns;
	namer->paid_until_ns = now_ns;
}

static void reply(struct stack_namer *namer, uint64_t complete_ns)
{
	namer->replied_ns = clock_now_ns();
	settle_budget(namer, namer->replied_ns);
	namer->batch->complete_ns = complete_ns;
	namer->batch->notice = unwinder_next_notice(namer->unwinder);
	worker_reply(&namer->worker, namer->batch, WAITING_BATCH_LIMIT);
	namer->batch = g_new0(struct named_batch, 1);
}

/* ---- Naming ---- */

static const struct named_stack *unwind(struct stack_namer *namer, const struct stack_copy *copy)
{
	struct user_registers registers = { .pc = copy->pc, .known = KNOWN_REGISTERS };
	struct raw_stack raw = {
		.pid = copy->pid,
		.tid = copy->tid,
		.time_ns = copy->time_ns,
		.moment = copy->kind == COPY_CPU      ? STACK_RUNNING
			  : copy->kind == COPY_ASLEEP ? STACK_STILL_ASLEEP
						      : STACK_PAST,
		.kernel = (const uint64_t *)copy->kernel,
		.kernel_count = copy->kernel_count,
		.registers = copy->has_registers ? &registers : NULL,
		.bytes = copy->bytes,
		.size = copy->size,
		.python = copy->walked_python ? &copy->python : NULL,
	};

	memcpy(registers.general, copy->registers, sizeof(registers.general));
	return unwinder_unwind(namer->unwinder, &raw);
}

static void update_probes(struct stack_namer *namer, const struct stack_copy *copy,
			  const struct named_stack *stack)
{
	struct stack_maps *maps = namer->in.maps;
	bool found_frames = copy->walked_python && copy->python.count;

	if (!maps)
		return;
	/* The pid may have passed to another program, or to another Python. */
	if (stack->python ? !found_frames : copy->walked_python)
		stack_maps_set_python(maps, copy->pid, stack->python);
	__atomic_store_n(&maps->control->parser_pid, unwinder_parser_pid(namer->unwinder),
			 __ATOMIC_RELAXED);
}

/* A storm of new programs must not keep the parser busy, nor crowd out the lasting ones. */
static bool can_afford(struct stack_namer *namer, int32_t pid)
{
	uintptr_t count = (uintptr_t)intmap_get(&namer->stack_counts, pid) + 1;

	if (namer->stack_counts.count >= COUNTED_PROCESS_LIMIT)
		intmap_clear(&namer->stack_counts, NULL);
	intmap_put(&namer->stack_counts, pid, GSIZE_TO_POINTER(count));
	return namer->savings_ns > 0 || count >= LASTING_STACKS;
}

static void name_copy(struct stack_namer *namer, const struct stack_copy *copy)
{
	static const enum event_type types[] = {
		[COPY_CPU] = EVENT_CPU_STACK,	  [COPY_ASLEEP] = EVENT_ASLEEP_STACK,
		[COPY_SLEPT] = EVENT_SLEPT_STACK, [COPY_WAITED] = EVENT_WAITED_STACK,
		[COPY_WAKER] = EVENT_WAKER_STACK,
	};
	uint32_t id = 0;

	if (copy->kind == COPY_CPU)
		namer->savings_ns += BUDGET_SHARE * (double)copy->weight_ns;
	/* The scan copies a sleep's stack only once. */
	if (can_afford(namer, copy->pid) || copy->kind == COPY_ASLEEP) {
		const struct named_stack *stack = unwind(namer, copy);

		id = stack_interner_add(namer->interner, stack, &namer->batch->events,
					copy->time_ns);
		update_probes(namer, copy, stack);
	} else {
		namer->missed++;
	}
	/* A sample without a stack still keeps the others from standing for its time. */
	if (id || copy->kind == COPY_CPU)
		add_event(namer, types[copy->kind], copy->time_ns)->seen =
			(struct seen_stack_event){ .local_tid = copy->tid,
						   .callstack = id,
						   .from_ns = copy->from_ns,
						   .to_ns = copy->to_ns,
						   .weight_ns = copy->weight_ns,
						   .count = copy->count,
						   .woken_local_tid = copy->woken_tid };
}

/* ---- Choosing ---- */

static bool is_of_interest(const struct stack_interest *interest, int32_t pid, int32_t tid)
{
	return tid && (interest_selects(interest, pid) || interest_follows(interest, pid, tid));
}

static bool is_wanted(const struct stack_namer *namer, const struct stack_copy *copy)
{
	return is_of_interest(namer->in.interest, copy->pid, copy->tid) ||
	       is_of_interest(namer->in.interest, copy->woken_pid, copy->woken_tid);
}

static struct stack_copy *unhold(struct stack_namer *namer, GList *link)
{
	struct stack_copy *copy = link->data;

	g_queue_delete_link(&namer->held, link);
	namer->held_bytes -= sizeof(*copy) + copy->size;
	return copy;
}

/* The scan copies each sleep once, so a copy that is dropped must let it try again. */
static void drop(struct stack_namer *namer, struct stack_copy *copy)
{
	if (copy->kind == COPY_ASLEEP)
		__atomic_store_n(&namer->in.maps->control->slots[copy->slot].copied, false,
				 __ATOMIC_RELAXED);
	g_free(copy);
}

/* Moves the held copies that are wanted by now to `copies`, and drops the old ones. */
static void review_held(struct stack_namer *namer, GQueue *copies, uint64_t now_ns)
{
	uint32_t changes = __atomic_load_n(&namer->in.interest->changes, __ATOMIC_ACQUIRE);

	for (GList *link = namer->held.head, *next; link && changes != namer->interest_changes;
	     link = next) {
		next = link->next;
		if (is_wanted(namer, link->data))
			g_queue_push_tail(copies, unhold(namer, link));
	}
	namer->interest_changes = changes;
	for (const struct stack_copy *oldest; (oldest = g_queue_peek_head(&namer->held));) {
		if (namer->held_bytes <= HOLD_BYTES && oldest->time_ns + HOLD_NS > now_ns)
			break;
		drop(namer, unhold(namer, namer->held.head));
	}
}

/* ---- The worker ---- */

static void keep_house(struct stack_namer *namer, uint64_t now_ns)
{
	if (now_ns >= namer->next_expiry_ns) {
		unwinder_expire(namer->unwinder);
		namer->next_expiry_ns = now_ns + NS_PER_S;
	}
	if (namer->in.sampler && now_ns >= namer->next_hotplug_ns) {
		cpu_sampler_follow_hotplug(namer->in.sampler);
		namer->next_hotplug_ns = now_ns + HOTPLUG_NS;
	}
}

static void run_round(struct stack_namer *namer, bool must_reply)
{
	uint64_t start_ns = namer->replied_ns = clock_now_ns();
	bool is_last = __atomic_load_n(&namer->capture_ended, __ATOMIC_RELAXED);
	GQueue copies = G_QUEUE_INIT;

	review_held(namer, &copies, start_ns);
	/* In this order, the unwinder knows of every mapping that the copies may need. */
	if (namer->in.maps)
		namer->missed += stack_maps_read(namer->in.maps, &copies);
	if (namer->in.sampler)
		namer->missed += cpu_sampler_read(namer->in.sampler, namer->unwinder, &copies);
	for (struct stack_copy *copy; (copy = g_queue_pop_head(&copies));) {
		if (!is_wanted(namer, copy) || worker_is_stopping(&namer->worker)) {
			g_queue_push_tail(&namer->held, copy);
			namer->held_bytes += sizeof(*copy) + copy->size;
			continue;
		}
		name_copy(namer, copy);
		g_free(copy);
		if (clock_now_ns() > namer->replied_ns + REPLY_NS)
			reply(namer, 0);
	}
	if (namer->missed)
		add_event(namer, EVENT_STACKS_MISSED, 0)->value = namer->missed;
	namer->missed = 0;
	if (must_reply || event_buffer_count(&namer->batch->events))
		reply(namer, start_ns);
	if (is_last && namer->in.sampler)
		cpu_sampler_detach(namer->in.sampler);
	if (is_last && namer->in.maps)
		stack_maps_detach(namer->in.maps);
	keep_house(namer, start_ns);
}

static void *run_worker(void *context)
{
	struct stack_namer *namer = context;
	uint64_t round_ns = MIN(ROUND_NS, SAMPLES_PER_ROUND * (uint64_t)namer->in.sample_period_ns);

	source_raise_priority();
	namer->unwinder = unwinder_new(namer->in.debuginfod);
	namer->interner = stack_interner_new();
	namer->batch = g_new0(struct named_batch, 1);
	namer->savings_ns = SAVINGS_LIMIT_NS;
	namer->paid_until_ns = clock_now_ns();
	namer->next_hotplug_ns = namer->paid_until_ns + HOTPLUG_NS;
	while (!worker_is_stopping(&namer->worker)) {
		bool resting = __atomic_load_n(&namer->resting, __ATOMIC_RELAXED);
		uint64_t due_ns = clock_now_ns() + (resting ? RESTING_ROUND_NS : round_ns);

		run_round(namer, worker_take_job(&namer->worker, due_ns));
	}
	g_queue_clear_full(&namer->held, g_free);
	intmap_clear(&namer->stack_counts, NULL);
	named_batch_free(namer->batch);
	stack_interner_free(namer->interner);
	unwinder_free(namer->unwinder);
	return NULL;
}

/* ---- The owner ---- */

struct stack_namer *stack_namer_start(const struct namer_inputs *inputs, GError **error)
{
	struct stack_namer *namer = g_new0(struct stack_namer, 1);

	namer->in = *inputs;
	if (!worker_start(&namer->worker, "stack-namer", run_worker, namer, error))
		g_clear_pointer(&namer, g_free);
	return namer;
}

bool stack_namer_free(struct stack_namer *namer)
{
	worker_stop(&namer->worker);
	if (!worker_join(&namer->worker, JOIN_NS))
		return false;
	g_queue_clear(&namer->worker.jobs);
	g_queue_clear_full(&namer->worker.results, named_batch_free);
	g_free(namer);
	return true;
}

void stack_namer_detach(struct stack_namer *namer)
{
	__atomic_store_n(&namer->capture_ended, true, __ATOMIC_RELAXED);
}

void stack_namer_rest(struct stack_namer *namer, bool resting)
{
	__atomic_store_n(&namer->resting, resting, __ATOMIC_RELAXED);
	if (!resting)
		stack_namer_flush(namer);
}

void stack_namer_flush(struct stack_namer *namer)
{
	worker_send(&namer->worker, namer, 1);
}

struct named_batch *stack_namer_take(struct stack_namer *namer)
{
	return worker_take_result(&namer->worker);
}

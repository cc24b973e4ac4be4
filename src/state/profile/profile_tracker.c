/* SPDX-License-Identifier: MIT */
#include "state/profile/profile_tracker.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/compare.h"
#include "state/model/cpu_state.h"
#include "state/profile/recent_stacks.h"
#include "state/profile/span_stacks.h"
#include "state/profile/stack_entries.h"
#include "state/profile/stack_names.h"

#define RECENT_NS (60 * NS_PER_S)
/* The probes that take stacks and those that report the scheduler each read the clock. */
#define PROBE_SKEW_NS (100 * NS_PER_US)

/* In totals, the threads with more than a few stacks share TOTAL_STACKS. */
#define FEW_STACKS 64U
#define THREAD_STACKS 2048U
#define TOTAL_STACKS 32768U

struct time_range {
	uint64_t from_ns;
	uint64_t to_ns;
};

struct profile_thread {
	uint64_t latest; /* its newest entry in `recent` */
	struct callstack *asleep_in; /* it holds for the sleep that includes `seen_ns` */
	uint64_t seen_ns;
	struct time_range last_sleep; /* the last long one that has ended */
	struct time_range counted_sleep; /* a sleep can be reported twice, and counts once */
	uint64_t exec_ns; /* earlier stacks are those of another program */
	bool has_many_stacks;
};

struct stack_profile {
	struct tracker tracker;
	struct stack_names names;
	struct recent_stacks recent;
	struct intmap sleepers; /* the set of threads that have `asleep_in` */
	uint32_t threads_with_many_stacks;
	GArray *longest_spans; /* struct span_stacks, for the totals */
};

static struct profile_thread *own_data(const struct stack_profile *profile,
				       const struct thread *thread)
{
	return tracker_thread_data(profile, thread);
}

/* ---- Queries ---- */

static bool is_sleep_known(const struct profile_thread *own, const struct thread *thread)
{
	return own->asleep_in && thread_is_asleep(thread) && thread->began_ns <= own->seen_ns;
}

static struct recent_range range_of(const struct model *model, const struct thread *thread,
				    uint64_t from_ns, uint64_t to_ns)
{
	const struct stack_profile *profile = model_tracker(model, &profile_tracker);

	return (struct recent_range){ &profile->recent,
				      thread ? own_data(profile, thread)->latest : 0, from_ns,
				      MAX(from_ns, to_ns) };
}

struct callstack *profile_sleep_stack(const struct model *model, const struct thread *thread,
				      uint64_t from_ns, uint64_t to_ns)
{
	if (!thread)
		return NULL;

	const struct profile_thread *own = own_data(model_tracker(model, &profile_tracker), thread);
	const struct recent_stack open = { .from_ns = thread->began_ns,
					   .to_ns = model->now_ns,
					   .stack = own->asleep_in };

	return recent_longest_stack(range_of(model, thread, from_ns, to_ns), RECENT_ASLEEP,
				    is_sleep_known(own, thread) ? &open : NULL);
}

struct callstack *profile_cpu_stack(const struct model *model, const struct thread *thread,
				    uint64_t from_ns, uint64_t to_ns)
{
	return recent_cpu_stack(range_of(model, thread, from_ns, to_ns));
}

struct callstack *profile_wait_stack(const struct model *model, const struct thread *thread,
				     uint64_t from_ns, uint64_t to_ns)
{
	struct recent_range before = range_of(model, thread, from_ns - PROBE_SKEW_NS, from_ns);

	return recent_longest_stack(range_of(model, thread, from_ns, to_ns), RECENT_WAITING, NULL)
		       ?: recent_longest_stack(before, RECENT_ASLEEP, NULL);
}

struct callstack *profile_waker_stack(const struct model *model, const struct thread *thread,
				      const struct thread *woken, uint64_t from_ns, uint64_t to_ns)
{
	return recent_waker_stack(range_of(model, thread, from_ns - MIN(from_ns, PROBE_SKEW_NS),
					   to_ns + PROBE_SKEW_NS),
				  woken ? woken->identity.self.id : 0);
}

/* ---- Definitions ---- */

static void on_frame(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	stack_names_define_frame(&((struct stack_profile *)self)->names, &event->frame);
}

static void on_callstack(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	stack_names_define_stack(&((struct stack_profile *)self)->names, &event->callstack);
}

static void on_reset(void *self, struct cpu *cpu G_GNUC_UNUSED,
		     const struct event *event G_GNUC_UNUSED)
{
	stack_names_clear(&((struct stack_profile *)self)->names);
}

static void on_missed(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	tracker_model(self)->left_out[LEFT_OUT_STACKS] += event->value;
}

/* ---- Stacks that threads were seen in ---- */

/* The event's thread, or NULL if that has gone, or now runs another program. */
static struct thread *seen_thread(struct stack_profile *profile,
				  const struct seen_stack_event *seen)
{
	struct thread *thread = thread_lookup_local(tracker_model(profile), seen->local_tid);

	return thread && seen->to_ns >= own_data(profile, thread)->exec_ns ? thread : NULL;
}

static void remember(struct stack_profile *profile, struct thread *thread,
		     struct recent_stack entry)
{
	recent_stacks_add(&profile->recent, &own_data(profile, thread)->latest, entry);
}

static void on_cpu_stack(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct stack_profile *profile = self;
	const struct seen_stack_event *seen = &event->seen;
	struct callstack *stack = stack_names_find(&profile->names, seen->callstack);
	struct thread *thread = seen_thread(profile, seen);

	if (!thread || seen->to_ns < tracker_model(self)->begin_ns)
		return;
	thread_touch(tracker_model(self), thread);
	stack_entries_add(&thread->stats.stat_table, PROFILE_CPU, stack,
			  CLAMP(seen->weight_ns, 1, NS_PER_S), 1);
	remember(profile, thread,
		 (struct recent_stack){ seen->to_ns, seen->to_ns, stack, .kind = RECENT_RUNNING });
}

/* The earlier intervals have been published, so their part of the sleep goes only to the totals. */
static void count_sleep(struct stack_profile *profile, struct thread *thread,
			struct callstack *stack, struct time_range sleep)
{
	struct model *model = tracker_model(profile);
	uint64_t from_ns = CLAMP(model->begin_ns, sleep.from_ns, sleep.to_ns);
	uint64_t split_ns = CLAMP(model->interval_start_ns, from_ns, sleep.to_ns);
	bool ended_here = sleep.to_ns > split_ns;

	thread_touch(model, thread);
	if (ended_here)
		stack_entries_add_sleep(&thread->stats.stat_table, stack, sleep.to_ns - split_ns,
					sleep.to_ns - from_ns, true);
	if (split_ns > from_ns && model->config.keep_totals)
		stack_entries_add_sleep(&thread_total(thread)->stat_table, stack,
					split_ns - from_ns, sleep.to_ns - from_ns, !ended_here);
	remember(profile, thread,
		 (struct recent_stack){ sleep.from_ns, sleep.to_ns, stack, .kind = RECENT_ASLEEP });
}

static bool ranges_overlap(struct time_range a, struct time_range b)
{
	return MAX(a.from_ns, b.from_ns) + PROBE_SKEW_NS < MIN(a.to_ns, b.to_ns);
}

static void set_asleep_in(struct stack_profile *profile, struct thread *thread,
			  struct callstack *stack, uint64_t seen_ns)
{
	struct profile_thread *own = own_data(profile, thread);

	callstack_ref(stack);
	callstack_unref(own->asleep_in);
	own->asleep_in = stack;
	own->seen_ns = seen_ns;
	if (stack)
		intmap_put(&profile->sleepers, (uintptr_t)thread, thread);
	else
		intmap_remove(&profile->sleepers, (uintptr_t)thread);
}

static void on_asleep_stack(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct stack_profile *profile = self;
	struct callstack *stack = stack_names_find(&profile->names, event->seen.callstack);
	struct thread *thread = seen_thread(profile, &event->seen);
	uint64_t seen_ns = event->seen.to_ns;

	if (!thread || !stack)
		return;

	struct profile_thread *own = own_data(profile, thread);
	struct time_range last = own->last_sleep;

	/* A listing found the thread asleep, so the sleep is older than `began_ns`. */
	if (thread_is_asleep(thread) && (thread->began_ns <= seen_ns || !thread->start_seen)) {
		set_asleep_in(profile, thread, stack, MAX(seen_ns, thread->began_ns));
	} else if (seen_ns >= last.from_ns && seen_ns < last.to_ns &&
		   !ranges_overlap(last, own->counted_sleep)) {
		own->counted_sleep = last;
		count_sleep(profile, thread, stack, last);
	}
}

static void long_sleep_ended(void *self, struct thread *thread, uint64_t end_ns,
			     const struct actor *waker G_GNUC_UNUSED)
{
	struct profile_thread *own = own_data(self, thread);

	own->last_sleep = (struct time_range){ thread->began_ns, end_ns };
	if (!own->asleep_in)
		return;
	if (thread->began_ns <= own->seen_ns) {
		own->counted_sleep = own->last_sleep;
		count_sleep(self, thread, own->asleep_in, own->last_sleep);
	}
	set_asleep_in(self, thread, NULL, 0);
}

static void on_slept_stack(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct stack_profile *profile = self;
	struct model *model = tracker_model(self);
	const struct seen_stack_event *seen = &event->seen;
	struct callstack *stack = stack_names_find(&profile->names, seen->callstack);
	struct thread *thread = seen_thread(profile, seen);
	struct time_range sleep = { seen->from_ns, MIN(seen->to_ns, model->now_ns) };

	if (!thread || !stack || sleep.from_ns > sleep.to_ns)
		return;

	struct profile_thread *own = own_data(profile, thread);

	if (ranges_overlap(sleep, own->counted_sleep))
		return;
	if (ranges_overlap(sleep, own->last_sleep))
		sleep = own->counted_sleep = own->last_sleep;
	count_sleep(profile, thread, stack, sleep);
	/* The short sleeps that this one was sampled from. */
	if (seen->count > 1 && seen->weight_ns > sleep.to_ns - sleep.from_ns)
		stack_entries_add(&thread->stats.stat_table, PROFILE_SLEEP, stack,
				  MIN(seen->weight_ns - (sleep.to_ns - sleep.from_ns), RECENT_NS),
				  seen->count - 1);
}

/* EVENT_WAITED_STACK and EVENT_WAKER_STACK, which only the queries use. */
static void on_other_stack(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct stack_profile *profile = self;
	const struct seen_stack_event *seen = &event->seen;
	struct thread *thread = seen_thread(profile, seen);
	struct recent_stack entry = { MIN(seen->from_ns, seen->to_ns), seen->to_ns,
				      stack_names_find(&profile->names, seen->callstack),
				      .kind = RECENT_WAITING };

	if (event->type == EVENT_WAKER_STACK) {
		const struct thread *woken =
			thread_lookup_local(tracker_model(self), seen->woken_local_tid);

		entry.kind = RECENT_WAKING;
		entry.woken = woken ? woken->identity.self.id : 0;
	}
	if (thread && entry.stack)
		remember(profile, thread, entry);
}

/* Only older recordings have this event. Without a tid, it comes just before the sleep. */
static void on_kernel_addresses(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);
	struct thread *current = cpu ? cpu->current : NULL;
	struct thread *thread = event->stack.tid ? thread_find(model, event->stack.tid) : current;

	if (!thread || (event->stack.tid && !thread_is_asleep(thread)))
		return;

	struct callstack *stack =
		callstack_of_kernel_addresses(event->stack.addresses, event->stack.depth);

	set_asleep_in(self, thread, stack, model->now_ns + (event->stack.tid ? 0 : PROBE_SKEW_NS));
	callstack_unref(stack);
}

/* ---- The end of an interval ---- */

static void thread_end_interval(void *self, struct thread *thread)
{
	struct stack_profile *profile = self;

	if (!thread->total || thread->total->stat_table.count <= FEW_STACKS)
		return;

	struct profile_thread *own = own_data(profile, thread);
	uint32_t count = stack_entries_count(&thread->total->stat_table);

	if (count <= FEW_STACKS)
		return;
	profile->threads_with_many_stacks += !own->has_many_stacks;
	own->has_many_stacks = true;

	uint32_t kept =
		CLAMP(TOTAL_STACKS / profile->threads_with_many_stacks, FEW_STACKS, THREAD_STACKS);

	if (count > kept + kept / 2)
		stack_entries_trim(&thread->total->stat_table, kept);
}

static int by_thread_id(const void *a, const void *b)
{
	const struct open_sleep *x = a, *y = b;

	return COMPARE(x->thread_id, y->thread_id);
}

static void add_report(struct stack_profile *profile, struct snapshot *snapshot,
		       const GArray *spans)
{
	if (!profile->sleepers.count && !spans->len)
		return;

	struct profile_report *report = g_new0(struct profile_report, 1);

	report->sleeps = g_new(struct open_sleep, profile->sleepers.count + 1);
	intmap_for_each(entry, &profile->sleepers) {
		const struct thread *thread = entry->value;
		const struct profile_thread *own = own_data(profile, thread);

		if (is_sleep_known(own, thread))
			report->sleeps[report->sleep_count++] =
				(struct open_sleep){ thread->identity.self.id, thread->began_ns,
						     callstack_ref(own->asleep_in) };
	}
	qsort(report->sleeps, report->sleep_count, sizeof(*report->sleeps), by_thread_id);
	report->span_count = spans->len;
	report->spans = g_memdup2(spans->data, spans->len * sizeof(*report->spans));
	for (uint32_t i = 0; i < report->span_count; i++) {
		callstack_ref(report->spans[i].cpu);
		callstack_ref(report->spans[i].sleep);
	}
	snapshot->profile = report;
	snapshot->bytes += report->sleep_count * sizeof(*report->sleeps) +
			   report->span_count * sizeof(*report->spans);
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	struct stack_profile *profile = self;
	g_autoptr(GArray) spans = span_stacks_new();

	if (snapshot->apps && profile->recent.count)
		span_stacks_find(spans, tracker_model(self), snapshot->apps);
	add_report(profile, snapshot, spans);
	span_stacks_keep_longest(profile->longest_spans, spans);
	snapshot->bytes += profile->names.new_bytes;
	profile->names.new_bytes = 0;
	recent_stacks_expire(&profile->recent,
			     snapshot->start_ns - MIN(snapshot->start_ns, RECENT_NS));
}

static void totals(void *self, struct snapshot *snapshot)
{
	add_report(self, snapshot, ((struct stack_profile *)self)->longest_spans);
}

/* ---- Life cycles ---- */

static void init(void *self)
{
	((struct stack_profile *)self)->longest_spans = span_stacks_new();
}

/* The model has moved the start of every sleep up to now. */
static void begin(void *self)
{
	intmap_for_each(entry, &((struct stack_profile *)self)->sleepers)
		own_data(self, entry->value)->seen_ns = tracker_model(self)->now_ns;
}

static void clear(void *self)
{
	struct stack_profile *profile = self;

	stack_names_clear(&profile->names);
	recent_stacks_clear(&profile->recent);
	intmap_clear(&profile->sleepers, NULL);
	g_array_unref(profile->longest_spans);
}

static void program_ended(void *self, struct thread *thread,
			  const struct thread_identity *old G_GNUC_UNUSED)
{
	own_data(self, thread)->exec_ns = tracker_model(self)->now_ns;
}

static void thread_removed(void *self, struct thread *thread)
{
	struct stack_profile *profile = self;

	profile->threads_with_many_stacks -= own_data(profile, thread)->has_many_stacks;
	if (own_data(profile, thread)->asleep_in)
		set_asleep_in(profile, thread, NULL, 0);
}

const struct tracker_ops profile_tracker = {
	.size = sizeof(struct stack_profile),
	.thread_size = sizeof(struct profile_thread),
	.events =
		(const struct subscription[]){
			{ EVENT_FRAME, on_frame, CPU_OPTIONAL },
			{ EVENT_CALLSTACK, on_callstack, CPU_OPTIONAL },
			{ EVENT_STACKS_RESET, on_reset, CPU_OPTIONAL },
			{ EVENT_STACKS_MISSED, on_missed, CPU_OPTIONAL },
			{ EVENT_CPU_STACK, on_cpu_stack, CPU_OPTIONAL },
			{ EVENT_ASLEEP_STACK, on_asleep_stack, CPU_OPTIONAL },
			{ EVENT_SLEPT_STACK, on_slept_stack, CPU_OPTIONAL },
			{ EVENT_WAITED_STACK, on_other_stack, CPU_OPTIONAL },
			{ EVENT_WAKER_STACK, on_other_stack, CPU_OPTIONAL },
			{ EVENT_STACK, on_kernel_addresses, CPU_OPTIONAL },
			{ 0 },
		},
	.init = init,
	.clear = clear,
	.begin = begin,
	.end_interval = end_interval,
	.totals = totals,
	.long_sleep_ended = long_sleep_ended,
	.thread_end_interval = thread_end_interval,
	.program_ended = program_ended,
	.thread_removed = thread_removed,
};

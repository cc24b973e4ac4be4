/* SPDX-License-Identifier: MIT */
#include "state/sched/usage_tracker.h"

#include "base/clock.h"
#include "state/model/cpu_state.h"

/* With fewer samples than this, the traced syscalls are the better estimate. */
#define SAMPLED_MIN_NS (20 * NS_PER_MS)

struct mode_times {
	uint64_t user_ns;
	uint64_t system_ns;
};

struct thread_usage {
	bool has_baseline;
	struct mode_times baseline; /* the kernel's samples */
	struct mode_times latest;
	/* Add these to the thread's counters for its times since the baseline. They may wrap. */
	struct mode_times offset;
};

static void restart(struct thread_usage *usage, uint64_t user_ns, uint64_t system_ns)
{
	usage->baseline = usage->latest;
	usage->offset = (struct mode_times){ -user_ns, -system_ns };
}

/* Moves up to `ns`, and returns how much. */
static uint64_t move_time(uint64_t *to, uint64_t *from, uint64_t ns)
{
	ns = MIN(ns, *from);
	*from -= ns;
	*to += ns;
	return ns;
}

/* Earlier intervals cannot change, so what does not fit in this one is left for the next. */
static void adjust(void *self, struct thread *thread)
{
	const struct thread_usage *usage = tracker_thread_data(self, thread);
	uint64_t sampled_system_ns = usage->latest.system_ns - usage->baseline.system_ns;
	double sampled_ns = (double)sampled_system_ns +
			    (double)(usage->latest.user_ns - usage->baseline.user_ns);

	if (sampled_ns < SAMPLED_MIN_NS || thread->task.kernel)
		return;

	struct thread_counters *counters = &thread->stats.counters;
	uint64_t system_ns = usage->offset.system_ns + counters->system_ns;
	uint64_t run_ns = usage->offset.user_ns + counters->user_ns + system_ns;
	double due_ns =
		(double)run_ns * ((double)sampled_system_ns / sampled_ns) - (double)system_ns;
	struct cpu *cpu = cpu_find(tracker_model(self), thread->cpu);
	struct cpu_record none = { 0 }, *record = cpu ? &cpu->record : &none;
	uint64_t ns = (uint64_t)MIN(ABS(due_ns), (double)INT64_MAX);

	if (due_ns > 0)
		move_time(&record->system_ns, &record->user_ns,
			  move_time(&counters->system_ns, &counters->user_ns, ns));
	else
		move_time(&record->user_ns, &record->system_ns,
			  move_time(&counters->user_ns, &counters->system_ns, ns));
}

static void on_usage(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = tracker_model(self);
	const struct task_usage *sample = event->usage;
	struct thread *thread = thread_lookup(model, sample->tid);

	if (!thread || !(sample->known & USAGE_TIMES))
		return;

	struct thread_usage *usage = tracker_thread_data(self, thread);
	bool went_back = sample->user_ns < usage->latest.user_ns ||
			 sample->system_ns < usage->latest.system_ns;

	if (thread->state == STATE_RUNNING)
		cpu_charge(model->cpus[thread->cpu], model->now_ns);
	usage->latest = (struct mode_times){ sample->user_ns, sample->system_ns };
	if (went_back || (!usage->has_baseline && !thread->task.forked))
		restart(usage, thread->stats.counters.user_ns, thread->stats.counters.system_ns);
	usage->has_baseline = true;
	adjust(self, thread);
}

static void begin(void *self)
{
	struct thread *thread;

	cds_list_for_each_entry(thread, &tracker_model(self)->active, link)
		restart(tracker_thread_data(self, thread), 0, 0);
}

static void thread_end_interval(void *self, struct thread *thread)
{
	struct thread_usage *usage = tracker_thread_data(self, thread);

	adjust(self, thread);
	usage->offset.user_ns += thread->stats.counters.user_ns;
	usage->offset.system_ns += thread->stats.counters.system_ns;
}

static void program_ended(void *self, struct thread *thread,
			  const struct thread_identity *old G_GNUC_UNUSED)
{
	adjust(self, thread);
	restart(tracker_thread_data(self, thread), 0, 0);
}

const struct tracker_ops usage_tracker = {
	.thread_size = sizeof(struct thread_usage),
	.events = (const struct subscription[]){ { EVENT_USAGE, on_usage, CPU_OPTIONAL }, { 0 } },
	.begin = begin,
	.thread_end_interval = thread_end_interval,
	.program_ended = program_ended,
};

/* SPDX-License-Identifier: MIT */
#include "state/sched/usage_tracker.h"

#include "base/clock.h"
#include "state/model/cpu_state.h"

/* With fewer samples than this, the traced syscalls are the better estimate. */
#define SAMPLED_MIN_NS (20 * NS_PER_MS)
/* A listing's sample was read at most this long before its event. */
#define LISTING_AGE_NS (100 * NS_PER_MS)

struct mode_times {
	uint64_t user_ns;
	uint64_t system_ns;
};

struct thread_usage {
	uint8_t known; /* enum usage_flag: the pairs that have had a sample */
	bool untraced; /* it has run with its syscalls untraced */
	uint64_t sampled_ns; /* the time of the latest sample */
	struct mode_times baseline; /* the kernel's samples */
	struct mode_times latest;
	uint64_t read_bytes; /* the kernel's latest counts */
	uint64_t write_bytes;
	uint64_t dirtied_bytes;
	uint64_t minor_faults;
	uint64_t major_faults;

	/*
	 * The thread's counters start from 0 in each interval. Add one of these, which may wrap,
	 * for its growth since the baseline (times) or since the latest sample (the others).
	 */
	struct mode_times offset;
	uint64_t read_offset;
	uint64_t write_offset;
	uint64_t untraced_offset;
};

static void restart_times(struct thread_usage *usage, const struct thread_counters *counters)
{
	usage->baseline = usage->latest;
	usage->offset = (struct mode_times){ -counters->user_ns, -counters->system_ns };
}

/* The thread's counters are about to start again from 0. */
static void carry_counts(struct thread_usage *usage, const struct thread_counters *counters)
{
	usage->read_offset += counters->read_bytes;
	usage->write_offset += counters->write_bytes;
	usage->untraced_offset += counters->untraced_runs;
	usage->untraced |= counters->untraced_runs != 0;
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
	bool untraced = usage->untraced || thread->stats.counters.untraced_runs;

	if (sampled_ns < (untraced ? 1 : SAMPLED_MIN_NS) || thread->task.kernel)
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

/* `counts` is false for a sample that is only the baseline of later ones. */
static uint64_t growth(uint64_t *latest, uint64_t sample, bool counts)
{
	uint64_t before = *latest;

	*latest = sample;
	return counts && sample > before ? sample - before : 0;
}

static void take_times(void *self, struct thread *thread, const struct task_usage *sample,
		       bool counts)
{
	struct model *model = tracker_model(self);
	struct thread_usage *usage = tracker_thread_data(self, thread);
	bool went_back = sample->user_ns < usage->latest.user_ns ||
			 sample->system_ns < usage->latest.system_ns;

	if (thread->state == STATE_RUNNING)
		cpu_charge(model->cpus[thread->cpu], model->now_ns);
	usage->latest = (struct mode_times){ sample->user_ns, sample->system_ns };
	if (went_back || !counts)
		restart_times(usage, &thread->stats.counters);
	adjust(self, thread);
}

/* Adds the bytes since the last sample that traced syscalls do not account for. */
static void take_bytes(void *self, struct thread *thread, const struct task_usage *sample,
		       bool counts)
{
	struct thread_usage *usage = tracker_thread_data(self, thread);
	struct thread_counters *counters = &thread->stats.counters;
	uint64_t read_bytes = growth(&usage->read_bytes, sample->read_bytes, counts);
	uint64_t write_bytes = growth(&usage->write_bytes, sample->write_bytes, counts);

	if (usage->untraced_offset + counters->untraced_runs) {
		counters->read_bytes +=
			read_bytes - MIN(read_bytes, usage->read_offset + counters->read_bytes);
		counters->write_bytes +=
			write_bytes - MIN(write_bytes, usage->write_offset + counters->write_bytes);
	}
	usage->read_offset = -counters->read_bytes;
	usage->write_offset = -counters->write_bytes;
	usage->untraced_offset = -counters->untraced_runs;
	if (thread->state == STATE_RUNNING)
		counters->untraced_runs += tracker_model(self)->syscalls_untraced;
}

/* Whether a probe has overtaken this sample, which was read a moment before its event's time. */
static bool is_overtaken(const struct thread_usage *usage, const struct event *event)
{
	const struct task_usage *sample = event->usage;

	if (event->cpu != EVENT_NO_CPU || event->time_ns - usage->sampled_ns > LISTING_AGE_NS)
		return false;
	return (sample->known & USAGE_TIMES && (sample->user_ns < usage->latest.user_ns ||
						sample->system_ns < usage->latest.system_ns)) ||
	       (sample->known & USAGE_BYTES && (sample->read_bytes < usage->read_bytes ||
						sample->write_bytes < usage->write_bytes)) ||
	       (sample->known & USAGE_DISK_BYTES && sample->dirtied_bytes < usage->dirtied_bytes) ||
	       (sample->known & USAGE_FAULTS && (sample->minor_faults < usage->minor_faults ||
						 sample->major_faults < usage->major_faults));
}

static void on_usage(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = tracker_model(self);
	const struct task_usage *sample = event->usage;
	struct thread *thread = thread_lookup(model, sample->tid);

	if (!thread || is_overtaken(tracker_thread_data(self, thread), event))
		return;

	struct thread_usage *usage = tracker_thread_data(self, thread);
	struct thread_counters *counters = &thread->stats.counters;
	/* A new thread's counts start from 0. */
	uint8_t counts = thread->task.forked ? UINT8_MAX : usage->known;

	thread_touch(model, thread);
	usage->known |= sample->known;
	usage->sampled_ns = event->time_ns;
	if (sample->known & USAGE_TIMES) {
		model->usage_capabilities |= CAPABILITY_MODES;
		take_times(self, thread, sample, counts & USAGE_TIMES);
	}
	if (sample->known & USAGE_BYTES) {
		model->usage_capabilities |= CAPABILITY_BYTES;
		take_bytes(self, thread, sample, counts & USAGE_BYTES);
	}
	if (sample->known & USAGE_DISK_BYTES) {
		model->usage_capabilities |= CAPABILITY_DIRTIED;
		counters->dirtied_bytes += growth(&usage->dirtied_bytes, sample->dirtied_bytes,
						  counts & USAGE_DISK_BYTES);
	}
	if (sample->known & USAGE_FAULTS) {
		model->usage_capabilities |= CAPABILITY_FAULTS;
		counters->minor_faults +=
			growth(&usage->minor_faults, sample->minor_faults, counts & USAGE_FAULTS);
		counters->major_faults +=
			growth(&usage->major_faults, sample->major_faults, counts & USAGE_FAULTS);
	}
}

static void begin(void *self)
{
	struct thread *thread;

	cds_list_for_each_entry(thread, &tracker_model(self)->active, link) {
		struct thread_usage *usage = tracker_thread_data(self, thread);

		restart_times(usage, &thread->stats.counters);
		usage->read_offset = usage->write_offset = usage->untraced_offset = 0;
	}
}

static void thread_end_interval(void *self, struct thread *thread)
{
	struct thread_usage *usage = tracker_thread_data(self, thread);

	adjust(self, thread);
	usage->offset.user_ns += thread->stats.counters.user_ns;
	usage->offset.system_ns += thread->stats.counters.system_ns;
	carry_counts(usage, &thread->stats.counters);
}

static void program_ended(void *self, struct thread *thread,
			  const struct thread_identity *old G_GNUC_UNUSED)
{
	struct thread_usage *usage = tracker_thread_data(self, thread);

	adjust(self, thread);
	restart_times(usage, &(struct thread_counters){ 0 });
	carry_counts(usage, &thread->stats.counters);
}

const struct tracker_ops usage_tracker = {
	.thread_size = sizeof(struct thread_usage),
	.events = (const struct subscription[]){ { EVENT_USAGE, on_usage, CPU_OPTIONAL }, { 0 } },
	.begin = begin,
	.thread_end_interval = thread_end_interval,
	.program_ended = program_ended,
};

/* SPDX-License-Identifier: MIT */
#include "state/snapshot/end_interval.h"

#include <string.h>

#include "state/model/selection.h"
#include "state/public/idle_threads.h"
#include "state/snapshot/snapshot_builder.h"

/* The thread's state accounts for all its time in this interval. */
static bool is_idle(const struct thread *thread)
{
	return !thread->touched &&
	       (thread->state == STATE_UNKNOWN || thread->state == STATE_SLEEPING);
}

static struct thread_record *close_stats(struct model *model, struct thread *thread)
{
	struct thread_stats *stats = &thread->stats;

	/* A running thread gets events through its CPU, which does not touch it. */
	thread->touched = thread->state == STATE_RUNNING;
	trackers_call(model, thread_end_interval, thread);
	thread->earlier = thread_parts_charged(thread);
	if (model->config.keep_totals)
		totals_add_interval(thread);
	snapshot_add_open_sleep(thread, stats, MAX(thread->began_ns, model->interval_start_ns),
				model->now_ns);

	struct thread_record *record = snapshot_record_of(thread, stats);

	thread_stats_reset(stats);
	return record;
}

/* `next` was prefetched a step ago, so its pointers can be followed without a cache miss. */
static void prefetch_from(const struct model *model, const struct thread *next)
{
	if (&next->link == &model->active)
		return;
	stat_table_prefetch(&next->stats.stat_table);
	prefetch(cds_list_entry(next->link.next, struct thread, link), sizeof(*next));
}

/* Returns whether any thread has exited. */
static bool add_threads(struct model *model, const struct exited_threads *exited,
			struct snapshot *snapshot)
{
	GPtrArray *records = g_ptr_array_new();
	struct thread *thread, *next;
	bool exits = false;

	exited_threads_list(exited, records);
	cds_list_for_each_entry_safe(thread, next, &model->active, link) {
		prefetch_from(model, next);
		exits |= thread->state == STATE_EXITED;
		if (is_idle(thread))
			thread_deactivate(model, thread);
		else
			g_ptr_array_add(records, close_stats(model, thread));
	}
	snapshot_set_records(snapshot, records);
	snapshot->idle_threads = idle_threads_freeze(model->idle_threads, &snapshot->bytes);
	return exits;
}

static void remove_exited(struct model *model, struct state_totals *totals)
{
	struct thread *thread, *next;

	cds_list_for_each_entry_safe(thread, next, &model->active, link) {
		if (thread->state != STATE_EXITED)
			continue;
		if (totals)
			totals_add_exited(totals, thread);
		thread_remove(model, thread);
	}
}

static void add_cpus(struct model *model, struct snapshot *snapshot)
{
	model_for_each_cpu(cpu, model) {
		if (!cpu->was_online)
			continue;
		snapshot_add_cpu(snapshot, cpu, &cpu->record);
		totals_add_cpu(cpu);
		cpu_reset(cpu);
	}
}

static void describe_interval(const struct model *model, struct snapshot *snapshot)
{
	snapshot->sequence = model->sequence;
	snapshot->start_ns = model->interval_start_ns;
	snapshot->events = model->events;
	snapshot->lost_events = model->lost_events;
	snapshot->incomplete = model->incomplete;
	snapshot->capabilities = snapshot_capabilities(model, model->interval_capabilities);
	snapshot->shed = model->interval_shed;
	if (model->overhead_samples)
		snapshot->overhead = (double)model->overhead_sum / model->overhead_samples / 1e6;
	else
		snapshot->capabilities &= ~CAPABILITY_OVERHEAD;
}

void end_interval_for_exited(struct model *model, struct exited_threads *exited,
			     struct state_totals *totals)
{
	selection_spread(model);
	while (model->tasks.exited_count > EXITED_THREAD_LIMIT / 2) {
		struct thread *thread =
			cds_list_first_entry(&model->tasks.exited, struct thread, task.exited_link);

		exited_threads_add(exited, close_stats(model, thread));
		if (totals)
			totals_add_exited(totals, thread);
		thread_remove(model, thread);
	}
	exited_threads_trim(exited, model);
	if (totals)
		exited_threads_trim(totals_exited_threads(totals), model);
}

struct snapshot *end_interval_now(struct model *model, const struct exited_threads *exited,
				  struct state_totals *totals)
{
	struct snapshot *snapshot = snapshot_new(model);

	selection_spread(model);
	describe_interval(model, snapshot);
	model_for_each_cpu(cpu, model)
		cpu_charge(cpu, model->now_ns);
	trackers_call(model, report_waits);

	bool exits = add_threads(model, exited, snapshot);

	add_cpus(model, snapshot);
	memcpy(snapshot->left_out, model->left_out, sizeof(model->left_out));
	trackers_call(model, end_interval, snapshot);
	if (exits)
		remove_exited(model, totals);
	if (totals)
		totals_add_snapshot(totals, model, snapshot);
	model->sequence++;
	model_start_interval(model);
	return snapshot;
}

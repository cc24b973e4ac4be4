/* SPDX-License-Identifier: MIT */
#include "state/snapshot/totals.h"

#include <string.h>

#include "state/public/idle_threads.h"
#include "state/snapshot/exited_threads.h"
#include "state/snapshot/snapshot_builder.h"

struct state_totals {
	struct exited_threads *exited_threads;
	uint64_t events;
	uint64_t lost_events;
	uint64_t left_out[LEFT_OUT_KIND_COUNT];
	bool incomplete;
	uint32_t capabilities;
	uint32_t shed;
	double overhead_ns;
	uint64_t overhead_known_ns;
};

struct state_totals *totals_new(void)
{
	struct state_totals *totals = g_new0(struct state_totals, 1);

	totals->exited_threads = exited_threads_new();
	totals->capabilities = ~0U;
	return totals;
}

void totals_free(struct state_totals *totals)
{
	if (!totals)
		return;
	exited_threads_free(totals->exited_threads);
	g_free(totals);
}

struct exited_threads *totals_exited_threads(const struct state_totals *totals)
{
	return totals->exited_threads;
}

void totals_add_interval(struct thread *thread)
{
	struct thread_stats *total = thread_total(thread);

	thread_stats_merge(total, &thread->stats, STAT_ALL);
	/* In totals, all of a sleep belongs to its waker, however many intervals it spanned. */
	stat_table_for_each(entry, &total->stat_table) {
		if (stat_kind(entry) == STAT_WAIT) {
			entry->time.total_ns += entry->wait.earlier_ns;
			entry->wait.earlier_ns = 0;
		}
	}
}

void totals_add_cpu(struct cpu *cpu)
{
	const struct cpu_record *from = &cpu->record;
	struct cpu_record *total = &cpu->total;

	total->online = true;
	total->user_ns += from->user_ns;
	total->system_ns += from->system_ns;
	total->irq_ns += from->irq_ns;
	total->softirq_ns += from->softirq_ns;
	total->idle_ns += from->idle_ns;
	total->unknown_ns += from->unknown_ns;
	total->steal_ns += from->steal_ns;
	total->wait_ns += from->wait_ns;
	total->switches += from->switches;
	total->interrupts += from->interrupts;
	total->lost_events += from->lost_events;
	total->latency_max_ns = MAX(total->latency_max_ns, from->latency_max_ns);
}

void totals_add_exited(struct state_totals *totals, struct thread *thread)
{
	exited_threads_add(totals->exited_threads,
			   snapshot_record_of(thread, thread_total(thread)));
}

void totals_add_snapshot(struct state_totals *totals, const struct model *model G_GNUC_UNUSED,
			 const struct snapshot *snapshot)
{
	uint64_t length_ns = snapshot->end_ns - snapshot->start_ns;

	totals->events += snapshot->events;
	totals->lost_events += snapshot->lost_events;
	for (int kind = 0; kind < LEFT_OUT_KIND_COUNT; kind++)
		totals->left_out[kind] += snapshot->left_out[kind];
	totals->incomplete |= snapshot->incomplete;
	totals->capabilities &= snapshot->capabilities | CAPABILITY_OVERHEAD;
	totals->shed |= snapshot->shed;
	if (snapshot->capabilities & CAPABILITY_OVERHEAD) {
		totals->overhead_ns += snapshot->overhead * (double)length_ns;
		totals->overhead_known_ns += length_ns;
	}
	exited_threads_trim(totals->exited_threads, model);
}

static struct thread_record *live_record(struct model *model, struct thread *thread)
{
	struct thread_stats stats = { 0 };

	thread_stats_merge(&stats, thread_total(thread), STAT_ALL);
	if (!thread->active)
		*(thread->state == STATE_SLEEPING ? &stats.counters.sleep_ns
						  : &stats.counters.unknown_ns) +=
			model->interval_start_ns - thread->charged_ns;
	snapshot_add_open_sleep(thread, &stats, thread->began_ns, model->interval_start_ns);
	/* A sleep that was going on when the last interval ended, and has ended since. */
	stat_table_for_each(entry, &thread->stats.stat_table)
		if (stat_kind(entry) == STAT_WAIT && entry->wait.earlier_ns)
			stat_table_get_wait(&stats.stat_table, stat_variant(entry), &entry->wait.by)
				->time.total_ns += entry->wait.earlier_ns;

	struct thread_record *record = snapshot_record_of(thread, &stats);

	thread_stats_clear(&stats);
	return record;
}

static void add_threads(const struct state_totals *totals, struct model *model,
			struct snapshot *snapshot)
{
	GPtrArray *records = g_ptr_array_new();
	struct thread *thread;

	exited_threads_list(totals->exited_threads, records);
	cds_list_for_each_entry(thread, &model->active, link)
		if (thread->total)
			g_ptr_array_add(records, live_record(model, thread));
	snapshot->idle_threads = idle_threads_new();
	cds_list_for_each_entry(thread, &model->idle, link) {
		bool always_idle = !thread->total && thread->charged_ns == model->begin_ns;

		if (always_idle)
			idle_threads_add(snapshot->idle_threads, thread_identity(thread),
					 thread_shown_state(thread), thread->reason, thread->cpu);
		else
			g_ptr_array_add(records, live_record(model, thread));
	}
	snapshot_set_records(snapshot, records);
}

struct snapshot *totals_snapshot(const struct state_totals *totals, struct model *model)
{
	struct snapshot *snapshot = snapshot_new(model);

	snapshot->cumulative = true;
	snapshot->sequence = model->sequence ? model->sequence - 1 : 0;
	snapshot->start_ns = model->begin_ns;
	snapshot->end_ns = model->interval_start_ns;
	snapshot->events = totals->events;
	snapshot->lost_events = totals->lost_events;
	memcpy(snapshot->left_out, totals->left_out, sizeof(totals->left_out));
	snapshot->incomplete = totals->incomplete;
	snapshot->capabilities = model->sequence
					 ? totals->capabilities
					 : snapshot_capabilities(model, model->capabilities);
	/* The first sweep of sockets can come after the first interval has ended. */
	snapshot->capabilities |= model->usage_capabilities & CAPABILITY_SOCKETS;
	snapshot->shed = totals->shed;
	if (totals->overhead_known_ns)
		snapshot->overhead = totals->overhead_ns / (double)totals->overhead_known_ns;
	else
		snapshot->capabilities &= ~CAPABILITY_OVERHEAD;
	model_for_each_cpu(cpu, model)
		if (cpu->total.online)
			snapshot_add_cpu(snapshot, cpu, &cpu->total);
	add_threads(totals, model, snapshot);
	trackers_call(model, totals, snapshot);
	return snapshot;
}

/* SPDX-License-Identifier: MIT */
#include "state/snapshot/totals.h"

#include "state/apps/apps.h"
#include "state/io/disks.h"
#include "state/snapshot/exited_threads.h"
#include "state/snapshot/thread_record.h"
#include "state/sched/stalls.h"

#define STALL_SCALE 8

struct totals {
	struct exited_threads *exited_threads;
	uint64_t events;
	uint64_t lost_events;
	bool incomplete;
	uint32_t capabilities;
	uint32_t shed;
	double overhead_ns;
	uint64_t overhead_known_ns;
	struct stat_table irqs;
	GPtrArray *ended_stalls;
	GPtrArray *ongoing_stalls;
};

struct totals *totals_new(void)
{
	struct totals *totals = g_new0(struct totals, 1);

	totals->exited_threads = exited_threads_new();
	totals->capabilities = ~0U;
	totals->ended_stalls = g_ptr_array_new_with_free_func(stall_unref);
	totals->ongoing_stalls = g_ptr_array_new_with_free_func(stall_unref);
	return totals;
}

void totals_free(struct totals *totals)
{
	if (!totals)
		return;
	exited_threads_free(totals->exited_threads);
	stat_table_clear(&totals->irqs);
	g_ptr_array_unref(totals->ended_stalls);
	g_ptr_array_unref(totals->ongoing_stalls);
	g_free(totals);
}

struct thread_stats *totals_stats(struct thread *thread)
{
	if (!thread->total)
		thread->total = g_new0(struct thread_stats, 1);
	return thread->total;
}

void totals_add_interval(struct thread *thread)
{
	struct thread_stats *total = totals_stats(thread);

	thread_stats_merge(total, &thread->stats, STAT_ALL);
	/*
	 * In totals a sleep belongs whole to whoever ended it, however many intervals it spanned.
	 */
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

void totals_add_exited(struct totals *totals, struct thread *thread)
{
	exited_threads_add(totals->exited_threads, record_of(thread, totals_stats(thread)));
}

void totals_add_snapshot(struct state *state, const struct snapshot *snapshot)
{
	struct totals *totals = state->totals;
	uint64_t length_ns = snapshot->end_ns - snapshot->start_ns;

	totals->events += snapshot->events;
	totals->lost_events += snapshot->lost_events;
	totals->incomplete |= snapshot->incomplete;
	totals->capabilities &= snapshot->capabilities | CAPABILITY_OVERHEAD;
	totals->shed |= snapshot->shed;
	if (snapshot->capabilities & CAPABILITY_OVERHEAD) {
		totals->overhead_ns += snapshot->overhead * (double)length_ns;
		totals->overhead_known_ns += length_ns;
	}
	stat_table_merge(&totals->irqs, &snapshot->irqs, STAT_ALL);

	g_ptr_array_set_size(totals->ongoing_stalls, 0);
	for (uint32_t i = 0; i < snapshot->stall_count; i++) {
		struct stall *stall = snapshot->stalls[i];

		g_ptr_array_add(stall->ongoing ? totals->ongoing_stalls : totals->ended_stalls,
				stall_ref(stall));
	}
	if (snapshot->stall_count)
		stalls_prune(totals->ended_stalls, STALL_SCALE);
	exited_threads_trim(totals->exited_threads, state);
}

static struct thread_record *live_record(struct state *state, struct thread *thread)
{
	struct thread_stats stats = { 0 };

	thread_stats_merge(&stats, totals_stats(thread), STAT_ALL);
	if (!thread->active)
		*(thread->state == STATE_SLEEPING ? &stats.counters.sleep_ns
						  : &stats.counters.unknown_ns) +=
			state->interval_start_ns - thread->charged_ns;
	record_open_sleep(thread, &stats, thread->began_ns, state->interval_start_ns);
	/* A sleep that was going on at the last cut, and has been ended since. */
	stat_table_for_each(entry, &thread->stats.stat_table)
		if (stat_kind(entry) == STAT_WAIT && entry->wait.earlier_ns)
			stat_table_get_wait(&stats.stat_table, stat_variant(entry), &entry->wait.by)
				->time.total_ns += entry->wait.earlier_ns;

	struct thread_record *record = record_of(thread, &stats);

	thread_stats_clear(&stats);
	return record;
}

static void add_threads(struct state *state, struct snapshot *snapshot)
{
	GPtrArray *records = g_ptr_array_new();
	struct thread *thread;

	exited_threads_list(state->totals->exited_threads, records);
	cds_list_for_each_entry(thread, &state->active, link)
		if (thread->total)
			g_ptr_array_add(records, live_record(state, thread));
	cds_list_for_each_entry(thread, &state->resting, link)
		g_ptr_array_add(records, live_record(state, thread));
	snapshot_set_records(snapshot, records);
}

static void add_stalls(const struct totals *totals, struct snapshot *snapshot)
{
	GPtrArray *stalls = g_ptr_array_new_with_free_func(stall_unref);

	for (guint i = 0; i < totals->ended_stalls->len; i++)
		g_ptr_array_add(stalls, stall_ref(totals->ended_stalls->pdata[i]));
	for (guint i = 0; i < totals->ongoing_stalls->len; i++)
		g_ptr_array_add(stalls, stall_ref(totals->ongoing_stalls->pdata[i]));
	stalls_prune(stalls, STALL_SCALE);
	snapshot_set_stalls(snapshot, stalls);
}

struct snapshot *state_totals(struct state *state)
{
	const struct totals *totals = state->totals;
	struct snapshot *snapshot = snapshot_new(state);

	snapshot->cumulative = true;
	snapshot->sequence = state->sequence ? state->sequence - 1 : 0;
	snapshot->start_ns = state->begin_ns;
	snapshot->end_ns = state->interval_start_ns;
	snapshot->events = totals->events;
	snapshot->lost_events = totals->lost_events;
	snapshot->incomplete = totals->incomplete;
	snapshot->capabilities = state->sequence ? totals->capabilities : state->capabilities;
	snapshot->shed = totals->shed;
	if (totals->overhead_known_ns)
		snapshot->overhead = totals->overhead_ns / (double)totals->overhead_known_ns;
	else
		snapshot->capabilities &= ~CAPABILITY_OVERHEAD;
	for (uint32_t i = 0; i < state->cpu_end; i++)
		if (state->cpus[i] && state->cpus[i]->total.online)
			snapshot_add_cpu(snapshot, state->cpus[i], &state->cpus[i]->total);
	stat_table_merge(&snapshot->irqs, &totals->irqs, STAT_ALL);
	add_threads(state, snapshot);
	add_stalls(totals, snapshot);
	disks_totals(state, snapshot);
	snapshot->apps = apps_totals(state);
	return snapshot;
}

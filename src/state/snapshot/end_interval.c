/* SPDX-License-Identifier: MIT */
/* The end of an interval: what is still open is charged up to there, and the figures frozen. */
#include <string.h>

#include "state/apps/apps.h"
#include "state/io/disks.h"
#include "state/snapshot/thread_record.h"
#include "state/snapshot/idle_threads.h"
#include "state/sched/stalls.h"
#include "state/snapshot/totals.h"

/* Its state explains all its time, and cannot grow into a stall. */
static bool can_rest(const struct state *state, const struct thread *thread)
{
	if (thread->touched || thread == state->stack_owner || thread->reclaim_since_ns)
		return false;
	return thread->state == STATE_UNKNOWN ||
	       (thread->state == STATE_SLEEPING && thread->reason != REASON_LOCK);
}

static void close_open_state(struct state *state, struct thread *thread)
{
	thread_charge(state, thread);
	if (thread->state == STATE_WAITING && state->now_ns - thread->began_ns >= STALL_WAIT_NS &&
	    stalls_admit(state, thread, STALL_WAIT))
		stalls_add_wait(state, thread, thread->earlier_shares, true);
	else if (thread->state == STATE_SLEEPING || thread->state == STATE_BLOCKED)
		stalls_offer_sleep(state, thread, NULL);
	if (thread->reclaim_since_ns) {
		thread->stats.counters.reclaim_ns += state->now_ns - thread->reclaim_since_ns;
		thread->reclaim_since_ns = state->now_ns;
	}
}

static struct thread_record *close_stats(struct state *state, struct thread *thread)
{
	struct thread_stats *stats = &thread->stats;

	thread->earlier = thread_parts_charged(thread);
	if (state->totals)
		totals_add_interval(thread);
	record_open_sleep(thread, stats, MAX(thread->began_ns, state->interval_start_ns),
			  state->now_ns);

	struct thread_record *record = record_of(thread, stats);

	thread_stats_reset(stats);
	memset(thread->worst_stalls_ns, 0, sizeof(thread->worst_stalls_ns));
	/* A running thread acts through its CPU, without being looked up. */
	thread->touched = thread->state == STATE_RUNNING;
	return record;
}

/* The next thread was asked for a step ago, so its ledger and the one after it can be now. */
static void prefetch_from(const struct state *state, const struct thread *next)
{
	if (&next->link == &state->active)
		return;
	stat_table_prefetch(&next->stats.stat_table);
	prefetch(cds_list_entry(next->link.next, struct thread, link), sizeof(*next));
}

/* Returns whether any has exited. */
static bool cut_threads(struct state *state, struct snapshot *snapshot)
{
	GPtrArray *records = g_ptr_array_new();
	struct thread *thread, *next;
	bool exits = false;

	cds_list_for_each_entry_safe(thread, next, &state->active, link) {
		prefetch_from(state, next);
		exits |= thread->state == STATE_EXITED;
		if (can_rest(state, thread)) {
			thread->active = false;
			thread_stats_clear(&thread->stats);
			cds_list_del(&thread->link);
			cds_list_add(&thread->link, &state->resting);
			idle_threads_add(state->idle_threads, thread);
		} else {
			close_open_state(state, thread);
			g_ptr_array_add(records, close_stats(state, thread));
		}
	}
	snapshot_set_records(snapshot, records);
	snapshot->idle_threads = idle_threads_freeze(state->idle_threads, &snapshot->bytes);
	snapshot_set_stalls(snapshot, stalls_take(state->stalls));
	return exits;
}

static void free_exited(struct state *state)
{
	struct thread *thread, *next;

	cds_list_for_each_entry_safe(thread, next, &state->active, link) {
		if (thread->state != STATE_EXITED)
			continue;
		if (state->totals)
			totals_add_exited(state->totals, thread);
		thread_free(state, thread);
	}
}

static void cut_cpus(struct state *state, struct snapshot *snapshot)
{
	for (uint32_t i = 0; i < state->cpu_end; i++) {
		struct cpu *cpu = state->cpus[i];

		if (!cpu || !cpu->was_online)
			continue;
		snapshot_add_cpu(snapshot, cpu, &cpu->record);
		totals_add_cpu(cpu);
		cpu_reset(cpu);
	}
}

static void cut_irqs(struct state *state, struct snapshot *snapshot)
{
	intmap_for_each(entry, &state->irqs) {
		struct irq *irq = entry->value;

		if (!irq->count && !irq->total_ns)
			continue;

		struct stat_entry *stat_entry = stat_table_get(&snapshot->irqs, irq->key);

		stat_entry->label = label_ref(irq->name);
		stat_entry->count = irq->count;
		hist_merge(&stat_entry->time, &irq->time);
		stat_entry->time.total_ns = irq->total_ns;
		snapshot->bytes +=
			2 * sizeof(*stat_entry) + stat_entry->time.capacity * sizeof(uint64_t);
		irq_reset(irq);
	}
}

static void describe_interval(const struct state *state, struct snapshot *snapshot)
{
	snapshot->sequence = state->sequence;
	snapshot->start_ns = state->interval_start_ns;
	snapshot->events = state->events;
	snapshot->lost_events = state->lost_events;
	snapshot->incomplete = state->incomplete;
	snapshot->capabilities = state->interval_capabilities;
	snapshot->shed = state->interval_shed;
	if (state->overhead_samples)
		snapshot->overhead = (double)state->overhead_sum / state->overhead_samples / 1e6;
	else
		snapshot->capabilities &= ~CAPABILITY_OVERHEAD;
}

void start_interval(struct state *state)
{
	state->interval_start_ns = state->now_ns;
	state->events = state->lost_events = 0;
	state->overhead_sum = state->overhead_samples = 0;
	state->incomplete = state->lossy_cpus;
	state->interval_capabilities = state->capabilities;
	state->interval_shed = state->shed;
}

struct snapshot *state_end_interval(struct state *state, uint64_t end_ns)
{
	state_advance(state, end_ns);

	struct snapshot *snapshot = snapshot_new(state);

	selection_spread(state);
	describe_interval(state, snapshot);
	for (uint32_t i = 0; i < state->cpu_end; i++)
		if (state->cpus[i])
			cpu_charge(state->cpus[i], state->now_ns);
	snapshot->apps = apps_end_interval(state);
	snapshot->bytes += snapshot->apps ? snapshot->apps->bytes : 0;

	bool exits = cut_threads(state, snapshot);

	cut_cpus(state, snapshot);
	cut_irqs(state, snapshot);
	disks_end_interval(state, snapshot);
	if (exits)
		free_exited(state);
	if (state->totals)
		totals_add_snapshot(state, snapshot);
	state->sequence++;
	start_interval(state);
	return snapshot;
}

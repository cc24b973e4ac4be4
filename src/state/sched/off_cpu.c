/* SPDX-License-Identifier: MIT */
/* A thread's time off its CPU: waiting, sleeping, blocked or unknown. */
#include "state/sched/blame.h"
#include "state/snapshot/idle_threads.h"
#include "state/snapshot/totals.h"

void thread_activate(struct state *state, struct thread *thread)
{
	thread->active = true;
	cds_list_del(&thread->link);
	cds_list_add_tail(&thread->link, &state->active);
	idle_threads_remove(state->idle_threads, thread);
	if (thread->charged_ns >= state->interval_start_ns)
		return;

	/* The intervals through which it rested. */
	uint64_t ns = state->interval_start_ns - thread->charged_ns;
	bool slept = thread->state == STATE_SLEEPING;

	*(slept ? &thread->earlier.sleep_ns : &thread->earlier.unknown_ns) += ns;
	if (state->totals) {
		struct thread_counters *total = &totals_stats(thread)->counters;

		*(slept ? &total->sleep_ns : &total->unknown_ns) += ns;
	}
	thread->charged_ns = state->interval_start_ns;
}

static inline void charge_sleep(struct state *state, struct thread *thread, uint64_t time_ns)
{
	struct thread_counters *counters = &thread->stats.counters;
	uint64_t ns = time_ns - thread->charged_ns;

	*(thread->state == STATE_BLOCKED ? &counters->blocked_ns : &counters->sleep_ns) += ns;
	thread->charged_ns = time_ns;
	if (G_UNLIKELY(thread == state->stack_owner))
		calls_stack_stat_entry(state, thread)->time.total_ns += ns;
}

void thread_charge(struct state *state, struct thread *thread)
{
	switch (thread->state) {
	case STATE_WAITING:
		blame_settle(state, thread);
		break;
	case STATE_SLEEPING:
	case STATE_BLOCKED:
		charge_sleep(state, thread, state->now_ns);
		break;
	case STATE_UNKNOWN:
		thread->stats.counters.unknown_ns += state->now_ns - thread->charged_ns;
		thread->charged_ns = state->now_ns;
		break;
	default:
		break;
	}
}

void thread_begin_wait(struct state *state, struct thread *thread, uint16_t cpu, uint64_t time_ns)
{
	thread->throttle = THROTTLE_NONE;
	thread->woken = false;
	thread->irq_entry_ns = 0;
	/* While a CPU's events are missing, any thread could be running there. */
	if (G_UNLIKELY(state->lossy_cpus)) {
		thread_enter(thread, STATE_UNKNOWN, time_ns);
		return;
	}
	thread_enter(thread, STATE_WAITING, time_ns);
	blame_enqueue(state, thread, cpu_get(state, cpu));
}

void thread_end_sleep(struct state *state, struct thread *thread, const struct actor *waker,
		      uint64_t time_ns)
{
	uint64_t from_ns = MAX(thread->began_ns, state->interval_start_ns);
	uint64_t whole_ns = time_ns - thread->began_ns;

	charge_sleep(state, thread, time_ns);
	if (G_UNLIKELY(thread == state->stack_owner)) {
		struct hist *time = &calls_stack_stat_entry(state, thread)->time;

		time->count++;
		time->max_ns = MAX(time->max_ns, whole_ns);
		state->stack_owner = NULL;
	}

	struct stat_entry *entry = stat_table_get_wait_hinted(
		&thread->stats.stat_table, thread->reason, waker, &thread->sleep_row);

	entry->time.count++;
	entry->time.total_ns += time_ns - from_ns;
	entry->time.max_ns = MAX(entry->time.max_ns, whole_ns);
	entry->wait.earlier_ns += from_ns - thread->began_ns;
}

void thread_forget(struct state *state, struct thread *thread)
{
	struct actor nobody = actor_none();

	thread_touch(state, thread);
	switch (thread->state) {
	case STATE_RUNNING:
		cpu_forget(state, state->cpus[thread->cpu]);
		return;
	case STATE_WAITING:
		blame_abandon(thread);
		break;
	case STATE_SLEEPING:
	case STATE_BLOCKED:
		if (thread->charged_ns > thread->began_ns)
			thread_end_sleep(state, thread, &nobody, thread->charged_ns);
		break;
	default:
		break;
	}
	thread_enter(thread, STATE_UNKNOWN, thread->charged_ns);
	thread->early_wake_ns = 0;
	thread->reclaim_since_ns = 0;
	thread->chain_length = 0;
	if (thread == state->stack_owner)
		state->stack_owner = NULL;
}

void thread_mark_exited(struct state *state, struct thread *thread)
{
	thread_charge(state, thread);
	thread_enter(thread, STATE_EXITED, state->now_ns);
	thread->process->live_threads--;
	call_drop(thread);
}

struct span_parts thread_parts_charged(const struct thread *thread)
{
	const struct thread_counters *counters = &thread->stats.counters;

	return (struct span_parts){
		thread->earlier.run_ns + thread_counters_run_ns(counters),
		thread->earlier.wait_ns + counters->wait_ns,
		thread->earlier.sleep_ns + counters->sleep_ns,
		thread->earlier.blocked_ns + counters->blocked_ns,
		thread->earlier.unknown_ns + counters->unknown_ns,
	};
}

struct span_parts thread_parts(struct state *state, struct thread *thread)
{
	thread_touch(state, thread);
	if (thread->state == STATE_RUNNING)
		cpu_charge(state->cpus[thread->cpu], state->now_ns);
	else
		thread_charge(state, thread);
	return thread_parts_charged(thread);
}

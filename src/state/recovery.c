/* SPDX-License-Identifier: MIT */
/* How the state comes to know threads that it did not follow: at the start, and after a loss. */
#include <string.h>

#include "state/apps/apps.h"
#include "state/sched/blame.h"
#include "state/io/disks.h"
#include "state/sched/stalls.h"

static void activate_all(struct state *state)
{
	struct thread *thread, *next;

	cds_list_for_each_entry_safe(thread, next, &state->resting, link)
		thread_touch(state, thread);
}

static void restart_thread(struct state *state, struct thread *thread)
{
	if (thread->state == STATE_EXITED) {
		thread_free(state, thread);
		return;
	}
	thread_stats_clear(&thread->stats);
	memset(thread->worst_stalls_ns, 0, sizeof(thread->worst_stalls_ns));
	thread_enter(thread, thread->state, state->now_ns);
	thread->whole = false;
	thread->irq_entry_ns = 0;
	if (thread->reclaim_since_ns)
		thread->reclaim_since_ns = state->now_ns;
	if (thread->state == STATE_WAITING) {
		blame_abandon(thread);
		blame_enqueue(state, thread, state->cpus[thread->cpu]);
	}
}

void recovery_begin(struct state *state)
{
	struct thread *thread, *next;

	/* Figures that have been reported cannot be taken back. */
	if (state->sequence)
		return;
	for (uint32_t i = 0; i < state->cpu_end; i++) {
		struct cpu *cpu = state->cpus[i];

		if (!cpu)
			continue;
		cpu_charge(cpu, state->now_ns);
		cpu_reset(cpu);
	}
	state->begin_ns = state->now_ns;
	start_interval(state);
	cds_list_for_each_entry_safe(thread, next, &state->active, link)
		restart_thread(state, thread);
	intmap_for_each(entry, &state->irqs)
		irq_reset(entry->value);
	g_ptr_array_unref(stalls_take(state->stalls));
	disks_begin(state);
	apps_begin(state);
	state->worst_stall_ns = 0;
}

void recovery_lose(struct state *state, struct cpu *cpu)
{
	struct thread *thread;

	if (cpu->lossy)
		return;
	cpu_charge(cpu, state->now_ns);
	cpu_forget(state, cpu);
	cpu->lossy = true;
	state->incomplete = true;
	calls_adopt(state, cpu, NULL);
	/* That CPU could wake, pull and run any thread that is not running elsewhere. */
	if (!state->lossy_cpus++) {
		activate_all(state);
		cds_list_for_each_entry(thread, &state->active, link) {
			if (thread->state == STATE_RUNNING || thread->state == STATE_EXITED)
				continue;
			thread_charge(state, thread);
			thread_forget(state, thread);
		}
	}
	disks_lose(state);
	apps_lose(state);
	state->listing_spoilt = true;
}

void recovery_resume(struct state *state, struct cpu *cpu, uint64_t lost)
{
	struct thread *thread;

	recovery_lose(state, cpu);
	cpu->lossy = false;
	cpu->record.lost_events += lost;
	state->lost_events += lost;
	state->lossy_cpus--;
	state->incomplete = true;
	disks_lose(state);
	/* Whoever was not seen all along may have left its syscall, and entered another. */
	activate_all(state);
	cds_list_for_each_entry(thread, &state->active, link)
		if (thread->state == STATE_UNKNOWN)
			call_drop(thread);
}

static void settle_sleeper(struct state *state, struct thread *thread, const struct task_info *info)
{
	const struct switch_event sw = {
		.prev_state = info->state,
		.file_kind = info->file_kind,
		.syscall = info->call.id,
		.args = { info->call.args[1], info->call.args[2] },
	};

	thread->reason = call_sleep_reason(state, thread, &sw);
	thread_enter(thread, info->state == TASK_BLOCKED ? STATE_BLOCKED : STATE_SLEEPING,
		     state->now_ns);
}

void recovery_describe(struct state *state, const struct task_info *info)
{
	struct thread *thread = thread_describe(state, info);

	if (!thread)
		return;
	thread->listing = state->listing;
	state->selection_stale |= !thread->forked;
	if (thread->state != STATE_UNKNOWN || state->lossy_cpus)
		return;

	struct cpu *cpu = cpu_if_online(state, info->cpu);

	thread_charge(state, thread);
	if (info->state == TASK_SLEEPING || info->state == TASK_BLOCKED) {
		settle_sleeper(state, thread, info);
		if (info->cpu < CPU_LIMIT)
			thread->cpu = info->cpu;
	} else if (info->state == TASK_RUNNABLE && cpu && cpu->known) {
		/* Runnable, and not what its CPU is running. */
		thread_begin_wait(state, thread, info->cpu, state->now_ns);
		thread->throttle = cpu->current ? THROTTLE_NONE : THROTTLE_INFERRED;
	}
	thread->whole = false;
}

void recovery_list(struct state *state, bool ended)
{
	struct thread *thread;

	if (!ended) {
		state->listing++;
		state->listing_start_ns = state->now_ns;
		state->listing_spoilt = state->lossy_cpus;
		return;
	}
	selection_spread(state);
	if (state->listing_spoilt)
		return;
	/* Those that a whole listing lacks ended during a loss. It sees one pid namespace. */
	activate_all(state);
	cds_list_for_each_entry(thread, &state->active, link)
		if (thread->state == STATE_UNKNOWN && thread->listing != state->listing &&
		    thread->known_since_ns < state->listing_start_ns &&
		    thread->identity.self.tid != NO_ID)
			thread_mark_exited(state, thread);
}

static void drop_calls(struct state *state)
{
	struct thread *thread;

	for (uint32_t i = 0; i < state->cpu_end; i++)
		if (state->cpus[i])
			cpu_charge(state->cpus[i], state->now_ns);
	cds_list_for_each_entry(thread, &state->active, link)
		call_drop(thread);
	cds_list_for_each_entry(thread, &state->resting, link)
		call_drop(thread);
	for (uint32_t i = 0; i < state->cpu_end; i++)
		if (state->cpus[i])
			cpu_retarget(state->cpus[i]);
}

void recovery_set_capabilities(struct state *state, const struct event *event)
{
	if ((state->capabilities ^ event->capture.capabilities) & CAPABILITY_SYSCALLS)
		drop_calls(state);
	if (!state->capabilities || state->now_ns == state->interval_start_ns) {
		state->interval_capabilities = ~0U;
		state->interval_shed = 0;
	}
	state->capabilities = event->capture.capabilities;
	state->shed = event->capture.shed;
	state->namespaced = event->capture.namespaced;
	state->interval_capabilities &= state->capabilities;
	state->interval_shed |= state->shed;
	if (event->capture.wall_offset_ns)
		state->wall_offset_ns = event->capture.wall_offset_ns;
}

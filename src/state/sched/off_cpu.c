/* SPDX-License-Identifier: MIT */
#include "state/sched/off_cpu.h"

#include "state/sched/blame.h"
#include "state/sched/stall_tracker.h"
#include "state/waits/wait_tracker.h"

static inline void charge_sleep(struct thread *thread, uint64_t time_ns)
{
	struct thread_counters *counters = &thread->stats.counters;
	uint64_t ns = time_ns - thread->charged_ns;

	*(thread->state == STATE_BLOCKED ? &counters->blocked_ns : &counters->sleep_ns) += ns;
	thread->charged_ns = time_ns;
}

void off_cpu_charge(struct model *model, struct thread *thread)
{
	if (thread->state == STATE_WAITING)
		blame_settle(model, thread);
	else
		charge_sleep(thread, model->now_ns);
}

void off_cpu_begin_wait(struct model *model, struct thread *thread, uint16_t cpu, uint64_t time_ns)
{
	struct sched_thread *sched = sched_thread(thread);

	sched->throttle = THROTTLE_NONE;
	sched->woken = false;
	sched->irq_entry_ns = 0;
	/* While a CPU's events are missing, any thread could be running there. */
	if (G_UNLIKELY(model->lossy_cpus)) {
		thread_enter(thread, STATE_UNKNOWN, time_ns);
		return;
	}
	thread_enter(thread, STATE_WAITING, time_ns);
	blame_enqueue(model, thread, cpu_get(model, cpu));
}

void off_cpu_end_sleep(struct model *model, struct thread *thread, const struct actor *waker,
		       uint64_t time_ns)
{
	struct sched_thread *sched = sched_thread(thread);
	uint64_t from_ns = MAX(thread->began_ns, model->interval_start_ns);
	uint64_t whole_ns = time_ns - thread->began_ns;

	charge_sleep(thread, time_ns);

	struct stat_entry *entry = stat_table_get_wait_hinted(
		&thread->stats.stat_table, thread->reason, waker, &sched->sleep_row);

	entry->time.count++;
	entry->time.total_ns += time_ns - from_ns;
	entry->time.max_ns = MAX(entry->time.max_ns, whole_ns);
	entry->wait.earlier_ns += from_ns - thread->began_ns;
	if (G_UNLIKELY(whole_ns >= LONG_SLEEP_NS))
		trackers_call(model, long_sleep_ended, thread, time_ns, waker);
	off_cpu_note_awake(thread, time_ns);
}

void off_cpu_abandon(struct model *model, struct thread *thread)
{
	struct actor nobody = actor_none();

	if (thread->state == STATE_WAITING)
		blame_dequeue(thread);
	else if (thread_is_asleep(thread) && thread->charged_ns > thread->began_ns)
		off_cpu_end_sleep(model, thread, &nobody, thread->charged_ns);
	sched_thread(thread)->chain_length = 0;
	if (thread_is_asleep(thread))
		thread->awake_ns = 0;
}

void off_cpu_report_stall(struct model *model, struct thread *thread)
{
	if (thread->state == STATE_WAITING && model->now_ns - thread->began_ns >= STALL_WAIT_NS) {
		thread_charge(model, thread);
		if (stalls_admit(model, thread, STALL_WAIT, true))
			stalls_add_wait(model, thread, sched_thread(thread)->earlier_shares, true);
	} else if (thread_shown_state(thread) == STATE_STOPPED) {
		waits_report_stopped(model, thread);
	} else if (thread_is_asleep(thread)) {
		stalls_offer_sleep(model, thread, NULL);
	}
}

void off_cpu_end_interval(struct model *model, struct thread *thread)
{
	thread_charge(model, thread);
	thread->awake_wait_ns -= thread->stats.counters.wait_ns;
	/* A sleep on a lock, or a stop, can grow into a stall. */
	thread->touched |= thread_is_asleep(thread) &&
			   (thread->reason == REASON_LOCK ||
			    (thread->reason == REASON_STOPPED && thread->start_seen &&
			     model->now_ns - thread->began_ns < STALL_SLEEP_NS));
}

static void begin_listed_sleep(struct model *model, struct thread *thread,
			       const struct task_info *info)
{
	const struct switch_event sw = {
		.prev_state = info->state,
		.file_kind = info->file_kind,
		.syscall = info->call.id,
		.args = { info->call.args[1], info->call.args[2] },
	};

	off_cpu_begin_sleep(model, thread, &sw);
}

void off_cpu_apply_listing(struct model *model, const struct task_info *info)
{
	struct thread *thread = thread_find(model, info->tid);
	const struct cpu *cpu = cpu_if_online(model, info->cpu);

	if (!thread || thread->state != STATE_UNKNOWN || model->lossy_cpus)
		return;
	thread_charge(model, thread);
	thread->awake_ns = 0;
	if (info->state == TASK_SLEEPING || info->state == TASK_BLOCKED ||
	    info->state == TASK_STOPPED) {
		begin_listed_sleep(model, thread, info);
		if (info->cpu < CPU_LIMIT)
			thread->cpu = info->cpu;
	} else if (info->state == TASK_RUNNABLE && cpu && cpu->known) {
		/* It is runnable, and its CPU is running something else. */
		off_cpu_begin_wait(model, thread, info->cpu, model->now_ns);
		sched_thread(thread)->throttle = cpu->current ? THROTTLE_NONE : THROTTLE_INFERRED;
	}
	thread->start_seen = false;
}

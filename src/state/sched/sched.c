/* SPDX-License-Identifier: MIT */
/* The scheduler's events: switches, wake-ups and migrations. */
#include <string.h>

#include "state/io/disks.h"
#include "state/prefetch.h"
#include "state/sched/stalls.h"

/* A wake-up this long before the switch out was for an earlier sleep that never happened. */
#define EARLY_WAKE_LIMIT_NS (5 * NS_PER_MS)
#define PLACEMENT_LIMIT_NS (100 * NS_PER_US)

void sched_note_waker(struct thread *thread, const struct thread *waker)
{
	thread->chain_length = MIN(waker->chain_length + 1, STALL_CHAIN);
	thread->chain[0] = waker->identity.self;
	thread->chain_reasons[0] = waker->reason;
	memcpy(&thread->chain[1], waker->chain, (STALL_CHAIN - 1) * sizeof(*waker->chain));
	memcpy(&thread->chain_reasons[1], waker->chain_reasons, STALL_CHAIN - 1);
}

static void note_actor(struct thread *thread, const struct actor *waker)
{
	thread->chain_length = waker->kind != ACTOR_NONE;
	thread->chain[0] = *waker;
	thread->chain_reasons[0] = REASON_NONE;
}

/* The interrupt that a wake-up on this CPU belongs to, or NULL if it is the current thread's. */
static const struct irq *waking_irq(const struct cpu *cpu)
{
	if (!cpu->irq_depth)
		return NULL;

	const struct irq *irq = cpu->frames[cpu->irq_depth - 1].irq;
	/* A packet that no device announced was sent over loopback by the thread underneath. */
	bool loopback = irq->actor.kind == ACTOR_SOFTIRQ && irq->actor.id == SOFTIRQ_NET_RX &&
			cpu->current && !cpu->current->identity.kernel && !cpu->device_irq_seen;

	return loopback ? NULL : irq;
}

static G_GNUC_NO_INLINE void wake_early(struct state *state, struct cpu *cpu, struct thread *thread)
{
	const struct irq *irq = waking_irq(cpu);

	thread->early_wake_ns = state->now_ns;
	thread->early_waker = irq ? irq->actor : cpu->current ? cpu_holder(cpu) : actor_none();
}

static inline void end_sleep(struct state *state, struct cpu *cpu, struct thread *thread)
{
	if (G_UNLIKELY(cpu->completed_device) && thread->state == STATE_BLOCKED) {
		thread->device = cpu->completed_device;
		if (thread->reason == REASON_OTHER)
			thread->reason = REASON_DISK;
	}
	thread_end_sleep(state, thread, &thread->chain[0], state->now_ns);
	if (G_UNLIKELY(state->now_ns - thread->began_ns >= STALL_SLEEP_NS))
		stalls_offer_sleep(state, thread, &thread->chain[0]);
}

void sched_wake(struct state *state, struct cpu *cpu, const struct event *event)
{
	if (event->task.tid <= 0)
		return;

	struct thread *thread = thread_get(state, event->task.tid);
	const struct irq *irq = waking_irq(cpu);
	bool settled = thread->state != STATE_UNKNOWN;

	if (!thread->identity.self.name[0])
		thread_rename(state, thread, event->task.comm);
	if (thread->state == STATE_RUNNING)
		wake_early(state, cpu, thread);
	if (thread->state == STATE_RUNNING || thread->state == STATE_WAITING)
		return;

	if (irq) {
		note_actor(thread, &irq->actor);
	} else if (cpu->current) {
		sched_note_waker(thread, cpu->current);
	} else {
		struct actor nobody = actor_none();

		note_actor(thread, &nobody);
	}
	if (settled)
		end_sleep(state, cpu, thread);
	else
		thread_charge(state, thread);

	uint16_t target = event->task.cpu < CPU_LIMIT ? event->task.cpu : thread->cpu;

	thread_begin_wait(state, thread, target < CPU_LIMIT ? target : cpu->record.cpu,
			  state->now_ns);
	thread->woken = true;
	thread->early_wake_ns = 0;
	thread->irq_entry_ns = irq ? cpu->frames[0].entry_ns : 0;
	thread->stats.counters.wakeups++;
	cpu->last_woken = thread->identity.self.id;
}

void sched_migrate(struct state *state, struct cpu *cpu, const struct event *event)
{
	if (event->task.tid <= 0 || event->task.cpu >= CPU_LIMIT)
		return;

	struct thread *thread = thread_get(state, event->task.tid);
	/* The waker picks a CPU a moment after the wake-up, which named the old one. */
	bool placed = cpu->last_woken == thread->identity.self.id &&
		      thread->charged_ns == thread->began_ns &&
		      state->now_ns - thread->began_ns < PLACEMENT_LIMIT_NS;

	cpu->last_woken = 0;
	thread->stats.counters.migrations += !thread->forked || thread->has_run;
	if (thread->state == STATE_RUNNING || thread->cpu == event->task.cpu)
		return;
	if (thread->state != STATE_WAITING) {
		thread->cpu = event->task.cpu;
		return;
	}
	if (!placed) {
		blame_settle(state, thread);
		thread->arrived_ns = state->now_ns;
	}
	thread->throttle = THROTTLE_NONE;
	blame_enqueue(state, thread, cpu_get(state, event->task.cpu));
}

static void throttle(struct state *state, struct thread *thread, enum throttle how)
{
	if (thread->state != STATE_WAITING || thread->throttle)
		return;
	thread_touch(state, thread);
	/* What it has waited so far was not for the quota. */
	if (thread->charged_ns < state->now_ns)
		blame_settle(state, thread);
	thread->throttle = how;
}

void sched_throttle(struct state *state, int32_t tid)
{
	struct thread *thread = thread_find(state, tid);

	if (thread)
		throttle(state, thread, THROTTLE_TOLD);
}

/* Under cgroup v1 every thread seems to be in the root, which says nothing of its quota. */
static bool share_a_quota(const struct thread *thread, const struct thread *throttled)
{
	const char *cgroup = thread->identity.cgroup;

	return cgroup && cgroup == throttled->identity.cgroup && strcmp(cgroup, "/") != 0 &&
	       !actor_is_realtime(&thread->identity.self);
}

/* A quota holds back all of its cgroup on this CPU; if that goes idle, it held back everyone. */
static G_GNUC_NO_INLINE void throttle_queue(struct state *state, struct cpu *cpu,
					    const struct thread *prev, bool goes_idle,
					    enum throttle how)
{
	g_autoptr(GPtrArray) held = g_ptr_array_new();
	struct thread *thread;

	cds_list_for_each_entry(thread, &cpu->queue, queue_link) {
		/* One that has only just been woken may not be on the queue yet. */
		bool left_behind = goes_idle && state->now_ns - thread->began_ns > 100 * NS_PER_US;

		if (thread == prev || left_behind ||
		    (how == THROTTLE_TOLD && share_a_quota(thread, prev)))
			g_ptr_array_add(held, thread);
	}
	for (guint i = 0; i < held->len; i++)
		throttle(state, held->pdata[i], how);
}

/*
 * Whether a CPU that goes idle leaves behind a thread that it had preempted. That need not be
 * `prev`: a quota often runs out just as the tick wakes a worker.
 */
static bool implies_quota(const struct state *state, struct cpu *cpu, const struct thread *prev)
{
	const struct thread *thread;

	if (state->capabilities & CAPABILITY_THROTTLE)
		return prev->state == STATE_WAITING && actor_is_realtime(&prev->identity.self);
	cds_list_for_each_entry(thread, &cpu->queue, queue_link)
		if (!thread->woken && thread->whole && !thread->throttle)
			return true;
	return false;
}

static inline void put_on_cpu(struct state *state, struct cpu *cpu, struct thread *thread)
{
	if (thread) {
		thread_enter(thread, STATE_RUNNING, state->now_ns);
		thread->cpu = cpu->record.cpu;
		thread->early_wake_ns = 0;
		thread->has_run = true;
		thread->device = 0;
	}
	cpu->current = thread;
	cpu->known = true;
	cpu_retarget(cpu);
}

/* execve trades ids with the leader some time before its event says so. */
static bool traded_ids(struct state *state, struct cpu *cpu, int32_t tid)
{
	struct thread *current = cpu->current;
	struct thread *named = intmap_get(&state->threads, (uint32_t)tid);

	if (!current || !named || named->process != current->process)
		return false;

	const struct thread *leader = named->tid == named->process->pid ? named : current;
	const struct thread *other = leader == named ? current : named;

	if (leader->tid != leader->process->pid || !leader->exiting || other->exiting ||
	    (leader == named && named->state == STATE_WAITING))
		return false;
	thread_trade_ids(state, current, named);
	return true;
}

/* The CPU turns out to run this thread, or to be idle. Since when is not known. */
static G_GNUC_NO_INLINE void resynchronise(struct state *state, struct cpu *cpu, int32_t tid)
{
	if (traded_ids(state, cpu, tid))
		return;

	struct thread *thread = tid > 0 ? thread_get(state, tid) : NULL;

	/* A switch went untraced, some time after this CPU's last event. */
	if (cpu->known) {
		if (thread && thread->state == STATE_WAITING && thread->cpu == cpu->record.cpu)
			blame_settle_until(state, thread, cpu->charged_ns);
		if (thread)
			thread->stats.counters.switches++;
		cpu->record.switches++;
		cpu_forget(state, cpu);
		disks_doubt(state);
	}
	cpu_charge(cpu, state->now_ns);
	timeline_end_slice(cpu, state->now_ns);
	if (thread) {
		thread_forget(state, thread);
		thread_charge(state, thread);
	}
	calls_adopt(state, cpu, thread);
	put_on_cpu(state, cpu, thread);
}

static inline void confirm_current(struct state *state, struct cpu *cpu, int32_t tid)
{
	if (G_UNLIKELY(!cpu->known || (cpu->current ? cpu->current->tid : 0) != tid))
		resynchronise(state, cpu, tid);
}

void sched_set_current(struct state *state, struct cpu *cpu, const struct task_info *info)
{
	const struct thread *thread = thread_describe(state, info);

	if (thread || !info->tid || cpu->current)
		confirm_current(state, cpu, info->tid);
}

static void switch_out(struct state *state, struct cpu *cpu, struct thread *thread,
		       const struct switch_event *sw)
{
	thread->touched = true;
	if (G_UNLIKELY(!thread->identity.self.name[0]))
		thread_rename(state, thread, sw->prev_comm);
	if (sw->syscall == SYSCALL_NONE && G_UNLIKELY(thread->syscall))
		call_drop(thread);

	if (sw->prev_state == TASK_RUNNABLE) {
		thread->stats.counters.preemptions++;
		thread_begin_wait(state, thread, cpu->record.cpu, state->now_ns);
	} else if (sw->prev_state == TASK_DEAD) {
		thread_mark_exited(state, thread);
	} else if (G_UNLIKELY(sw->prev_state == TASK_UNKNOWN || state->lossy_cpus)) {
		thread_enter(thread, STATE_UNKNOWN, state->now_ns);
	} else {
		thread->reason = call_sleep_reason(state, thread, sw);
		thread_enter(thread,
			     sw->prev_state == TASK_BLOCKED ? STATE_BLOCKED : STATE_SLEEPING,
			     state->now_ns);
		if (state->now_ns - thread->early_wake_ns > EARLY_WAKE_LIMIT_NS)
			thread->early_wake_ns = 0;
		return;
	}
	if (G_UNLIKELY(thread == state->stack_owner))
		state->stack_owner = NULL;
}

/* It went to sleep and runs again, and no wake-up came in between. */
static G_GNUC_NO_INLINE void wake_unseen(struct state *state, struct cpu *cpu,
					 struct thread *thread)
{
	struct actor nobody = actor_none();
	uint64_t from_ns = thread->charged_ns;

	if (!thread->early_wake_ns) {
		/*
		 * A source that has wake-ups missed this one, so when the sleep ended is unknown.
		 */
		if (state->capabilities & CAPABILITY_WAKEUPS) {
			thread_forget(state, thread);
			return;
		}
		note_actor(thread, &nobody);
		thread_end_sleep(state, thread, &nobody, state->now_ns);
		stalls_offer_sleep(state, thread, &nobody);
		return;
	}

	bool whole = from_ns == thread->began_ns;

	note_actor(thread, &thread->early_waker);
	thread_end_sleep(state, thread, &thread->early_waker, from_ns);
	thread_begin_wait(state, thread, cpu->record.cpu, from_ns);
	thread->whole = whole;
	thread->woken = true;
	thread->stats.counters.wakeups++;
}

static void end_wait(struct state *state, struct cpu *cpu, struct thread *thread)
{
	uint64_t latency_ns = state->now_ns - thread->began_ns;

	if (G_UNLIKELY(thread->cpu != cpu->record.cpu))
		blame_enqueue(state, thread, cpu);
	blame_finish(state, cpu, thread);
	if (G_UNLIKELY(!thread->whole))
		return;
	hist_add(&thread->stats.latency, latency_ns);
	cpu->record.latency_max_ns = MAX(cpu->record.latency_max_ns, latency_ns);
	if (thread->irq_entry_ns)
		hist_add(&thread->stats.irq_latency, state->now_ns - thread->irq_entry_ns);
}

static struct thread *switch_in(struct state *state, struct cpu *cpu, const struct switch_event *sw)
{
	struct thread *thread = thread_get(state, sw->next_tid);

	if (G_UNLIKELY(sw->next_pid > 0 && sw->next_pid != thread->process->pid))
		thread_set_process(state, thread, sw->next_pid);
	if (sw->next_comm &&
	    G_UNLIKELY(memcmp(sw->next_comm, thread->identity.self.name, COMM_SIZE) != 0))
		thread_rename(state, thread, sw->next_comm);
	thread->identity.kernel |= !!(sw->flags & SWITCH_NEXT_KERNEL);
	if (sw->next_prio != PRIO_UNKNOWN &&
	    (sw->next_prio != thread->told_prio || sw->next_policy != thread->told_policy))
		thread_set_priority(thread, sw->next_policy, sw->next_prio);

	if (G_UNLIKELY(thread->state == STATE_SLEEPING || thread->state == STATE_BLOCKED))
		wake_unseen(state, cpu, thread);
	else if (G_UNLIKELY(thread->state == STATE_RUNNING))
		thread_forget(state, thread);
	if (G_UNLIKELY(state->lossy_cpus))
		call_drop(thread);
	if (G_LIKELY(thread->state == STATE_WAITING))
		end_wait(state, cpu, thread);
	else
		thread_charge(state, thread);
	state->cold_switches += state->switches - thread->last_switch > COLD_SWITCHES;
	thread->last_switch = ++state->switches;
	thread->stats.counters.switches++;
	return thread;
}

void sched_switch(struct state *state, struct cpu *cpu, const struct switch_event *sw)
{
	confirm_current(state, cpu, sw->prev_tid);

	struct thread *prev = cpu->current;
	bool goes_idle = sw->next_tid <= 0;

	cpu_charge(cpu, state->now_ns);
	cpu->irq_depth = 0;
	cpu->device_irq_seen = false;
	cpu->completed_device = 0;
	cpu->last_woken = 0;
	cpu->previous_tid = sw->prev_tid;
	cpu->record.switches++;
	timeline_end_slice(cpu, state->now_ns);
	cpu->current = NULL;
	timeline_make_room(state, cpu);

	if (prev) {
		switch_out(state, cpu, prev, sw);
		if (G_UNLIKELY(sw->flags & SWITCH_THROTTLED))
			throttle_queue(state, cpu, prev, goes_idle, THROTTLE_TOLD);
		else if (G_UNLIKELY(goes_idle && implies_quota(state, cpu, prev)))
			throttle_queue(state, cpu, prev, true, THROTTLE_INFERRED);
	}
	put_on_cpu(state, cpu, goes_idle ? NULL : switch_in(state, cpu, sw));
}

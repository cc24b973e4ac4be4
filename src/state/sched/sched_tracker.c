/* SPDX-License-Identifier: MIT */
#include "state/sched/sched_tracker.h"

#include <string.h>

#include "state/sched/blame.h"
#include "state/sched/off_cpu.h"
#include "state/sched/stall_tracker.h"
#include "state/sched/wakers.h"

/* A wake-up this long before the switch out was for an earlier sleep that never happened. */
#define EARLY_WAKE_LIMIT_NS (5 * NS_PER_MS)
#define PLACEMENT_LIMIT_NS (100 * NS_PER_US)
/* A thread that has not run for this many switches has left the caches. */
#define COLD_SWITCHES 256

static G_GNUC_NO_INLINE void wake_early(struct model *model, struct cpu *cpu, struct thread *thread)
{
	const struct irq *irq = wakers_irq(cpu);

	thread->early_wake_ns = model->now_ns;
	sched_thread(thread)->early_waker = irq		   ? irq->actor
					    : cpu->current ? cpu_holder(cpu)
							   : actor_none();
}

static inline void end_sleep(struct model *model, struct cpu *cpu, struct thread *thread)
{
	if (G_UNLIKELY(cpu->completed_device) && thread->state == STATE_BLOCKED) {
		thread->device = cpu->completed_device;
		if (thread->reason == REASON_OTHER)
			thread->reason = REASON_DISK;
	}
	off_cpu_end_sleep(model, thread, &sched_thread(thread)->chain[0], model->now_ns);
	if (G_UNLIKELY(model->now_ns - thread->began_ns >= STALL_SLEEP_NS))
		stalls_offer_sleep(model, thread, &sched_thread(thread)->chain[0]);
}

static void on_wake(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);

	if (event->task.tid <= 0)
		return;

	struct thread *thread = thread_get(model, event->task.tid);
	const struct irq *irq = wakers_irq(cpu);
	bool known = thread->state != STATE_UNKNOWN;

	if (!thread->task.comm[0])
		task_table_rename(&model->tasks, &thread->task, event->task.comm);
	if (thread->state == STATE_RUNNING)
		wake_early(model, cpu, thread);
	if (thread->state == STATE_RUNNING || thread->state == STATE_WAITING)
		return;

	wakers_note_wake(model, cpu, irq, thread);
	if (known) {
		end_sleep(model, cpu, thread);
	} else {
		thread_charge(model, thread);
		off_cpu_note_awake(thread, model->now_ns);
	}

	uint16_t target = event->task.cpu < CPU_LIMIT ? event->task.cpu : thread->cpu;

	off_cpu_begin_wait(model, thread, target < CPU_LIMIT ? target : cpu->record.cpu,
			   model->now_ns);
	sched_thread(thread)->woken = true;
	thread->early_wake_ns = 0;
	sched_thread(thread)->irq_entry_ns = irq ? cpu->frames[0].entry_ns : 0;
	thread->stats.counters.wakeups++;
	sched_cpu(cpu)->last_woken = thread->identity.self.id;
}

static void on_signalled(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct thread *thread = thread_find(tracker_model(self), event->task.tid);

	if (thread && thread_is_asleep(thread))
		sched_thread(thread)->signalled = true;
}

static void leave_queue(const struct model *model, struct thread *thread)
{
	struct sched_thread *sched = sched_thread(thread);
	uint64_t part_ns = model->now_ns - MAX(thread->began_ns, sched->arrived_ns);

	if (sched->arrived_ns <= thread->began_ns || part_ns > sched->longest_part_ns) {
		sched->longest_part_ns = part_ns;
		sched->longest_part_cpu = thread->cpu;
	}
	sched->arrived_ns = model->now_ns;
}

static void on_migrate(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);

	if (event->task.tid <= 0 || event->task.cpu >= CPU_LIMIT)
		return;

	struct thread *thread = thread_get(model, event->task.tid);
	/* The waker picks a CPU a moment after the wake-up, which named the old one. */
	bool placed = sched_cpu(cpu)->last_woken == thread->identity.self.id &&
		      thread->charged_ns == thread->began_ns &&
		      model->now_ns - thread->began_ns < PLACEMENT_LIMIT_NS;

	sched_cpu(cpu)->last_woken = 0;
	thread->stats.counters.migrations += !thread->task.forked || sched_thread(thread)->has_run;
	if (thread->state == STATE_RUNNING || thread->cpu == event->task.cpu)
		return;
	if (thread->state != STATE_WAITING) {
		thread->cpu = event->task.cpu;
		return;
	}
	if (!placed) {
		blame_settle(model, thread);
		leave_queue(model, thread);
	}
	sched_thread(thread)->throttle = THROTTLE_NONE;
	blame_enqueue(model, thread, cpu_get(model, event->task.cpu));
}

static void throttle(struct model *model, struct thread *thread, enum throttle how)
{
	if (thread->state != STATE_WAITING || sched_thread(thread)->throttle)
		return;
	thread_touch(model, thread);
	/* What it has waited so far was not for the quota. */
	if (thread->charged_ns < model->now_ns)
		blame_settle(model, thread);
	sched_thread(thread)->throttle = how;
}

static void on_throttle(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = tracker_model(self);
	struct thread *thread = thread_find(model, event->task.tid);

	if (thread)
		throttle(model, thread, THROTTLE_REPORTED);
}

/* Under cgroup v1 every thread seems to be in the root, which says nothing of its quota. */
static bool share_a_quota(const struct thread *thread, const struct thread *throttled)
{
	const char *cgroup = thread->identity.cgroup;

	return cgroup && cgroup == throttled->identity.cgroup && strcmp(cgroup, "/") != 0 &&
	       !actor_is_realtime(&thread->identity.self);
}

/* A quota throttles its whole cgroup on this CPU. If the CPU goes idle, all waiters are throttled.
 */
static G_GNUC_NO_INLINE void throttle_queue(struct model *model, struct cpu *cpu,
					    const struct thread *prev, bool goes_idle,
					    enum throttle how)
{
	g_autoptr(GPtrArray) held = g_ptr_array_new();
	struct cds_list_head *link;

	cds_list_for_each(link, &sched_cpu(cpu)->queue) {
		struct thread *thread = queued_thread(link);
		/* A thread that was just woken may not be on the kernel's queue yet. */
		bool left_behind = goes_idle && model->now_ns - thread->began_ns > 100 * NS_PER_US;

		if (thread == prev || left_behind ||
		    (how == THROTTLE_REPORTED && share_a_quota(thread, prev)))
			g_ptr_array_add(held, thread);
	}
	for (guint i = 0; i < held->len; i++)
		throttle(model, held->pdata[i], how);
}

/*
 * Whether a CPU that goes idle leaves behind a thread that it had preempted. That need not be
 * `prev`: a quota often runs out just as the tick wakes a worker.
 */
static bool implies_quota(const struct model *model, struct cpu *cpu, const struct thread *prev)
{
	struct cds_list_head *link;

	if (model->capabilities & CAPABILITY_THROTTLE)
		return prev->state == STATE_WAITING && actor_is_realtime(&prev->identity.self);
	cds_list_for_each(link, &sched_cpu(cpu)->queue) {
		const struct thread *thread = queued_thread(link);

		if (!sched_thread(thread)->woken && thread->start_seen &&
		    !sched_thread(thread)->throttle)
			return true;
	}
	return false;
}

static inline void put_on_cpu(struct model *model, struct cpu *cpu, struct thread *thread)
{
	if (thread) {
		if (G_UNLIKELY(thread->state == STATE_UNKNOWN))
			off_cpu_note_found_running(model, thread);
		thread_enter(thread, STATE_RUNNING, model->now_ns);
		thread->cpu = cpu->record.cpu;
		thread->early_wake_ns = 0;
		sched_thread(thread)->has_run = true;
		sched_thread(thread)->signalled = false;
		if (model->syscalls_untraced) {
			thread->stats.counters.untraced_runs++;
			open_syscall_drop(&thread->syscall);
		}
		thread->device = 0;
	}
	cpu->current = thread;
	cpu->known = true;
	cpu_retarget(cpu);
}

/* Whether the switch names the CPU's own thread, by the id that it has taken in execve. */
static bool traded_ids(struct model *model, struct cpu *cpu, int32_t tid)
{
	struct thread *named = thread_lookup(model, tid);

	/* A leader that is waiting for a CPU has not exited, so nobody can have its id yet. */
	if (named && named->state == STATE_WAITING && tid == named->task.process->pid)
		return false;
	return task_table_detect_exec(&model->tasks, (struct task *)cpu->current,
				      (struct task *)named);
}

/* The CPU turns out to be running this thread, or to be idle, since an unknown time. */
static G_GNUC_NO_INLINE void resynchronise(struct model *model, struct cpu *cpu, int32_t tid)
{
	if (traded_ids(model, cpu, tid))
		return;

	struct thread *thread = tid > 0 ? thread_get(model, tid) : NULL;

	/* A switch went untraced, some time after this CPU's last event. */
	if (cpu->known) {
		if (thread && thread->state == STATE_WAITING && thread->cpu == cpu->record.cpu)
			blame_settle_until(model, thread, cpu->charged_ns);
		if (thread)
			thread->stats.counters.switches++;
		cpu->record.switches++;
		cpu_forget(model, cpu);
		trackers_call(model, loss, LOSS_FEW_EVENTS);
	}
	cpu_charge(cpu, model->now_ns);
	cpu_end_slice(cpu, model->now_ns);
	if (thread) {
		thread_forget(model, thread);
		thread_charge(model, thread);
	}
	cpu_resolve_placeholder(model, cpu, thread);
	put_on_cpu(model, cpu, thread);
}

static inline void confirm_current(struct model *model, struct cpu *cpu, int32_t tid)
{
	if (G_UNLIKELY(!cpu->known || (cpu->current ? cpu->current->task.tid : 0) != tid))
		resynchronise(model, cpu, tid);
}

static void on_current(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);
	int32_t tid = event->thread->tid;

	if (thread_find(model, tid) || !tid || cpu->current)
		confirm_current(model, cpu, tid);
}

static void switch_out(struct model *model, struct cpu *cpu, struct thread *thread,
		       const struct switch_event *sw)
{
	thread->touched = true;
	if (G_UNLIKELY(!thread->task.comm[0]))
		task_table_rename(&model->tasks, &thread->task, sw->prev_comm);
	if (sw->syscall == SYSCALL_NONE && G_UNLIKELY(thread->syscall.class))
		open_syscall_drop(&thread->syscall);

	if (sw->prev_state == TASK_RUNNABLE) {
		thread->stats.counters.preemptions++;
		off_cpu_begin_wait(model, thread, cpu->record.cpu, model->now_ns);
	} else if (sw->prev_state == TASK_DEAD) {
		off_cpu_end_time_awake(model, thread);
		thread_mark_exited(model, thread);
	} else if (G_UNLIKELY(sw->prev_state == TASK_UNKNOWN || model->lossy_cpus)) {
		thread_enter(thread, STATE_UNKNOWN, model->now_ns);
		thread->awake_ns = 0;
	} else {
		off_cpu_end_time_awake(model, thread);
		off_cpu_begin_sleep(model, thread, sw);
		if (model->now_ns - thread->early_wake_ns > EARLY_WAKE_LIMIT_NS)
			thread->early_wake_ns = 0;
	}
}

/* The thread went to sleep and is switched in again, with no wake-up in between. */
static G_GNUC_NO_INLINE void wake_unseen(struct model *model, struct cpu *cpu,
					 struct thread *thread)
{
	struct sched_thread *sched = sched_thread(thread);
	struct actor nobody = actor_none();
	uint64_t from_ns = thread->charged_ns;

	if (!thread->early_wake_ns) {
		/* If the source missed the wake-up, the end of the sleep is unknown. */
		if (model->capabilities & CAPABILITY_WAKEUPS) {
			thread_forget(model, thread);
			return;
		}
		wakers_note_actor(thread, &nobody);
		off_cpu_end_sleep(model, thread, &nobody, model->now_ns);
		stalls_offer_sleep(model, thread, &nobody);
		return;
	}

	bool start_seen = from_ns == thread->began_ns;

	wakers_note_actor(thread, &sched->early_waker);
	off_cpu_end_sleep(model, thread, &sched->early_waker, from_ns);
	off_cpu_begin_wait(model, thread, cpu->record.cpu, from_ns);
	thread->start_seen = start_seen;
	sched->woken = true;
	thread->stats.counters.wakeups++;
}

static void end_wait(struct model *model, struct cpu *cpu, struct thread *thread)
{
	uint64_t latency_ns = model->now_ns - thread->began_ns;

	if (G_UNLIKELY(thread->cpu != cpu->record.cpu))
		blame_enqueue(model, thread, cpu);
	blame_finish(model, cpu, thread);
	if (G_UNLIKELY(!thread->start_seen))
		return;
	hist_add(&thread->stats.latency, latency_ns);
	cpu->record.latency_max_ns = MAX(cpu->record.latency_max_ns, latency_ns);
	if (sched_thread(thread)->irq_entry_ns)
		hist_add(&thread->stats.irq_latency,
			 model->now_ns - sched_thread(thread)->irq_entry_ns);
}

static struct thread *switch_in(struct model *model, struct cpu *cpu, const struct switch_event *sw)
{
	struct thread *thread = thread_get(model, sw->next_tid);

	if (G_UNLIKELY(sw->next_pid > 0 && sw->next_pid != thread->task.process->pid))
		task_table_set_pid(&model->tasks, &thread->task, sw->next_pid);
	if (sw->next_comm && G_UNLIKELY(memcmp(sw->next_comm, thread->task.comm, COMM_SIZE) != 0))
		task_table_rename(&model->tasks, &thread->task, sw->next_comm);
	thread->task.kernel |= !!(sw->flags & SWITCH_NEXT_KERNEL);
	if (sw->next_prio != PRIO_UNKNOWN &&
	    (sw->next_prio != thread->reported_prio || sw->next_policy != thread->reported_policy))
		thread_set_priority(thread, sw->next_policy, sw->next_prio);

	if (G_UNLIKELY(thread_is_asleep(thread)))
		wake_unseen(model, cpu, thread);
	else if (G_UNLIKELY(thread->state == STATE_RUNNING))
		thread_forget(model, thread);
	if (G_UNLIKELY(model->lossy_cpus))
		open_syscall_drop(&thread->syscall);
	if (G_LIKELY(thread->state == STATE_WAITING))
		end_wait(model, cpu, thread);
	else
		thread_charge(model, thread);
	model->cold_switches += model->switches - thread->last_switch > COLD_SWITCHES;
	thread->last_switch = ++model->switches;
	thread->stats.counters.switches++;
	return thread;
}

static void on_switch(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);
	const struct switch_event *sw = &event->sw;

	confirm_current(model, cpu, sw->prev_tid);

	struct thread *prev = cpu->current;
	bool goes_idle = sw->next_tid <= 0;

	cpu_charge(cpu, model->now_ns);
	cpu->irq_depth = 0;
	cpu->device_irq_seen = false;
	cpu->completed_device = 0;
	sched_cpu(cpu)->last_woken = 0;
	cpu->previous_tid = sw->prev_tid;
	cpu->record.switches++;
	cpu_end_slice(cpu, model->now_ns);
	cpu->current = NULL;
	blame_make_room(model, cpu);

	if (prev) {
		switch_out(model, cpu, prev, sw);
		if (G_UNLIKELY(sw->flags & SWITCH_THROTTLED))
			throttle_queue(model, cpu, prev, goes_idle, THROTTLE_REPORTED);
		else if (G_UNLIKELY(goes_idle && implies_quota(model, cpu, prev)))
			throttle_queue(model, cpu, prev, true, THROTTLE_INFERRED);
	}
	put_on_cpu(model, cpu, goes_idle ? NULL : switch_in(model, cpu, sw));
}

static void on_fork(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);
	const struct task_info *info = event->thread;
	struct thread *child = thread_find(model, info->tid);

	if (!child || child == cpu->current)
		return;
	if (cpu->current)
		wakers_note_thread(child, cpu->current);
	thread_charge(model, child);
	off_cpu_begin_wait(model, child, info->cpu < CPU_LIMIT ? info->cpu : cpu->record.cpu,
			   model->now_ns);
	off_cpu_note_awake(child, model->now_ns);
	sched_thread(child)->woken = true;
	sched_cpu(cpu)->last_woken = child->identity.self.id;
}

static void on_thread(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	off_cpu_apply_listing(tracker_model(self), event->thread);
}

static void init(void *self)
{
	g_assert(((struct tracker *)self)->thread_offset == sizeof(struct thread));
	g_assert(((struct tracker *)self)->cpu_offset == sizeof(struct cpu));
}

static void begin(void *self)
{
	struct model *model = tracker_model(self);
	struct thread *thread;

	cds_list_for_each_entry(thread, &model->active, link) {
		sched_thread(thread)->irq_entry_ns = 0;
		thread->awake_ns = 0;
		if (thread->state != STATE_WAITING)
			continue;
		blame_dequeue(thread);
		blame_enqueue(model, thread, model->cpus[thread->cpu]);
	}
}

static void cpu_added(void *self G_GNUC_UNUSED, struct cpu *cpu)
{
	blame_init_cpu(cpu);
}

static void cpu_unknown(void *self G_GNUC_UNUSED, struct cpu *cpu)
{
	sched_cpu(cpu)->last_woken = 0;
}

static void thread_added(void *self G_GNUC_UNUSED, struct thread *thread)
{
	CDS_INIT_LIST_HEAD(&sched_thread(thread)->queue_link);
}

static void charge(void *self, struct thread *thread)
{
	off_cpu_charge(tracker_model(self), thread);
}

static void thread_unknown(void *self, struct thread *thread)
{
	off_cpu_abandon(tracker_model(self), thread);
}

static void report_waits(void *self)
{
	struct model *model = tracker_model(self);
	struct thread *thread;

	cds_list_for_each_entry(thread, &model->active, link)
		off_cpu_report_stall(model, thread);
}

static void program_ended(void *self G_GNUC_UNUSED, struct thread *thread,
			  const struct thread_identity *old G_GNUC_UNUSED)
{
	thread->awake_wait_ns -= thread->stats.counters.wait_ns;
}

static void thread_end_interval(void *self, struct thread *thread)
{
	off_cpu_end_interval(tracker_model(self), thread);
}

static void thread_removed(void *self G_GNUC_UNUSED, struct thread *thread)
{
	blame_dequeue(thread);
}

const struct tracker_ops sched_tracker = {
	.thread_size = sizeof(struct sched_thread),
	.cpu_size = sizeof(struct sched_cpu),
	.events =
		(const struct subscription[]){
			{ EVENT_SWITCH, on_switch, CPU_REQUIRED },
			{ EVENT_WAKE, on_wake, CPU_REQUIRED },
			{ EVENT_MIGRATE, on_migrate, CPU_REQUIRED },
			{ EVENT_FORK, on_fork, CPU_REQUIRED },
			{ EVENT_CURRENT, on_current, CPU_REQUIRED },
			{ EVENT_THREAD, on_thread, CPU_OPTIONAL },
			{ EVENT_SIGNALLED, on_signalled, CPU_OPTIONAL },
			{ EVENT_THROTTLE, on_throttle, CPU_OPTIONAL },
			{ 0 },
		},
	.init = init,
	.begin = begin,
	.cpu_added = cpu_added,
	.cpu_unknown = cpu_unknown,
	.thread_added = thread_added,
	.thread_charge = charge,
	.thread_unknown = thread_unknown,
	.report_waits = report_waits,
	.program_ended = program_ended,
	.thread_end_interval = thread_end_interval,
	.thread_removed = thread_removed,
};

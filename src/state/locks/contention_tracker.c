/* SPDX-License-Identifier: MIT */
#include "state/locks/contention_tracker.h"

#include <string.h>

#include "base/label.h"
#include "state/locks/known_locks.h"
#include "state/locks/lock_waits.h"
#include "state/locks/pauses.h"
#include "state/model/cpu_state.h"

/* The thread's waiter, if it has a wait. `thread` may be NULL. */
static struct lock_waiter *waiting(const struct contention *contention, const struct thread *thread)
{
	struct lock_waiter *waiter = thread ? contention_thread(contention, thread)->waiter : NULL;

	return waiter && waiter->lock ? waiter : NULL;
}

static void on_lock_wait(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = tracker_model(self);
	const struct lock_wait_event *wait = &event->lock_wait;
	struct thread *thread = thread_find(model, wait->tid);

	/* A later release may know more kinds. */
	if (!thread || !thread_is_asleep(thread) || wait->kind >= LOCK_KIND_COUNT)
		return;
	if (wait->kind != LOCK_KIND_NONE) {
		lock_waits_begin(self, thread, wait);
	} else if (thread->reason == REASON_LOCK) {
		thread_touch(model, thread);
		thread->reason = REASON_FUTEX;
	}
}

static void on_locked_file(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	const struct lock_waiter *waiter =
		waiting(self, thread_find(tracker_model(self), event->locked_file.tid));

	if (waiter &&
	    (waiter->lock->kind == LOCK_KIND_FILE || waiter->lock->kind == LOCK_KIND_INODE))
		label_take(&waiter->lock->path, label_new(event->locked_file.path));
}

/* Other sources give only the syscall, with the low half of its address, and never an owner. */
static void begin_from_syscall(struct contention *contention, struct thread *thread)
{
	const struct open_syscall *syscall = &thread->syscall;
	struct lock_wait_event wait = { .tid = thread->task.tid,
					.address = syscall->futex,
					.kind = LOCK_KIND_MUTEX,
					.flags = LOCK_WAIT_UNCONFIRMED };

	if (syscall->start_ns && syscall->call.has_args &&
	    syscall->class->traits.flags & SYSCALL_FUTEX)
		wait.address = (uint32_t)syscall->call.args[0];
	if (wait.address)
		lock_waits_begin(contention, thread, &wait);
}

static void on_switch(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	const struct switch_event *sw = &event->sw;
	struct thread *thread = sw->prev_state != TASK_RUNNABLE
					? thread_find(tracker_model(self), sw->prev_tid)
					: NULL;

	if (!thread)
		return;

	struct contention_thread *own = contention_thread(self, thread);

	own->slept_ns = event->time_ns;
	own->sleep_syscall = sw->syscall;
	own->slept_on_lock = own->signalled = false;
	if (thread->reason == REASON_LOCK && thread->state == STATE_SLEEPING &&
	    !(tracker_model(self)->capabilities & CAPABILITY_LOCK_OWNERS))
		begin_from_syscall(self, thread);
}

static void on_listed_thread(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	const struct thread *thread = thread_find(tracker_model(self), event->thread->tid);

	if (thread && event->thread->state == TASK_SLEEPING && !thread->start_seen)
		contention_thread(self, thread)->sleep_syscall = event->thread->call.id;
}

static void on_signalled(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	const struct thread *thread = thread_find(tracker_model(self), event->task.tid);

	/* Only a fatal signal ends an uninterruptible sleep. */
	if (thread)
		contention_thread(self, thread)->signalled = thread->state == STATE_SLEEPING;
}

static void on_wake(void *self, struct cpu *cpu, const struct event *event)
{
	struct contention *contention = self;

	if (cds_list_empty(&contention->busy))
		return;

	const struct thread *thread = thread_find(tracker_model(self), event->task.tid);
	struct lock_waiter *waiter = waiting(self, thread);

	if (waiter)
		lock_waits_wake(self, waiter,
				cpu->irq_depth || contention_thread(self, thread)->signalled
					? NULL
					: cpu->current);
}

static void long_sleep_ended(void *self, struct thread *thread, uint64_t end_ns,
			     const struct actor *by)
{
	struct thread *waker = thread_of_actor(tracker_model(self), by);
	const struct lock_waiter *waiter = waiting(self, thread);
	/* A wait that ended before the probes had listed it may have been idleness too. */
	bool unlisted = !waiter && !thread->start_seen &&
			tracker_model(self)->capabilities & CAPABILITY_LOCK_OWNERS;

	/* This keeps the scheduler's tracker from making a stall of it. */
	if (thread->reason == REASON_LOCK &&
	    (unlisted || (waiter && lock_wait_is_idle(self, waiter, waker))))
		thread->reason = REASON_FUTEX;
	else if (thread->reason == REASON_FUTEX && !contention_thread(self, thread)->slept_on_lock)
		pauses_note_unpark(self, thread, end_ns, waker);
}

static void report_waits(void *self)
{
	lock_waits_report(self);
	pauses_report(self);
}

static void attach_report(struct snapshot *snapshot, struct lock_report *report)
{
	snapshot->locks = report;
	if (report)
		snapshot->bytes += report->count * sizeof(*report->records);
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	attach_report(snapshot,
		      known_locks_end_interval(self, &snapshot->left_out[LEFT_OUT_LOCKS]));
}

static void totals(void *self, struct snapshot *snapshot)
{
	attach_report(snapshot, known_locks_totals(self, &snapshot->left_out[LEFT_OUT_LOCKS]));
}

static void thread_added(void *self, struct thread *thread)
{
	struct contention_thread *own = contention_thread(self, thread);

	own->sleep_syscall = SYSCALL_UNKNOWN;
	own->unparked_ns = tracker_model(self)->now_ns;
}

static void thread_unknown(void *self, struct thread *thread)
{
	struct lock_waiter *waiter = waiting(self, thread);

	if (waiter)
		lock_waits_abandon(self, waiter);
}

static void thread_removed(void *self, struct thread *thread)
{
	struct lock_waiter *waiter = contention_thread(self, thread)->waiter;

	if (!waiter)
		return;
	if (waiter->lock)
		cds_list_del(&waiter->link);
	cds_list_del(&waiter->busy_link);
	g_free(waiter);
}

static void begin(void *self)
{
	struct contention *contention = self;
	struct lock_waiter *waiter;

	cds_list_for_each_entry(waiter, &contention->busy, busy_link) {
		memset(waiter->sums, 0, sizeof(waiter->sums));
		waiter->counted = false;
	}
	known_locks_reset(contention);
}

static void init(void *self)
{
	struct contention *contention = self;

	contention->used = g_ptr_array_new();
	contention->pauses = pauses_new();
	CDS_INIT_LIST_HEAD(&contention->busy);
}

static void clear(void *self)
{
	struct contention *contention = self;

	known_locks_clear(contention);
	g_ptr_array_unref(contention->used);
	g_array_unref(contention->pauses);
}

const struct tracker_ops contention_tracker = {
	.size = sizeof(struct contention),
	.thread_size = sizeof(struct contention_thread),
	.events =
		(const struct subscription[]){
			{ EVENT_SWITCH, on_switch, CPU_REQUIRED },
			{ EVENT_WAKE, on_wake, CPU_REQUIRED },
			{ EVENT_SIGNALLED, on_signalled, CPU_OPTIONAL },
			{ EVENT_THREAD, on_listed_thread, CPU_OPTIONAL },
			{ EVENT_LOCK_WAIT, on_lock_wait, CPU_OPTIONAL },
			{ EVENT_LOCKED_FILE, on_locked_file, CPU_OPTIONAL },
			{ 0 },
		},
	.init = init,
	.clear = clear,
	.begin = begin,
	.report_waits = report_waits,
	.end_interval = end_interval,
	.totals = totals,
	.thread_added = thread_added,
	.thread_unknown = thread_unknown,
	.thread_removed = thread_removed,
	.long_sleep_ended = long_sleep_ended,
};

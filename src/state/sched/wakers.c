/* SPDX-License-Identifier: MIT */
#include "state/sched/wakers.h"

#include <string.h>

#include "state/sched/lock_tracker.h"

/* Sleeps that wait for something else than a timer, and can have a time limit. */
#define TIMED_REASONS                                                                        \
	(1U << REASON_LOCK | 1U << REASON_FUTEX | 1U << REASON_POLL | 1U << REASON_NETWORK | \
	 1U << REASON_IPC)

static const struct actor timed_out = { 0, NO_ID, "timed out", ACTOR_TIMEOUT, POLICY_UNKNOWN, 0 };
static const struct actor by_signal = { 0, NO_ID, "signal", ACTOR_SIGNAL, POLICY_UNKNOWN, 0 };

void wakers_note_thread(struct thread *thread, const struct thread *waker)
{
	struct sched_thread *own = sched_thread(thread);
	const struct sched_thread *wakers = sched_thread(waker);

	own->chain_length = MIN(wakers->chain_length + 1, STALL_CHAIN);
	own->chain[0] = waker->identity.self;
	own->chain_reasons[0] = waker->reason;
	memcpy(&own->chain[1], wakers->chain, (STALL_CHAIN - 1) * sizeof(*own->chain));
	memcpy(&own->chain_reasons[1], wakers->chain_reasons, STALL_CHAIN - 1);
}

void wakers_note_actor(struct thread *thread, const struct actor *waker)
{
	struct sched_thread *sched = sched_thread(thread);

	sched->chain_length = waker->kind != ACTOR_NONE;
	sched->chain[0] = *waker;
	sched->chain_reasons[0] = REASON_NONE;
}

/* Whether the waker is in a syscall that wakes this thread by sending it a signal. */
static bool is_signalling(const struct thread *waker, const struct thread *thread)
{
	const struct syscall_class *syscall = waker->syscall.class;

	if (!syscall || !(syscall->traits.flags & (SYSCALL_SIGNALS | SYSCALL_EXECS)))
		return false;
	/* These kill their own process's threads. Others they wake by releasing what they held. */
	if (syscall->traits.flags & SYSCALL_EXECS || !strcmp(syscall->name, "exit_group"))
		return waker->task.process == thread->task.process;
	return true;
}

static void note_sleep_ended_by(struct model *model, struct thread *thread,
				const struct thread *waker)
{
	bool blocked = thread->state == STATE_BLOCKED;
	bool on_lock = !blocked && thread->reason == REASON_LOCK;
	struct actor nobody = actor_none();

	/* A pending signal ends any interruptible sleep, but only a fatal one ends a block. */
	if ((sched_thread(thread)->signalled && !blocked) || is_signalling(waker, thread)) {
		wakers_note_actor(thread, &by_signal);
	} else if (!blocked && waker->syscall.left && !waker->task.exiting) {
		/* Nothing is released from user mode. It is an untraced interrupt, or a crash. */
		wakers_note_actor(thread, &nobody);
	} else {
		wakers_note_thread(thread, waker);
		if (on_lock)
			locks_note_release(model, thread, waker);
	}
}

void wakers_note_wake(struct model *model, const struct cpu *cpu, const struct irq *irq,
		      struct thread *thread)
{
	struct sched_thread *sched = sched_thread(thread);
	bool sleeping = thread->state == STATE_SLEEPING;

	if (irq && sleeping && TIMED_REASONS & 1U << thread->reason &&
	    (sched->signalled || irq->is_timer)) {
		wakers_note_actor(thread, sched->signalled ? &by_signal : &timed_out);
	} else if (irq) {
		wakers_note_actor(thread, &irq->actor);
	} else if (!cpu->current) {
		struct actor nobody = actor_none();

		wakers_note_actor(thread, &nobody);
	} else if (sleeping ? thread->reason == REASON_LOCK || thread->reason == REASON_FUTEX
			    : thread->state == STATE_BLOCKED) {
		note_sleep_ended_by(model, thread, cpu->current);
	} else {
		wakers_note_thread(thread, cpu->current);
	}
}

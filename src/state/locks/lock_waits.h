/* SPDX-License-Identifier: MIT */
/*
 * Begins and ends the waits for locks, and shares their time out among the holders. A hold ends
 * when a thread wakes a waiter, or when a new waiter finds another owner in the lock. Capture
 * thread.
 */
#pragma once

#include "state/locks/lock_state.h"

/* The sleeping thread's EVENT_LOCK_WAIT. */
void lock_waits_begin(struct contention *contention, struct thread *thread,
		      const struct lock_wait_event *event);
/* The waiter has a wait, and was woken. `waker` is NULL for a timeout or a signal. */
void lock_waits_wake(struct contention *contention, struct lock_waiter *waiter,
		     const struct thread *waker);
/* Whether the wait would count as idleness if `releaser` ended it now. */
bool lock_wait_is_idle(const struct contention *contention, const struct lock_waiter *waiter,
		       const struct thread *releaser);
/* Ends the waiter's wait, if it has one, where it was last known to go on. */
void lock_waits_abandon(struct contention *contention, struct lock_waiter *waiter);
/* At the end of an interval: gives the wait graph all that it has not had yet. */
void lock_waits_report(struct contention *contention);

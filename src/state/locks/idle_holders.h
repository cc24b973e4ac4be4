/* SPDX-License-Identifier: MIT */
/*
 * In some pools one worker holds a lock while it waits for work, and the other idle workers queue
 * for that lock. They are not held up. A holder counts as such a worker if it has the waiters' name
 * and sleeps where work is waited for. Capture thread.
 */
#pragma once

#include "state/locks/lock_state.h"

/* Whether the holder was waiting for work through most of `hold`. The lock has a waiter. */
bool holder_was_idle(const struct contention *contention, const struct known_lock *lock,
		     const struct thread *holder, struct period hold);
/* For a lock whose holder is unknown: whether a thread of the waiter's process could be such a one.
 */
bool holder_may_be_idle(const struct contention *contention, const struct lock_waiter *waiter);

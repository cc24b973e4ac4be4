/* SPDX-License-Identifier: MIT */
/*
 * The table of the locks that have been waited for, their figures, and the reports that are made of
 * those. A lock stays in the table at least until the end of the interval. Capture thread.
 */
#pragma once

#include "state/locks/lock_state.h"

#define KNOWN_LOCK_LIMIT 100000

/* The lock that the thread's event is about. NULL if it is not known, or not added for lack of
 * room. */
struct known_lock *known_locks_find(const struct contention *contention,
				    const struct thread *waiter,
				    const struct lock_wait_event *wait);
struct known_lock *known_locks_get(struct contention *contention, const struct thread *waiter,
				   const struct lock_wait_event *wait);

/* Counts the waiter's present wait up to `to_ns`. */
void known_lock_add_wait(struct contention *contention, struct lock_waiter *waiter, uint64_t to_ns,
			 bool ongoing);
/* Short sleeps are only sampled, so a thread that had many is the likeliest to have a stack. */
void known_lock_note_sum(const struct wait_sum *sum, const struct thread *waiter);
/* `holder` had the lock through `hold`, while another thread waited. */
void known_lock_add_hold(struct contention *contention, struct known_lock *lock,
			 const struct thread *holder, struct period hold);
/* Who held it longest in this interval, apart from `waiter`. NULL if nobody is known to have. */
const struct thread_ref *known_lock_top_holder(const struct known_lock *lock,
					       const struct thread *waiter);

/* Both return NULL for no locks. The first also starts the figures again. */
struct lock_report *known_locks_end_interval(struct contention *contention, uint64_t *left_out);
struct lock_report *known_locks_totals(const struct contention *contention, uint64_t *left_out);
/* Discards the figures of this interval. */
void known_locks_reset(struct contention *contention);
void known_locks_clear(struct contention *contention);

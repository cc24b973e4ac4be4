/* SPDX-License-Identifier: MIT */
/* Turns waits for locks into edges of the wait graph. Capture thread. */
#pragma once

#include "state/locks/lock_state.h"

/* The waiter's present wait has ended at `to_ns`. A short one goes into a sum. */
void lock_edges_add_ended(struct contention *contention, struct lock_waiter *waiter,
			  uint64_t to_ns);
/* These two are for the end of an interval. The second empties the sums. */
void lock_edges_add_ongoing(struct contention *contention, const struct lock_waiter *waiter);
void lock_edges_add_sums(struct contention *contention, struct lock_waiter *waiter);

/* SPDX-License-Identifier: MIT */
/*
 * Charges threads their time in stalls on others: `held_up_ns` and the STAT_HELD_UP entries. Waits
 * that overlap, as an event loop's do, count once. It runs at the end of an interval, on the
 * capture thread.
 */
#pragma once

#include "state/waits/chain_walk.h"

/* An empty list of waits. */
GArray *held_up_new(void);
/* Adds the first wait of the walk to the list. */
void held_up_note(GArray *list, struct thread *victim, const struct chain_walk *walk);
/* Charges the list's waits, and frees it. */
void held_up_charge(struct wait_state *waits, GArray *list);

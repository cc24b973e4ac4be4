/* SPDX-License-Identifier: MIT */
/*
 * Adds intervals up into totals, where the state machine's own totals are not to be had: for a log,
 * and for a part of a trace. It leaves findings to its caller. One thread at a time may use a sum.
 */
#pragma once

#include "state/public/snapshot.h"

struct snapshot_sum *snapshot_sum_new(void);
void snapshot_sum_free(struct snapshot_sum *sum);

/* Takes the intervals in order. Its memory is bounded, however many they are. */
void snapshot_sum_add(struct snapshot_sum *sum, struct snapshot *interval);
/*
 * The totals so far, for the caller to unref; NULL before the first interval. They end with the
 * last interval and are as long as all the intervals together, so a gap lowers no rate.
 */
struct snapshot *snapshot_sum_totals(struct snapshot_sum *sum);

/* SPDX-License-Identifier: MIT */
/*
 * The older part of the screen's history, compressed in memory. The capture thread adds to it and
 * trims it, a worker does the compressing, and the main thread reads it. The snapshot queue owns
 * it.
 */
#pragma once

#include "base/error.h"
#include "state/public/snapshot.h"

/* It thins the intervals as far as it must to fit `count` of them in `max_bytes`. */
struct packed_history *packed_history_new(uint64_t count, size_t max_bytes, GError **error);
void packed_history_free(struct packed_history *history);

/* Takes its own reference to the interval that follows the last one added. It never waits. */
void packed_history_add(struct packed_history *history, struct snapshot *snapshot);
/*
 * Drops the intervals before `oldest_wanted`, and then the oldest until the rest fit. Returns the
 * sequence from which on it has all that were added.
 */
uint64_t packed_history_trim(struct packed_history *history, uint64_t oldest_wanted);

/* A snapshot for the caller to unref, or NULL if the history does not hold it. */
struct snapshot *packed_history_load(struct packed_history *history, uint64_t sequence);

/* SPDX-License-Identifier: MIT */
/*
 * The last seconds of events, in memory, and the scene as it was before the oldest of them. The
 * ingest thread appends and evicts; the writer thread follows with cursors. The lock is never held
 * over I/O, and a cursor that falls too far behind is left behind.
 */
#pragma once

#include <stddef.h>

#include "export/record/statedump.h"
#include "export/record/flight_chunk.h"

struct history_config {
	uint64_t keep_ns; /* events are kept this long... */
	size_t keep_bytes; /* ...if they fit in this */
	size_t limit_bytes; /* what it may grow to while a cursor is behind */
	bool patient; /* at the limit, wait for the cursor */
};

struct history;

struct history *history_new(const struct history_config *config);
/* Its cursors must have been released. */
void history_free(struct history *history);

struct cursor {
	struct chunk *chunk; /* pinned */
	uint32_t offset;
	bool seated;
};

/* ---- The ingest thread ---- */

void history_feed(struct history *history, const struct event *events, uint32_t count);
/* Lets cursors see all that has been fed, which is all that there is before `time_ns`. */
void history_publish(struct history *history, uint64_t time_ns);
/* No event that has been published is later than this. */
uint64_t history_now_ns(const struct history *history);
/* Starts a cursor at the oldest event. It then belongs to the writer thread. */
void history_hold(struct history *history, struct cursor *cursor);
/* Ends the writer's history_wait(), now or the next time. */
void history_wake(struct history *history);

/* ---- The writer thread ---- */

struct stretch {
	uint32_t end; /* the cursor's chunk may be read up to here */
	bool last; /* there is no more for now, and so none before `ready_ns` */
	uint64_t ready_ns;
	/* At the start and after a jump: the scene at the cursor, for the caller to free. */
	struct scene *scene;
};

/* Moves the cursor to the next chunk if it is done with its own. The caller moves its offset. */
struct stretch history_next(struct history *history, struct cursor *cursor);
void history_release(struct history *history, struct cursor *cursor);
/* Waits for a full chunk or a wake-up; with a `timeout_ns` of 0, only for a wake-up. */
void history_wait(struct history *history, uint64_t timeout_ns);

/* SPDX-License-Identifier: MIT */
/*
 * The last seconds of events, in memory, with the statedump as it was before the oldest of them.
 * The recorder owns the buffer. The capture thread appends and evicts, and the writer follows with
 * cursors. The lock is never held during I/O, and a cursor that falls too far behind skips ahead.
 */
#pragma once

#include "base/worker.h"
#include "export/record/flight_chunk.h"
#include "export/record/statedump.h"

struct flight_config {
	uint64_t keep_ns; /* events are kept this long, if they fit in `keep_bytes` */
	size_t keep_bytes;
	uint64_t needed_ns; /* the newest are kept this long, if they fit in `needed_bytes` */
	size_t needed_bytes;
	size_t limit_bytes; /* what the buffer may grow to while a cursor is behind */
	bool blocking; /* at the limit, the capture thread waits for that cursor */
	struct worker
		*writer; /* is sent the buffer's address, as a job, when there is more to read */
};

struct flight_cursor {
	struct flight_chunk *chunk; /* pinned */
	uint32_t offset;
	bool started;
};

struct flight_buffer;

struct flight_buffer *flight_buffer_new(const struct flight_config *config);
/* Its cursors must have been released. */
void flight_buffer_free(struct flight_buffer *buffer);

/* ---- The capture thread ---- */

void flight_buffer_feed(struct flight_buffer *buffer, const struct event *events, uint32_t count);
/* Lets cursors see all that has been fed. No event before `time_ns` is still to come. */
void flight_buffer_publish(struct flight_buffer *buffer, uint64_t time_ns);
/* No event that has been published is later than this. */
uint64_t flight_buffer_now_ns(const struct flight_buffer *buffer);
/* Starts a cursor at the oldest event. The cursor then belongs to the writer. */
void flight_buffer_hold(struct flight_buffer *buffer, struct flight_cursor *cursor);

/* ---- The writer ---- */

struct flight_range {
	uint32_t end; /* the cursor's chunk may be read up to this offset */
	bool last; /* nothing follows for now, and so nothing before `ready_ns` */
	uint64_t ready_ns;
	/* At the start and after a skip: the state at the cursor, for the caller to free. */
	struct statedump *statedump;
};

/* Moves the cursor to the next chunk if it is done with its own. The caller moves its offset. */
struct flight_range flight_buffer_next(struct flight_buffer *buffer, struct flight_cursor *cursor);
void flight_buffer_release(struct flight_buffer *buffer, struct flight_cursor *cursor);

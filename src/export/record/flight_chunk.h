/* SPDX-License-Identifier: MIT */
/*
 * One block of the flight buffer, which owns it: events in a compact form that is quick to write,
 * with copies of all that they point to. The capture thread appends, and the writer may read up to
 * `published`.
 */
#pragma once

#include "event/event.h"

#define CHUNK_BYTES (64 << 10)
#define CHUNK_START 16 /* the offset of its first event */

struct flight_chunk {
	uint64_t base_ns; /* no event in it is earlier, and none before it is later */
	uint64_t counted_before; /* the counted events of all earlier chunks */
	uint32_t capacity;

	/* The capture thread's */
	uint32_t used;
	uint32_t counted;
	uint32_t last_link;

	/* Guarded by the flight buffer's lock */
	struct flight_chunk *next;
	uint64_t serial;
	uint32_t published;
	uint32_t pins;
	bool evicted;

	_Alignas(8) uint8_t data[];
};

void flight_chunk_reset(struct flight_chunk *chunk, uint64_t base_ns, uint64_t counted_before);
/* Appends as many as fit, and returns how many. */
uint32_t flight_chunk_append(struct flight_chunk *chunk, const struct event *events,
			     uint32_t count);
/* The capacity of an empty chunk that this event fits in. */
uint32_t flight_chunk_capacity_for(const struct event *event);

/* Reads the event at `offset`, which then points into the chunk. Returns the next offset. */
uint32_t flight_chunk_read(const struct flight_chunk *chunk, uint32_t offset, struct event *event);
/* For the capture thread: visits at least every event that is not EVENT_CLASS_TRANSIENT. */
void flight_chunk_visit_lasting(const struct flight_chunk *chunk, event_sink *sink, void *context);

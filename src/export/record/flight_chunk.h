/* SPDX-License-Identifier: MIT */
/*
 * Events as they wait in memory: raw, compact, and quick to put down. One thread appends to a
 * chunk; any may read the part that it has been told of.
 */
#pragma once

#include "event/event.h"

#define CHUNK_BYTES (64 << 10)
#define CHUNK_START 16 /* the offset of its first event */

struct chunk {
	uint64_t base_ns; /* no event in it is earlier, and none before it is later */
	uint64_t counted_before; /* events that earlier chunks held */
	uint32_t capacity;

	/* The appending thread's. */
	uint32_t used;
	uint32_t counted;
	uint32_t last_link;

	/* The history's. */
	struct chunk *next;
	uint64_t serial;
	uint32_t published;
	uint32_t pins;
	bool evicted;

	_Alignas(8) uint8_t data[];
};

/* Empties it. */
void tape_reset(struct chunk *chunk, uint64_t base_ns, uint64_t counted_before);
/* Appends as many as fit, and returns how many. */
uint32_t tape_append(struct chunk *chunk, const struct event *events, uint32_t count);
/* The capacity of an empty chunk that this event fits in. */
uint32_t tape_capacity_for(const struct event *event);

/* Reads the event at `offset`, and returns the next one's. It points into the chunk. */
uint32_t tape_read(const struct chunk *chunk, uint32_t offset, struct event *event);
/* For the appending thread: visits all but syscalls, IRQs and the like, at no cost for those. */
void tape_visit_lasting(const struct chunk *chunk, event_sink *sink, void *context);

/* SPDX-License-Identifier: MIT */
/*
 * Reads one stream file of a recording, and trusts none of it. Events have consecutive numbers
 * across a segment's files, so each goes straight to its place in a batch and nothing is sorted.
 */
#pragma once

#include "event/event_classes.h"

#define BATCH_EVENTS 1024

enum slot {
	SLOT_EMPTY,
	SLOT_PLAIN,
	SLOT_SPECIAL, /* the player must look at it */
	SLOT_SCENE,
};

struct batch {
	uint32_t first; /* the number of the event in slot 0 */
	uint32_t count;
	uint32_t special_count; /* of those, the ones that are not plain */
	uint8_t slots[BATCH_EVENTS];
	const struct event_class *const *classes;
	uint32_t class_count;
	GPtrArray *spent; /* memory that its events, or earlier ones, may point into */
	size_t spent_bytes; /* of the buffers in it */
	struct event events[BATCH_EVENTS];
};

struct reel {
	char *path;
	uint16_t cpu;
	bool ended;
	const char *damage; /* why it ended early, or NULL */
	uint64_t end_ns; /* of the packet that it is in */
	uint64_t offset; /* of the next packet */

	uint64_t time_ns;
	uint8_t *buffer;
	bool buffer_used; /* by an event */
	const uint8_t *buffer_end;
	const uint8_t *next_packet;
	const uint8_t *at;
	const uint8_t *content_end;
};

/* Takes over the path. */
void reel_init(struct reel *reel, char *path, uint16_t cpu);
/* The batch takes over what events may still point into. */
void reel_clear(struct reel *reel, struct batch *batch);
/* The number of its next event; false if it has ended. */
bool reel_peek(struct reel *reel, struct batch *batch, uint32_t *number);
/* Puts in all of its events that belong in the batch. */
void reel_fill(struct reel *reel, struct batch *batch);

/* SPDX-License-Identifier: MIT */
/* Events made from a trace, with whatever they point to. One thread at a time uses a batch. */
#pragma once

#include <glib.h>

#include "base/prefetch.h"
#include "ingest/trace/readahead.h"

#define BATCH_FULL 1024

struct batch {
	struct event *events;
	uint32_t count;
	uint32_t capacity;
	uint64_t time_ns; /* this and the CPU go to each event that is added */
	uint16_t cpu;

	char *space;
	size_t space_used;
	GPtrArray *owned;
	size_t owned_bytes;
};

struct batch *batch_new(void);
void batch_free(struct batch *batch);
/* Empties it, but for its time. */
void batch_reset(struct batch *batch);
void batch_grow(struct batch *batch);

/* Frees a block when the batch is emptied. */
void batch_own(struct batch *batch, void *block, size_t size);
/* A copy that lasts as long. CTF_SLACK zeroes follow it, so text needs no NUL of its own. */
void *batch_keep(struct batch *batch, const void *data, size_t size);

/* A reader then stops adding records. */
static inline bool batch_is_full(const struct batch *batch)
{
	return batch->count >= BATCH_FULL || batch->owned_bytes > READAHEAD_HEAVY_BYTES;
}

/* Appends an uncounted event. The caller fills all of its union member before adding another. */
static inline struct event *batch_add(struct batch *batch, enum event_type type)
{
	struct event *event;

	if (G_UNLIKELY(batch->count == batch->capacity))
		batch_grow(batch);
	event = &batch->events[batch->count++];
	prefetch_owned((char *)event + READAHEAD_BYTES, sizeof(*event));
	event->time_ns = batch->time_ns;
	event->type = type;
	event->flags = EVENT_UNCOUNTED;
	event->cpu = batch->cpu;
	event->name = 0;
	event->payload.decoder = NULL;
	return event;
}

void batch_add_name(struct batch *batch, enum name_space space, uint64_t id, const char *text,
		    size_t length);

/* SPDX-License-Identifier: MIT */
/*
 * A stream of finished events that own what they point to. An event stays where it is until it has
 * been delivered, so it can still be completed while its source holds the merge back.
 */
#pragma once

#include <glib.h>

#include "event/merge.h"

/* What may be added after one backlog_reserve(). */
#define BACKLOG_STEP_EVENTS 8
#define BACKLOG_STEP_BYTES 2048

struct backlog_block {
	struct backlog_block *next;
	uint32_t count;
	uint32_t handed_count; /* to the merge */
	uint32_t used_bytes;
	GPtrArray *owned;
	struct event events[1024];
	uint64_t bytes[4096];
};

struct backlog {
	struct stream stream;
	struct merge *merge;
	struct backlog_block *first;
	struct backlog_block *last;
	struct backlog_block *spare;
	uint32_t block_count; /* in use */
};

void backlog_init(struct backlog *backlog, struct merge *merge, uint32_t rank);
void backlog_clear(struct backlog *backlog);
void backlog_grow(struct backlog *backlog);

static inline void backlog_reserve(struct backlog *backlog)
{
	const struct backlog_block *last = backlog->last;

	if (G_UNLIKELY(last->count + BACKLOG_STEP_EVENTS > G_N_ELEMENTS(last->events) ||
		       last->used_bytes + BACKLOG_STEP_BYTES > sizeof(last->bytes)))
		backlog_grow(backlog);
}

static inline struct event *backlog_push(struct backlog *backlog, enum event_type type,
					 uint64_t time_ns, uint16_t cpu)
{
	struct event *event = &backlog->last->events[backlog->last->count++];

	memset(event, 0, sizeof(*event));
	event->time_ns = time_ns;
	event->type = type;
	event->cpu = cpu;
	return event;
}

/* Room that lasts until every event pushed so far has been delivered. */
static inline void *backlog_room(struct backlog *backlog, size_t size)
{
	void *room = &backlog->last->bytes[backlog->last->used_bytes / sizeof(uint64_t)];

	backlog->last->used_bytes += (size + 7) & ~(size_t)7;
	return room;
}

/* Takes over a string from g_malloc(), and keeps it as long. */
const char *backlog_own(struct backlog *backlog, char *text);

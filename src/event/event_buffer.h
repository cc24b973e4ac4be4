/* SPDX-License-Identifier: MIT */
/*
 * An array of events, with an arena for whatever they point to. A source fills one, hands its
 * events to the merge, and resets it when they have been delivered.
 *
 * The caller owns the struct, and a zeroed one is empty. One thread at a time may use it. Growing
 * moves the events but never the arena's memory.
 */
#pragma once

#include <glib.h>
#include <string.h>

#include "event/event.h"

/* This many zero bytes follow each copy, so a decoder may load a word that runs past its end. */
#define EVENT_BUFFER_SLACK 16

struct event_buffer {
	struct event *events;
	struct event *end; /* of those that have been added */
	struct event *limit; /* of the array */

	char *arena; /* one block, which a reset keeps */
	size_t arena_free; /* bytes are given out from the block's end downwards */
	GPtrArray *owned; /* what did not fit in the arena, and what was handed over */
	size_t owned_bytes;
};

/* Frees all of its memory and leaves it empty. */
void event_buffer_clear(struct event_buffer *buffer);
/* Drops the events and what they point to, but keeps the array and the arena for reuse. */
void event_buffer_reset(struct event_buffer *buffer);
/* Makes room for `count` more events, which can then be added without moving the others. */
void event_buffer_reserve(struct event_buffer *buffer, uint32_t count);

static inline uint32_t event_buffer_count(const struct event_buffer *buffer)
{
	return buffer->end - buffer->events;
}

/* Appends an event to reserved room. Its body is zero, so a member that is not set is unknown. */
static inline struct event *event_buffer_add_reserved(struct event_buffer *buffer,
						      enum event_type type, uint64_t time_ns,
						      uint16_t cpu, uint8_t flags)
{
	struct event *event = buffer->end++;

	event->time_ns = time_ns;
	event->type = type;
	event->flags = flags;
	event->cpu = cpu;
	event->name = 0;
	memset(&event->value, 0, offsetof(struct event, payload) - offsetof(struct event, value));
	return event;
}

/* The same, but grows the array if it is full, and marks the event as having no payload. */
static inline struct event *event_buffer_add(struct event_buffer *buffer, enum event_type type,
					     uint64_t time_ns, uint16_t cpu, uint8_t flags)
{
	if (G_UNLIKELY(buffer->end == buffer->limit))
		event_buffer_reserve(buffer, 1);

	struct event *event = event_buffer_add_reserved(buffer, type, time_ns, cpu, flags);

	event->payload.decoder = NULL;
	return event;
}

void *event_buffer_alloc_slow(struct event_buffer *buffer, size_t size);

/* Uninitialized memory, aligned to 8 bytes, that lasts until the next reset. */
static inline void *event_buffer_alloc(struct event_buffer *buffer, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	if (G_UNLIKELY(size >= buffer->arena_free))
		return event_buffer_alloc_slow(buffer, size);
	buffer->arena_free -= size;
	return buffer->arena + buffer->arena_free;
}

/* A copy that lasts until the next reset. Zeros follow it, so text needs no NUL of its own. */
static inline void *event_buffer_copy(struct event_buffer *buffer, const void *data, size_t size)
{
	char *copy = event_buffer_alloc(buffer, size + EVENT_BUFFER_SLACK);

	if (size)
		memcpy(copy, data, size);
	memset(copy + size, 0, EVENT_BUFFER_SLACK);
	return copy;
}

/* NULL stays NULL. */
const char *event_buffer_copy_text(struct event_buffer *buffer, const char *text);

/*
 * Takes over a block from g_malloc(), or NULL, and returns it. The next reset frees it. `size` is
 * only added to `owned_bytes`.
 */
void *event_buffer_own(struct event_buffer *buffer, void *block, size_t size);

/* Appends an uncounted EVENT_NAME on no CPU, with a copy of `length` bytes of text. */
struct event *event_buffer_add_name(struct event_buffer *buffer, uint64_t time_ns,
				    enum name_space space, uint64_t id, const char *text,
				    size_t length);

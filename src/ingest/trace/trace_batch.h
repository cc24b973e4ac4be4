/* SPDX-License-Identifier: MIT */
/*
 * Where a trace reader puts its events: an event buffer, and the time and CPU of the record that is
 * being translated. The source owns the batch, and lends it to the reader for each fill(), which
 * runs on the readahead thread, the relay's worker or the capture thread.
 */
#pragma once

#include "base/prefetch.h"
#include "ctf/layout.h"
#include "ingest/trace/readahead.h"

#define BATCH_EVENTS 1024

G_STATIC_ASSERT(EVENT_BUFFER_SLACK >= CTF_SLACK); /* records are also decoded from copies */
G_STATIC_ASSERT(CTF_SLACK >= COMM_SIZE); /* for ctf_comm() */

struct trace_batch {
	struct event_buffer *buffer;
	uint64_t time_ns; /* each added event gets this time and CPU */
	uint16_t cpu;
	uint16_t extra_batches; /* it takes this many more than one before it is full */
};

/* A reader adds no more records to a batch that has reached either of these. */
struct batch_limits {
	size_t event_bytes;
	size_t owned_bytes;
};

static inline struct batch_limits batch_limits_of(const struct trace_batch *batch)
{
	size_t size = batch->extra_batches + 1;

	return (struct batch_limits){ size * BATCH_EVENTS * sizeof(struct event),
				      size * READAHEAD_HEAVY_BYTES };
}

static inline bool batch_is_full(const struct event_buffer *buffer, struct batch_limits limits)
{
	return (size_t)((char *)buffer->end - (char *)buffer->events) >= limits.event_bytes ||
	       buffer->owned_bytes > limits.owned_bytes;
}

/* Appends an uncounted event. The caller fills all of its union member before adding another. */
static inline struct event *batch_add(struct trace_batch *batch, enum event_type type)
{
	struct event *event =
		event_buffer_add(batch->buffer, type, batch->time_ns, batch->cpu, EVENT_UNCOUNTED);

	prefetch_owned((char *)event + READAHEAD_PREFETCH_BYTES, sizeof(*event));
	return event;
}

static inline void batch_add_name(struct trace_batch *batch, enum name_space space, uint64_t id,
				  const char *text, size_t length)
{
	event_buffer_add_name(batch->buffer, batch->time_ns, space, id, text, length);
}

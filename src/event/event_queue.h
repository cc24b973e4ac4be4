/* SPDX-License-Identifier: MIT */
/*
 * A stream of the merge that a source pushes events into. It is a chain of event buffers that never
 * grow, so an event stays where it is until it has been delivered, and its source may still
 * complete it while holding the merge back.
 *
 * The source owns the queue, and the queue owns what its events point to. Capture thread only.
 */
#pragma once

#include "event/event_buffer.h"
#include "event/merge.h"

#define EVENT_QUEUE_BLOCK_EVENTS 1024

struct event_queue {
	struct stream stream;
	struct merge *merge;
	/*
	 * The block that is being filled. Memory that is allocated from it lasts until all events
	 * pushed so far, and the next EVENT_QUEUE_BLOCK_EVENTS, have been delivered.
	 */
	struct event_buffer *buffer;
	GQueue blocks; /* of struct event_buffer, oldest first, up to `buffer` */
	uint32_t handed_count; /* of the oldest block's events, those that the merge has taken */
	struct event_buffer *delivered; /* the block before the oldest, or NULL */
	GQueue spare;
};

/* The queue joins the merge, and leaves it when freed. */
struct event_queue *event_queue_new(struct merge *merge, uint32_t rank);
void event_queue_free(struct event_queue *queue);
void event_queue_add_block(struct event_queue *queue);

/* Appends an event that is zero but for these members. */
static inline struct event *event_queue_add(struct event_queue *queue, enum event_type type,
					    uint64_t time_ns, uint16_t cpu, uint8_t flags)
{
	if (G_UNLIKELY(queue->buffer->end == queue->buffer->limit))
		event_queue_add_block(queue);
	memset(&queue->buffer->end->payload, 0, sizeof(queue->buffer->end->payload));
	return event_buffer_add_reserved(queue->buffer, type, time_ns, cpu, flags);
}

/* These append uncounted events on no CPU. The last two copy what they are given. */
struct event *event_queue_push(struct event_queue *queue, enum event_type type, uint64_t time_ns);
void event_queue_name(struct event_queue *queue, uint64_t time_ns, enum name_space space,
		      uint64_t id, const char *text);
void event_queue_thread(struct event_queue *queue, uint64_t time_ns, const struct task_info *info);

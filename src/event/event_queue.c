/* SPDX-License-Identifier: MIT */
#include "event/event_queue.h"

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct event_queue *queue = (struct event_queue *)stream;
	struct event_buffer *oldest = queue->blocks.head->data;

	if (oldest != queue->buffer && queue->handed_count == event_buffer_count(oldest)) {
		/* Events of the next block may point into this one, so reuse lags by a block. */
		if (queue->delivered) {
			event_buffer_reset(queue->delivered);
			g_queue_push_head(&queue->spare, queue->delivered);
		}
		queue->delivered = g_queue_pop_head(&queue->blocks);
		queue->handed_count = 0;
		oldest = queue->blocks.head->data;
	}

	uint32_t count = event_buffer_count(oldest) - queue->handed_count;

	*events = oldest->events + queue->handed_count;
	queue->handed_count += count;
	return count;
}

void event_queue_add_block(struct event_queue *queue)
{
	queue->buffer = g_queue_pop_head(&queue->spare) ?: g_new0(struct event_buffer, 1);
	event_buffer_reserve(queue->buffer, EVENT_QUEUE_BLOCK_EVENTS);
	g_queue_push_tail(&queue->blocks, queue->buffer);
}

struct event_queue *event_queue_new(struct merge *merge, uint32_t rank)
{
	struct event_queue *queue = g_new0(struct event_queue, 1);

	queue->stream = (struct stream){ .refill = refill, .rank = rank };
	queue->merge = merge;
	event_queue_add_block(queue);
	merge_add(merge, &queue->stream);
	return queue;
}

static void free_block(void *block)
{
	event_buffer_clear(block);
	g_free(block);
}

void event_queue_free(struct event_queue *queue)
{
	if (!queue)
		return;
	merge_remove(queue->merge, &queue->stream);
	g_queue_clear_full(&queue->blocks, free_block);
	g_queue_clear_full(&queue->spare, free_block);
	g_clear_pointer(&queue->delivered, free_block);
	g_free(queue);
}

struct event *event_queue_push(struct event_queue *queue, enum event_type type, uint64_t time_ns)
{
	return event_queue_add(queue, type, time_ns, EVENT_NO_CPU, EVENT_UNCOUNTED);
}

void event_queue_name(struct event_queue *queue, uint64_t time_ns, enum name_space space,
		      uint64_t id, const char *text)
{
	struct event *event = event_queue_push(queue, EVENT_NAME, time_ns);

	event->naming.space = space;
	event->naming.id = id;
	event->naming.text = event_buffer_copy_text(queue->buffer, text);
}

void event_queue_thread(struct event_queue *queue, uint64_t time_ns, const struct task_info *info)
{
	struct task_info *copy = event_buffer_copy(queue->buffer, info, sizeof(*info));

	copy->affinity = event_buffer_copy_text(queue->buffer, info->affinity);
	event_queue_push(queue, EVENT_THREAD, time_ns)->thread = copy;
}

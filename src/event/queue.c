/* SPDX-License-Identifier: MIT */
#include "event/queue.h"

#include <string.h>

struct batch {
	GArray *events;
	GPtrArray *kept;
};

struct queue {
	struct stream stream;
	struct merge *merge;
	struct batch filling;
	struct batch delivering;
};

static struct batch batch_new(void)
{
	return (struct batch){ g_array_new(false, true, sizeof(struct event)),
			       g_ptr_array_new_with_free_func(g_free) };
}

static void batch_free(struct batch *batch)
{
	g_array_unref(batch->events);
	g_ptr_array_unref(batch->kept);
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct queue *queue = (struct queue *)stream;

	if (!queue->filling.events->len && !queue->delivering.events->len)
		return 0;
	batch_free(&queue->delivering);
	queue->delivering = queue->filling;
	queue->filling = batch_new();
	*events = (struct event *)(void *)queue->delivering.events->data;
	return queue->delivering.events->len;
}

struct queue *queue_new(struct merge *merge, uint32_t rank)
{
	struct queue *queue = g_new(struct queue, 1);

	*queue = (struct queue){
		{ .refill = refill, .rank = rank }, merge, batch_new(), batch_new()
	};
	merge_add(merge, &queue->stream);
	return queue;
}

void queue_free(struct queue *queue)
{
	if (!queue)
		return;
	merge_remove(queue->merge, &queue->stream);
	batch_free(&queue->filling);
	batch_free(&queue->delivering);
	g_free(queue);
}

struct event *queue_push(struct queue *queue, enum event_type type, uint64_t time_ns)
{
	GArray *events = g_array_set_size(queue->filling.events, queue->filling.events->len + 1);
	struct event *event = &g_array_index(events, struct event, events->len - 1);

	event->time_ns = time_ns;
	event->type = type;
	event->flags = EVENT_UNCOUNTED;
	event->cpu = EVENT_NO_CPU;
	return event;
}

void *queue_keep(struct queue *queue, const void *data, size_t size)
{
	void *copy = g_memdup2(data, size);

	g_ptr_array_add(queue->filling.kept, copy);
	return copy;
}

const char *queue_keep_text(struct queue *queue, const char *text)
{
	return text ? queue_keep(queue, text, strlen(text) + 1) : NULL;
}

void queue_name(struct queue *queue, uint64_t time_ns, enum name_space space, uint64_t id,
		const char *text)
{
	struct event *event = queue_push(queue, EVENT_NAME, time_ns);

	event->naming.space = space;
	event->naming.id = id;
	event->naming.text = queue_keep_text(queue, text);
}

void queue_thread(struct queue *queue, uint64_t time_ns, const struct task_info *info)
{
	struct event *event = queue_push(queue, EVENT_THREAD, time_ns);
	struct task_info *copy = queue_keep(queue, info, sizeof(*info));

	copy->affinity = queue_keep_text(queue, info->affinity);
	event->thread = copy;
}

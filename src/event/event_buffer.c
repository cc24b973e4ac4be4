/* SPDX-License-Identifier: MIT */
#include "event/event_buffer.h"

#define ARENA_BYTES 32768

void event_buffer_clear(struct event_buffer *buffer)
{
	g_clear_pointer(&buffer->owned, g_ptr_array_unref);
	g_free(buffer->arena);
	g_free(buffer->events);
	*buffer = (struct event_buffer){ 0 };
}

void event_buffer_reset(struct event_buffer *buffer)
{
	if (buffer->owned && buffer->owned->len)
		g_ptr_array_set_size(buffer->owned, 0);
	buffer->owned_bytes = 0;
	buffer->arena_free = buffer->arena ? ARENA_BYTES : 0;
	buffer->end = buffer->events;
}

void event_buffer_reserve(struct event_buffer *buffer, uint32_t count)
{
	size_t used = event_buffer_count(buffer), capacity = buffer->limit - buffer->events;

	if (used + count <= capacity)
		return;
	capacity = MAX(used + count, capacity + capacity / 2);
	buffer->events = g_renew(struct event, buffer->events, capacity);
	buffer->end = buffer->events + used;
	buffer->limit = buffer->events + capacity;
}

void *event_buffer_alloc_slow(struct event_buffer *buffer, size_t size)
{
	if (buffer->arena || size > ARENA_BYTES)
		return event_buffer_own(buffer, g_malloc(size), size);
	buffer->arena = g_malloc(ARENA_BYTES);
	buffer->arena_free = ARENA_BYTES - size;
	return buffer->arena + buffer->arena_free;
}

const char *event_buffer_copy_text(struct event_buffer *buffer, const char *text)
{
	return text ? event_buffer_copy(buffer, text, strlen(text)) : NULL;
}

void *event_buffer_own(struct event_buffer *buffer, void *block, size_t size)
{
	if (!buffer->owned)
		buffer->owned = g_ptr_array_new_with_free_func(g_free);
	if (block)
		g_ptr_array_add(buffer->owned, block);
	buffer->owned_bytes += size;
	return block;
}

struct event *event_buffer_add_name(struct event_buffer *buffer, uint64_t time_ns,
				    enum name_space space, uint64_t id, const char *text,
				    size_t length)
{
	struct event *event =
		event_buffer_add(buffer, EVENT_NAME, time_ns, EVENT_NO_CPU, EVENT_UNCOUNTED);

	event->naming.space = space;
	event->naming.id = id;
	event->naming.text = event_buffer_copy(buffer, text, length);
	return event;
}

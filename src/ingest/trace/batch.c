/* SPDX-License-Identifier: MIT */
#include "ingest/trace/batch.h"

#include <stdalign.h>

#include "ctf/layout.h"

#define SPACE_SIZE 32768

struct batch *batch_new(void)
{
	struct batch *batch = g_new0(struct batch, 1);

	batch->space = g_malloc(SPACE_SIZE);
	batch->owned = g_ptr_array_new_with_free_func(g_free);
	batch->cpu = EVENT_NO_CPU;
	return batch;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	g_ptr_array_unref(batch->owned);
	g_free(batch->space);
	g_free(batch->events);
	g_free(batch);
}

void batch_reset(struct batch *batch)
{
	g_ptr_array_set_size(batch->owned, 0);
	batch->owned_bytes = batch->space_used = 0;
	batch->count = 0;
}

void batch_grow(struct batch *batch)
{
	batch->capacity += MAX(batch->capacity / 2, BATCH_FULL + 16);
	batch->events = g_renew(struct event, batch->events, batch->capacity);
}

void batch_own(struct batch *batch, void *block, size_t size)
{
	batch->owned_bytes += size;
	if (block)
		g_ptr_array_add(batch->owned, block);
}

void *batch_keep(struct batch *batch, const void *data, size_t size)
{
	size_t taken = (size + CTF_SLACK + alignof(uint64_t) - 1) & -alignof(uint64_t);
	char *copy = batch->space + batch->space_used;

	if (G_LIKELY(taken <= SPACE_SIZE - batch->space_used))
		batch->space_used += taken;
	else
		batch_own(batch, copy = g_malloc(taken), taken);
	if (size)
		memcpy(copy, data, size);
	memset(copy + size, 0, CTF_SLACK);
	return copy;
}

void batch_add_name(struct batch *batch, enum name_space space, uint64_t id, const char *text,
		    size_t length)
{
	struct event *event = batch_add(batch, EVENT_NAME);

	event->cpu = EVENT_NO_CPU;
	event->naming.space = space;
	event->naming.id = id;
	event->naming.text = batch_keep(batch, text, length);
}

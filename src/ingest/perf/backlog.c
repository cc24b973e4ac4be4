/* SPDX-License-Identifier: MIT */
#include "ingest/perf/backlog.h"

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct backlog *backlog = (struct backlog *)stream;
	struct backlog_block *block = backlog->first;

	for (; block->handed_count == block->count && block->next; block = backlog->first) {
		backlog->first = block->next;
		backlog->block_count--;
		g_ptr_array_set_size(block->owned, 0);
		block->next = backlog->spare;
		backlog->spare = block;
	}

	uint32_t count = block->count - block->handed_count;

	*events = block->events + block->handed_count;
	block->handed_count = block->count;
	return count;
}

void backlog_grow(struct backlog *backlog)
{
	struct backlog_block *block = backlog->spare;

	if (block) {
		backlog->spare = block->next;
	} else {
		block = g_new(struct backlog_block, 1);
		block->owned = g_ptr_array_new_with_free_func(g_free);
	}
	block->next = NULL;
	block->count = block->handed_count = block->used_bytes = 0;
	*(backlog->last ? &backlog->last->next : &backlog->first) = block;
	backlog->last = block;
	backlog->block_count++;
}

void backlog_init(struct backlog *backlog, struct merge *merge, uint32_t rank)
{
	*backlog = (struct backlog){ .stream = { .refill = refill, .rank = rank }, .merge = merge };
	backlog_grow(backlog);
	merge_add(merge, &backlog->stream);
}

static void free_blocks(struct backlog_block *block)
{
	while (block) {
		struct backlog_block *next = block->next;

		g_ptr_array_unref(block->owned);
		g_free(block);
		block = next;
	}
}

void backlog_clear(struct backlog *backlog)
{
	merge_remove(backlog->merge, &backlog->stream);
	free_blocks(backlog->first);
	free_blocks(backlog->spare);
}

const char *backlog_own(struct backlog *backlog, char *text)
{
	g_ptr_array_add(backlog->last->owned, text);
	return text;
}

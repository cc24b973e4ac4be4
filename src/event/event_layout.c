/* SPDX-License-Identifier: MIT */
#include "event/event_layout.h"

#include <string.h>

#include "event/event_layout_table.h"

G_STATIC_ASSERT(EVENT_TYPE_COUNT == 41); /* a new type of event needs a layout */

static const uint8_t usual_layouts[EVENT_TYPE_COUNT] = {
	[EVENT_OTHER] = LAYOUT_OTHER,
	[EVENT_CAPTURE] = LAYOUT_CAPTURE,
	[EVENT_BEGIN] = LAYOUT_BEGIN,
	[EVENT_END] = LAYOUT_END,
	[EVENT_LOSS_BEGIN] = LAYOUT_LOSS_BEGIN,
	[EVENT_LOSS_END] = LAYOUT_LOSS_END,
	[EVENT_DROPPED] = LAYOUT_DROPPED,
	[EVENT_CPU] = LAYOUT_CPU,
	[EVENT_STEAL] = LAYOUT_STEAL,
	[EVENT_OVERHEAD] = LAYOUT_OVERHEAD,
	[EVENT_CURRENT] = LAYOUT_CURRENT,
	[EVENT_THREAD] = LAYOUT_THREAD,
	[EVENT_FORK] = LAYOUT_FORK,
	[EVENT_EXEC] = LAYOUT_EXEC,
	[EVENT_EXIT] = LAYOUT_EXIT,
	[EVENT_RENAME] = LAYOUT_RENAME,
	[EVENT_CGROUP] = LAYOUT_CGROUP,
	[EVENT_SWITCH] = LAYOUT_SWITCH,
	[EVENT_WAKE] = LAYOUT_WAKE,
	[EVENT_MIGRATE] = LAYOUT_MIGRATE,
	[EVENT_THROTTLE] = LAYOUT_THROTTLE,
	[EVENT_RECLAIM_BEGIN] = LAYOUT_RECLAIM_BEGIN,
	[EVENT_RECLAIM_END] = LAYOUT_RECLAIM_END,
	[EVENT_STACK] = LAYOUT_STACK,
	[EVENT_PERF] = LAYOUT_PERF,
	[EVENT_FILE] = LAYOUT_FILE,
	[EVENT_FD] = LAYOUT_FD,
	[EVENT_BLOCK_QUEUE] = LAYOUT_BLOCK_QUEUE,
	[EVENT_BLOCK_ISSUE] = LAYOUT_BLOCK_ISSUE,
	[EVENT_BLOCK_REQUEUE] = LAYOUT_BLOCK_REQUEUE,
	[EVENT_BLOCK_MERGE] = LAYOUT_BLOCK_MERGE,
	[EVENT_BLOCK_COMPLETE] = LAYOUT_BLOCK_COMPLETE,
	[EVENT_APP] = LAYOUT_APP,
	[EVENT_TRACEPOINT] = LAYOUT_TRACEPOINT,
	[EVENT_COUNTER] = LAYOUT_COUNTER,
};

enum layout_id layout_of(const struct event *event)
{
	switch (event->type) {
	case EVENT_SYSCALL_ENTER:
		return event->call.has_args || event->call.in_file || event->call.out_file
			       ? LAYOUT_CALL
			       : LAYOUT_BARE_CALL;
	case EVENT_SYSCALL_EXIT:
		return event->result.message_bytes == -1 ? LAYOUT_RESULT : LAYOUT_MESSAGES_RESULT;
	case EVENT_IRQ_ENTER:
	case EVENT_IRQ_EXIT:
		return LAYOUT_HARD_ENTER + 2 * MIN(event->irq.kind, IRQ_VECTOR) +
		       (event->type == EVENT_IRQ_EXIT);
	case EVENT_LISTING:
		return event->value ? LAYOUT_LISTING_END : LAYOUT_LISTING_START;
	case EVENT_NAME:
		if (event->naming.space == NAME_IRQ && event->naming.id >> 32 == IRQ_HARD)
			return LAYOUT_IRQ_NAME;
		return event->naming.space == NAME_DISK ? LAYOUT_DISK_NAME : LAYOUT_NAME;
	default:
		return usual_layouts[event->type];
	}
}

const char *layout_name(enum layout_id id)
{
	return layouts[id].name;
}

void layout_declare(enum layout_id id, const char *const *args, GString *out)
{
	for (const struct item *item = layouts[id].items; item->kind; item++) {
		const char *sign = item->is_signed ? "int" : "uint";

		if (item->kind == ITEM_CHARS || item->kind == ITEM_COMM)
			g_string_append_printf(out, "\t\tchar_t _%s[%d];\n", item->name, COMM_SIZE);
		else if (item->kind == ITEM_TEXT)
			g_string_append_printf(out, "\t\tstring _%s;\n", item->name);
		else if (item->kind == ITEM_STACK)
			g_string_append(out, "\t\tuint32_t _depth;\n\t\thex64_t _stack[_depth];\n");
		else if (item->kind != ITEM_FIXED)
			g_string_append_printf(
				out, "\t\t%s%d_t _%s;\n", item->kind == ITEM_HEX ? "hex" : sign,
				item->size * 8,
				item->kind == ITEM_ARG ? args[item->number] : item->name);
	}
}

/* What follows a name's NUL is whatever was in memory, and is not for a file. */
static uint8_t *pack_comm(uint8_t *at, const char *comm)
{
	memset(at, 0, COMM_SIZE);
	if (comm)
		memcpy(at, comm, strnlen(comm, COMM_SIZE));
	return at + COMM_SIZE;
}

static uint8_t *pack_text(uint8_t *at, const char *text)
{
	if (text)
		at = mempcpy(at, text, strnlen(text, TEXT_LIMIT));
	*at = 0;
	return at + 1;
}

static uint8_t *pack_stack(uint8_t *at, const struct event *event)
{
	uint32_t depth = MIN(event->stack.depth, STACK_LIMIT);

	at = mempcpy(at, &depth, sizeof(depth));
	return depth ? mempcpy(at, event->stack.addresses, depth * sizeof(uint64_t)) : at;
}

UNROLLED uint8_t *pack_item(const struct item *item, const struct event *event,
			    const struct gloss *gloss, uint8_t *at, uint8_t *marks)
{
	const void *home = item->home == HOME_GLOSS ? (const void *)gloss : (const void *)event;
	const char *member, *text;

	if (item->home == HOME_DETAIL)
		home = event->type == EVENT_COUNTER ? (const void *)event->counter : event->thread;
	member = (const char *)home + item->offset;
	switch (item->kind) {
	case ITEM_FIXED:
		return at;
	case ITEM_CHARS:
		return pack_comm(at, member);
	case ITEM_COMM:
	case ITEM_TEXT:
		memcpy(&text, member, sizeof(text));
		if (!text && item->home != HOME_GLOSS)
			*marks |= MARK_NULL << item->number;
		if (item->kind == ITEM_TEXT)
			return pack_text(at, text);
		return pack_comm(at, text ? text : gloss->comms[item->number]);
	case ITEM_STACK:
		return pack_stack(at, event);
	default:
		return mempcpy(at, member, item->size);
	}
}

UNROLLED uint8_t *pack(const struct layout *layout, const struct event *event,
		       const struct gloss *gloss, uint8_t *at, uint8_t *marks, int items)
{
#pragma GCC unroll 16
	for (int i = 0; i < items; i++)
		if (layout->items[i].kind)
			at = pack_item(&layout->items[i], event, gloss, at, marks);
	return at;
}

uint8_t *layout_pack(enum layout_id id, const struct event *event, const struct gloss *gloss,
		     uint8_t *at, uint8_t *marks)
{
	if (id == LAYOUT_CALL)
		return pack(&layouts[LAYOUT_CALL], event, gloss, at, marks, 16);
	if (id == LAYOUT_RESULT)
		return pack(&layouts[LAYOUT_RESULT], event, gloss, at, marks, 16);
	if (id == LAYOUT_SWITCH)
		return pack(&layouts[LAYOUT_SWITCH], event, gloss, at, marks, 16);
	for (const struct item *item = layouts[id].items; item->kind; item++)
		at = pack_item(item, event, gloss, at, marks);
	return at;
}

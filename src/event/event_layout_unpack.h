/* SPDX-License-Identifier: MIT */
/* Reads an event by its layout. This is part of reel.c's inner loop, and for it alone. */
#pragma once

#include <string.h>

#include "event/event_layout_table.h"

struct input {
	const uint8_t *at;
	const uint8_t *end;
	uint16_t syscall;
	uint8_t marks;
	bool bad;
	bool *pointed_into;
};

UNROLLED bool in_range(const struct item *item, const uint8_t *at)
{
	uint16_t half;
	uint32_t word;

	if (item->kind == ITEM_CPU || item->kind == ITEM_SYSCALL) {
		memcpy(&half, at, sizeof(half));
		return item->kind == ITEM_CPU ? half < CPU_LIMIT || half == EVENT_NO_CPU
					      : half < SYSCALL_ID_LIMIT || half >= SYSCALL_NONE;
	}
	if (item->kind != ITEM_INT || !item->number)
		return true;
	if (item->size == 1)
		return *at < item->number;
	memcpy(&word, at, sizeof(word));
	return word < (uint32_t)item->number;
}

static inline void skip_text(struct input *in)
{
	const uint8_t *nul = in->at < in->end ? memchr(in->at, 0, in->end - in->at) : NULL;

	in->bad |= !nul;
	in->at = nul ? nul + 1 : in->end;
}

static inline void unpack_stack(struct input *in, struct event *event, union detail *detail)
{
	uint32_t depth;

	memcpy(&depth, in->at, sizeof(depth));
	in->at += sizeof(depth);
	if (depth > STACK_LIMIT || in->end - in->at < (ptrdiff_t)(depth * sizeof(uint64_t))) {
		in->bad = true;
		return;
	}
	event->stack.depth = depth;
	event->stack.addresses = memcpy(detail->stack, in->at, depth * sizeof(uint64_t));
	in->at += depth * sizeof(uint64_t);
}

UNROLLED void unpack_item(const struct item *item, struct input *in, struct event *event,
			  union detail *detail)
{
	char *member = (item->home == HOME_DETAIL ? (char *)detail : (char *)event) + item->offset;
	bool wanted = item->home != HOME_GLOSS;
	int64_t fixed = item->number;
	const uint8_t *text;
	bool told;

	switch (item->kind) {
	case ITEM_FIXED:
		if (item->size == 1)
			*member = (char)fixed;
		else
			memcpy(member, &fixed, sizeof(fixed));
		break;
	case ITEM_COMM:
	case ITEM_TEXT:
		told = !(in->marks & MARK_NULL << item->number);
		text = told ? in->at : NULL;
		if (wanted)
			memcpy(member, &text, sizeof(text));
		if (wanted && told)
			*in->pointed_into = true;
		if (item->kind == ITEM_TEXT)
			skip_text(in);
		else
			in->at += COMM_SIZE;
		break;
	case ITEM_STACK:
		unpack_stack(in, event, detail);
		break;
	default:
		in->bad |= !in_range(item, in->at);
		if (wanted)
			memcpy(member, in->at, item->size);
		in->at += item->size;
	}
}

UNROLLED const uint8_t *unpack(const struct layout *layout, struct input in, struct event *event)
{
	union detail unused; /* no busy layout has one */

	event->type = layout->type;
	if (layout->type == EVENT_SYSCALL_ENTER)
		event->call = (struct call){ .id = in.syscall };
	else if (layout->type == EVENT_SYSCALL_EXIT)
		event->result.id = in.syscall;
	else if (layout->type != EVENT_SWITCH)
		event->value = 0;
#pragma GCC unroll 16
	for (int i = 0; i < 16; i++)
		if (layout->items[i].kind)
			unpack_item(&layout->items[i], &in, event, &unused);
	return in.bad || in.at > in.end ? NULL : in.at;
}

static inline bool is_valid_name(const struct event *event)
{
	switch (event->naming.space) {
	case NAME_SYSCALL:
		return event->naming.id < SYSCALL_ID_LIMIT;
	case NAME_PERF:
		return event->naming.id < PERF_COUNTER_LIMIT;
	case NAME_EVENT:
		return event->naming.id < EVENT_ID_LIMIT;
	default:
		return true;
	}
}

/* Room for the one member that this type of event points to, if any. */
static inline union detail *new_detail(enum event_type type, GPtrArray *kept)
{
	static const size_t sizes[EVENT_TYPE_COUNT] = {
		[EVENT_CURRENT] = sizeof(struct task_info),
		[EVENT_THREAD] = sizeof(struct task_info),
		[EVENT_FORK] = sizeof(struct task_info),
		[EVENT_COUNTER] = sizeof(struct counter_sample),
		[EVENT_STACK] = STACK_LIMIT * sizeof(uint64_t),
	};
	void *detail = g_malloc0(sizes[type]);

	if (sizes[type])
		g_ptr_array_add(kept, detail);
	return detail;
}

static __attribute__((noinline)) const uint8_t *
unpack_any(const struct layout *layout, struct input in, struct event *event, GPtrArray *kept)
{
	union detail *detail = new_detail(layout->type, kept);

	*event = (struct event){ .type = layout->type, .cpu = event->cpu };
	if (layout->type == EVENT_SYSCALL_EXIT)
		event->result.id = in.syscall;
	for (const struct item *item = layout->items; item->kind; item++)
		unpack_item(item, &in, event, detail);
	switch (event->type) {
	case EVENT_CURRENT:
	case EVENT_THREAD:
	case EVENT_FORK:
		detail->thread.comm[COMM_SIZE - 1] = 0;
		event->thread = &detail->thread;
		break;
	case EVENT_COUNTER:
		in.bad |= !detail->counter.provider || !detail->counter.name;
		event->counter = &detail->counter;
		break;
	case EVENT_NAME:
		in.bad |= !event->naming.text || !is_valid_name(event);
		break;
	case EVENT_FILE:
		in.bad |= !event->file.handle;
		break;
	default:
		break;
	}
	return in.bad || in.at > in.end ? NULL : in.at;
}

/*
 * Fills in an event's type and members. They may point into memory that is added to `kept`, and
 * into the input, which sets `pointed_into`. Returns the end of what it read, or NULL if that is
 * past `end` or a value is out of range.
 */
UNROLLED const uint8_t *layout_unpack(enum layout_id id, uint16_t syscall, const uint8_t *at,
				      const uint8_t *end, uint8_t marks, struct event *event,
				      GPtrArray *kept, bool *pointed_into)
{
	struct input in = { at, end, syscall, marks, false, pointed_into };

#define BUSY(id) \
	case id: \
		return unpack(&layouts[id], in, event)
	switch (id) {
		BUSY(LAYOUT_CALL);
		BUSY(LAYOUT_BARE_CALL);
		BUSY(LAYOUT_RESULT);
		BUSY(LAYOUT_SWITCH);
		BUSY(LAYOUT_WAKE);
		BUSY(LAYOUT_SOFT_ENTER);
		BUSY(LAYOUT_SOFT_EXIT);
		BUSY(LAYOUT_VECTOR_ENTER);
		BUSY(LAYOUT_VECTOR_EXIT);
	default:
		if (id >= G_N_ELEMENTS(layouts))
			return NULL;
		return unpack_any(&layouts[id], in, event, kept);
	}
#undef BUSY
}

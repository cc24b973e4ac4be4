/* SPDX-License-Identifier: MIT */
/*
 * The part of a statedump that is about stacks: what each id of a frame or a call stack means, and
 * where each thread was last seen asleep. It owns copies of those events, and is used on the thread
 * that uses its statedump.
 *
 * The definitions can take megabytes, of which one segment uses few. A segment therefore does not
 * start with them, but has each before its first use there.
 */
#pragma once

#include <glib.h>

#include "base/intmap.h"
#include "event/event.h"

/* All zeroes is empty. */
struct statedump_stacks {
	struct intmap frames; /* by id */
	struct intmap callstacks;
	struct intmap sleeps; /* by local tid: its newest EVENT_ASLEEP_STACK */
};

/* Which ids a segment has defined so far. All zeroes is none. */
struct defined_ids {
	bool frames[FRAME_ID_LIMIT];
	bool callstacks[CALLSTACK_ID_LIMIT];
};

void statedump_stacks_clear(struct statedump_stacks *stacks);
/* Takes EVENT_FRAME, EVENT_CALLSTACK, EVENT_STACKS_RESET and EVENT_ASLEEP_STACK. */
void statedump_stacks_apply(struct statedump_stacks *stacks, const struct event *event);
void statedump_stacks_copy_definitions(struct statedump_stacks *to,
				       const struct statedump_stacks *from);

/* The id of the thread's stack, if it was seen asleep at `since_ns` or later. Otherwise 0. */
uint32_t statedump_stacks_sleep(const struct statedump_stacks *stacks, int32_t local_tid,
				uint64_t since_ns);
void statedump_stacks_forget_thread(struct statedump_stacks *stacks, int32_t local_tid);

static inline bool event_uses_stack_ids(const struct event *event)
{
	return event->type >= EVENT_FRAME && event->type <= EVENT_WAKER_STACK;
}

/* For such an event that is about to be written: emits the definitions that `defined` lacks. */
void statedump_stacks_define(const struct statedump_stacks *stacks, const struct event *event,
			     struct defined_ids *defined, event_sink *sink, void *context);

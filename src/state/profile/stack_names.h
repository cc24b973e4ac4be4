/* SPDX-License-Identifier: MIT */
/*
 * What the ids of frames and call stacks in events stand for. All zeroes is a table with no ids.
 * The profile tracker owns it, on the capture thread.
 */
#pragma once

#include "base/intmap.h"
#include "event/event.h"
#include "state/public/callstack.h"

struct stack_names {
	struct intmap frames;
	struct intmap stacks;
	size_t new_bytes; /* of the definitions since the owner last reset this */
};

void stack_names_define_frame(struct stack_names *names, const struct frame_event *frame);
void stack_names_define_stack(struct stack_names *names, const struct callstack_event *stack);
void stack_names_clear(struct stack_names *names);

/* NULL if the id is not defined. */
static inline struct callstack *stack_names_find(const struct stack_names *names, uint32_t id)
{
	return intmap_get(&names->stacks, id);
}

/* For the EVENT_STACK of older recordings, which has no names. The caller unrefs the result. */
struct callstack *callstack_of_kernel_addresses(const uint64_t *addresses, uint32_t depth);

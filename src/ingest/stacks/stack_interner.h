/* SPDX-License-Identifier: MIT */
/*
 * Gives named frames and call stacks the ids that events refer to, and defines each id by an event
 * before its first use. When the ids or the memory for names run out, it starts over with an
 * EVENT_STACKS_RESET. The stack namer owns it, on its worker.
 */
#pragma once

#include "event/event_buffer.h"
#include "symbols/unwinder.h"

/* The text and frame lists that the ids in use may stand for. Each consumer keeps a copy. */
#define INTERNED_BYTES_LIMIT (8 << 20)

struct stack_interner;

struct stack_interner *stack_interner_new(void);
void stack_interner_free(struct stack_interner *interner);

/* The stack's id, or 0 if it has no frames. Appends the events that must precede its use. */
uint32_t stack_interner_add(struct stack_interner *interner, const struct named_stack *stack,
			    struct event_buffer *events, uint64_t time_ns);

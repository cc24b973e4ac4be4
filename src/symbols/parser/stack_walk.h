/* SPDX-License-Identifier: MIT */
/*
 * Unwinds and names the stack of a request. Each frame is stepped out of by the best means that its
 * code has. The walk ends, cut short, at the first address that is in no executable mapping.
 */
#pragma once

#include "symbols/parser/parser_cache.h"

/* More than an answer holds, since most of an interpreter's frames are dropped afterwards. */
#define WALK_FRAME_LIMIT 768

struct walked_frame {
	struct source_frame source; /* its strings last until the next request */
	uint64_t offset;
	uint32_t mapping;
	enum code_kind kind;
	bool inlined;
};

struct walked_stack {
	uint32_t flags; /* enum answer_flag */
	struct python_process python; /* with ANSWER_RUNS_PYTHON */
	size_t count;
	struct walked_frame frames[WALK_FRAME_LIMIT];
};

/* Adds the request's native and JIT frames to an empty stack. */
void stack_walk(struct parser_cache *cache, struct walked_stack *stack);

/* These two mark the stack as cut short if it is full. */
void walked_stack_add(struct walked_stack *stack, struct walked_frame frame);
void walked_stack_add_site(struct walked_stack *stack, const struct code_site *site,
			   uint32_t mapping);

/* SPDX-License-Identifier: MIT */
/*
 * Puts Python's frames into a native stack, in place of the interpreter's own. Extension modules
 * and libc keep their frames, and so does whatever started the interpreter.
 */
#pragma once

#include "symbols/parser/stack_walk.h"

/* Leaves the frames as they are if the process runs no Python, or this thread's are unknown. */
void python_merge(struct parser_cache *cache, struct walked_stack *stack);

/* SPDX-License-Identifier: MIT */
/*
 * Steps out of x86-64 code that has no unwind table, such as musl, by searching the stack for the
 * return address of the call into it. The frames of that code in between are skipped.
 */
#pragma once

#include "symbols/parser/parser_cache.h"

/* Moves the cursor only if it has found that caller. */
bool caller_search(struct parser_cache *cache, struct frame_cursor *cursor);

/* SPDX-License-Identifier: MIT */
/* What a table needs to nest the frames of a stack in its rows. Main thread only. */
#pragma once

#include "state/public/callstack.h"
#include "views/builder.h"

extern const struct column frame_columns[];

/* Adds a row for each frame, innermost first. A NULL stack has none. */
void frames_expand(struct rows *rows, uint64_t parent_id, const struct callstack *stack);

/* SPDX-License-Identifier: MIT */
/* What one address is in the source: a function, and those that it was inlined into. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define INLINE_DEPTH_LIMIT 32

/* The strings belong to whatever made the frame, and are NULL if unknown. */
struct source_frame {
	const char *function;
	const char *file;
	uint32_t line;
};

/* Innermost first, so all but the last are inlined. */
struct source_frames {
	size_t count;
	struct source_frame frames[INLINE_DEPTH_LIMIT];
};

/* SPDX-License-Identifier: MIT */
#include "views/profile/frame_columns.h"

#include "base/hash.h"

#define FRAME(getter, member) READ(getter, struct callframe, member)

static GETTER(get_line)
{
	const struct callframe *frame = row->data;

	return frame->line ? value_unsigned(frame->line) : value_unknown();
}

const struct column frame_columns[] = {
	COLUMN("function", "FUNCTION", UNIT_TEXT, "Its name, or binary+0xoffset if it has none",
	       FRAME(get_text, function), .width = 24, .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("binary", "BINARY", UNIT_PATH, "The program or library that it is in",
	       FRAME(get_text, binary), .drop = 2),
	COLUMN("kernel", "KERNEL", UNIT_FLAG, "Whether it is the kernel's", FRAME(get_flag, kernel),
	       .drop = 4),
	COLUMN("file", "FILE", UNIT_PATH, "Its source file", FRAME(get_text, file), .drop = 3),
	COLUMN("line", "LINE", UNIT_ID, "The line in that file", .get = get_line, .drop = 3),
	COLUMN("inlined", "INLINED", UNIT_FLAG, "Whether it was compiled into the next frame",
	       FRAME(get_flag, inlined), .drop = 5),
	{ 0 },
};

void frames_expand(struct rows *rows, uint64_t parent_id, const struct callstack *stack)
{
	for (uint32_t i = 0; stack && i < stack->depth; i++)
		rows_add(rows, hash_mix(parent_id, i), stack->frames[i]);
}

/* SPDX-License-Identifier: MIT */
/* The input is a .gopclntab, and the trees of inlined calls too. */
#include <glib.h>
#include <string.h>

#include "symbols/parser/go_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_string(struct byte_range input, const char *text)
{
	if (text)
		g_assert(strlen(text) <
			 byte_range_skip(input, (const uint8_t *)text - input.data).size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct byte_range input = { data, size };
	struct source_frames found;
	struct go_table table;
	struct go_frame frame;

	if (!go_table_parse(&table, input))
		return 0;
	table.function_data = input;
	for (uint64_t offset = 0; offset < 64; offset += 7) {
		if (!go_table_describe(&table, table.text_start + offset, &found, &frame))
			continue;
		g_assert(found.count && found.count <= INLINE_DEPTH_LIMIT);
		for (size_t i = 0; i < found.count; i++) {
			check_string(input, found.frames[i].function);
			check_string(input, found.frames[i].file);
		}
	}
	return 0;
}

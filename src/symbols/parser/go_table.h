/* SPDX-License-Identifier: MIT */
/*
 * Go's table of functions, .gopclntab, which its runtime needs and stripping therefore leaves. It
 * gives names, lines, inlined calls and the size of the frame at every address, for 64-bit programs
 * of Go 1.18 and later. The table points into its binary's image, and owns nothing.
 */
#pragma once

#include "symbols/parser/elf_image.h"
#include "symbols/parser/source_frame.h"

/* All zeroes is a table without functions. */
struct go_table {
	bool since_1_20;
	uint8_t instruction_size;
	uint64_t function_count;
	uint64_t text_start;
	struct byte_range names;
	struct byte_range unit_files;
	struct byte_range file_names;
	struct byte_range pc_values;
	struct byte_range functions;
	struct byte_range function_data; /* "go:func.*", which holds the trees of inlined calls */
};

enum go_caller {
	GO_CALLER_UNKNOWN, /* the function switches stacks */
	GO_CALLER_NONE,
	GO_CALLER_ABOVE_FRAME,
};

struct go_frame {
	enum go_caller caller;
	uint32_t size; /* how far the function has lowered the stack pointer */
};

/* Leaves the table empty unless the image is a Go program's. */
void go_table_find(struct go_table *table, const struct elf_image *image);
/* Reads the header of .gopclntab. `function_data` stays empty. */
bool go_table_parse(struct go_table *table, struct byte_range bytes);

/* False if the address is not in Go code. */
bool go_table_describe(const struct go_table *table, uint64_t address, struct source_frames *found,
		       struct go_frame *frame);

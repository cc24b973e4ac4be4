/* SPDX-License-Identifier: MIT */
/* Decodes the line table of a code object. CPython 3.9, 3.10 and 3.11 each brought a new format. */
#pragma once

#include "symbols/parser/elf_image.h"

/* The line of the instruction at `offset` bytes into the bytecode, or 0 if it has none. */
uint32_t python_line_at(unsigned int minor, struct byte_range table, uint32_t first_line,
			int64_t offset);

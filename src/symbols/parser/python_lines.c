/* SPDX-License-Identifier: MIT */
#include "symbols/parser/python_lines.h"

/* co_lnotab: pairs of steps, of the offset and of the line that starts there. */
static uint32_t line_in_3_9(struct byte_range table, uint32_t line, int64_t offset)
{
	for (size_t i = 0; i + 1 < table.size && (offset -= table.data[i]) >= 0; i += 2)
		line += (int8_t)table.data[i + 1];
	return line;
}

/* Pairs of a length of bytecode and a step to its line, where -128 is no line. */
static uint32_t line_in_3_10(struct byte_range table, uint32_t line, int64_t offset)
{
	for (size_t i = 0; i + 1 < table.size; i += 2) {
		bool has_line = table.data[i + 1] != 0x80;

		line += has_line ? (int8_t)table.data[i + 1] : 0;
		offset -= table.data[i];
		if (offset < 0)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits a byte, and the sign in the lowest bit of the result. */
static uint32_t read_line_step(struct byte_range rest)
{
	uint32_t number = 0;

	for (size_t i = 0; i < rest.size && i < 5; i++) {
		number |= (uint32_t)(rest.data[i] & 0x3f) << 6 * i;
		if (!(rest.data[i] & 0x40))
			break;
	}
	return number & 1 ? -(number >> 1) : number >> 1;
}

/* Only an entry's first byte has the top bit. Then come its form, and its instructions less one. */
static uint32_t line_in_3_11(struct byte_range table, uint32_t line, int64_t offset)
{
	enum {
		SAME_LINE = 10,
		NO_COLUMNS = 13,
		LONG = 14,
		NO_LOCATION = 15
	};

	for (size_t i = 0; i < table.size; i++) {
		unsigned int form = table.data[i] >> 3 & 15;

		if (!(table.data[i] & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG)
			line += read_line_step(byte_range_skip(table, i + 1));
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += form - SAME_LINE;
		offset -= 2 * ((table.data[i] & 7) + 1);
		if (offset < 0)
			return form == NO_LOCATION ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(unsigned int minor, struct byte_range table, uint32_t first_line,
			int64_t offset)
{
	if (offset < 0)
		return first_line;
	if (minor == 9)
		return line_in_3_9(table, first_line, offset);
	if (minor == 10)
		return line_in_3_10(table, first_line, offset);
	return line_in_3_11(table, first_line, offset);
}

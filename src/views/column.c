/* SPDX-License-Identifier: MIT */
#include "views/column.h"

#include <math.h>
#include <string.h>

int column_width(const struct column *column)
{
	/* Sums have room for the mark of a lower bound. */
	static const uint8_t widths[] = {
		[UNIT_TEXT] = 15, [UNIT_PATH] = 20,   [UNIT_ID] = 7,   [UNIT_FLAG] = 3,
		[UNIT_COUNT] = 6, [UNIT_NUMBER] = 12, [UNIT_NS] = 7,   [UNIT_MOMENT] = 12,
		[UNIT_BYTES] = 6, [UNIT_PERCENT] = 6, [UNIT_RATE] = 6, [UNIT_BYTE_RATE] = 6,
		[UNIT_TREE] = 20,
	};
	int width = column->width ? column->width : widths[column->unit];

	return MAX(width, (int)strlen(column->heading) + 1);
}

enum text_fit column_fit(const struct column *column)
{
	switch (column->unit) {
	case UNIT_TEXT:
	case UNIT_FLAG:
	case UNIT_TREE:
		return FIT_LEFT;
	case UNIT_PATH:
		return FIT_PATH;
	default:
		return FIT_RIGHT;
	}
}

double value_number(struct value value)
{
	switch (value.type) {
	case VALUE_UNSIGNED:
		return (double)value.as_unsigned;
	case VALUE_SIGNED:
		return (double)value.as_signed;
	case VALUE_REAL:
		return value.as_real;
	default:
		return NAN;
	}
}

#define DESCENDING(a, b) (((a) < (b)) - ((a) > (b)))

int value_compare(struct value a, struct value b)
{
	if (a.type == VALUE_TEXT && b.type == VALUE_TEXT) {
		int order = g_ascii_strcasecmp(a.as_text, b.as_text);

		return order ? order : strcmp(a.as_text, b.as_text);
	}
	if (a.type == VALUE_TEXT || b.type == VALUE_TEXT)
		return a.type == VALUE_TEXT ? 1 : -1;
	if (a.type == VALUE_UNSIGNED && b.type == VALUE_UNSIGNED)
		return DESCENDING(a.as_unsigned, b.as_unsigned);
	if (a.type == VALUE_SIGNED && b.type == VALUE_SIGNED)
		return DESCENDING(a.as_signed, b.as_signed);
	return DESCENDING(value_number(a), value_number(b));
}

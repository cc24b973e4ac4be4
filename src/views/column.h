/* SPDX-License-Identifier: MIT */
/*
 * The definition of a table's column, and the typed values that its getter returns. The screen,
 * sorting, every report format, the help and the manual all work from this one definition. Columns
 * are constant data; getters run on the main thread.
 */
#pragma once

#include "base/text.h"
#include "state/public/snapshot.h"

struct row;
struct rows;
struct table;

enum column_unit {
	UNIT_TEXT,
	UNIT_PATH, /* text whose end matters most */
	UNIT_ID, /* every digit is shown: a pid, a CPU, a sector */
	UNIT_FLAG,
	UNIT_COUNT, /* 941, 4.1k */
	UNIT_NUMBER, /* an application's own, in full if there is room */
	UNIT_NS, /* 59.8ms */
	UNIT_MOMENT, /* nanoseconds on the source's clock; 14:02:10.412 */
	UNIT_BYTES, /* 1.5M, in powers of 1024 */
	UNIT_PERCENT,
	UNIT_RATE, /* a count a second */
	UNIT_BYTE_RATE,
	UNIT_TREE, /* an object or a list in JSON, and a short summary elsewhere */
};

enum value_type {
	VALUE_UNKNOWN,
	VALUE_UNSIGNED,
	VALUE_SIGNED,
	VALUE_REAL,
	VALUE_TEXT, /* raw bytes */
	VALUE_FIELDS, /* the members of an object */
	VALUE_ROWS, /* those of the column's nested table */
};

enum certainty {
	CERTAIN,
	AT_LEAST, /* a lower bound, as when events were lost */
	PARTIAL, /* some of it was not traced: a lower bound in text, null in JSON */
	FOLDED, /* the name of a row that sums exited threads; text adds "(folded)" */
};

/* Its pointers are valid as long as the rows that it came from. */
struct value {
	uint8_t type;
	uint8_t certainty;
	uint32_t field_count;
	union {
		uint64_t as_unsigned;
		int64_t as_signed;
		double as_real;
		const char *as_text;
		const struct field *as_fields;
		struct rows *as_rows;
	};
};

enum column_flag {
	COLUMN_GROWS = 1 << 0, /* can use more than its width */
	COLUMN_NAMES = 1 << 1, /* identifies the row, so the filter searches it */
	COLUMN_SUM = 1 << 2, /* a sum over kernel events, so a lower bound if some are missing */
	COLUMN_SIGNED = 1 << 3, /* a change, so text marks a rise with + */
	COLUMN_ENDS_IN_ID = 1 << 4, /* a text whose last word, if it is a number, is never cut */
};

struct column {
	const char *key;
	const char *heading;
	const char *help;
	uint8_t unit;
	uint8_t width; /* the minimum, or 0 for the unit's; see column_width() */
	uint8_t drop; /* on a narrow screen the highest goes first; 0 stays */
	uint8_t flags;
	uint32_t needs; /* the capabilities without which it is unknown */
	struct value (*get)(struct rows *rows, const struct row *row, size_t arg);
	size_t arg;
	const struct table *nested; /* instead of a getter */
};

/* The least width that holds its values, and its heading with a sort mark. */
int column_width(const struct column *column);
enum text_fit column_fit(const struct column *column);

/* NAN if it is unknown or no number. */
double value_number(struct value value);
/* Negative if `a` comes first: numbers descend, text ascends. Both must be known. */
int value_compare(struct value a, struct value b);

/* SPDX-License-Identifier: MIT */
/*
 * The decoded payload of an event, from any tracer: a tree of named values, stored as a flat array.
 * Fields own nothing: they point into the payload and its decoder. Any thread may decode.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

enum field_type {
	FIELD_SIGNED,
	FIELD_UNSIGNED,
	FIELD_REAL,
	FIELD_STRING,
	FIELD_STRUCT, /* its members follow, up to the matching FIELD_END */
	FIELD_ARRAY, /* likewise, without names */
	FIELD_END,
};

struct field {
	const char *name; /* as Babeltrace prints it; NULL in an array */
	uint8_t type;
	bool hex; /* an integer that reads best in base 16, such as an address */
	uint32_t length; /* of a string, which need not end in NUL */
	union {
		int64_t as_signed;
		uint64_t as_unsigned;
		double as_real;
		const char *as_string;
	};
	const char *enum_label; /* of an integer that has one */
};

/* Of two numbers of one type. */
static inline bool field_is_less(const struct field *a, const struct field *b)
{
	if (a->type == FIELD_SIGNED)
		return a->as_signed < b->as_signed;
	return a->type == FIELD_UNSIGNED ? a->as_unsigned < b->as_unsigned
					 : a->as_real < b->as_real;
}

/* A longer payload is cut off, with its open structs and arrays closed. */
#define FIELD_LIMIT 512

/*
 * Turns raw payloads of one kind into fields. Payloads travel raw because most are only counted.
 * A decoder lives as long as its source, and is reentrant: the recorder's thread runs it too.
 */
struct payload_decoder {
	/*
	 * Fills at most FIELD_LIMIT fields and returns their number. `data` may be a copy at any
	 * address; the fields may point into it and into the decoder.
	 */
	uint32_t (*decode)(const struct payload_decoder *decoder, const void *data, uint32_t size,
			   struct field *fields);
};

/* A payload on one line: count=3 msg="hello" at={x=1 y=2} */
void fields_append_text(GString *out, const struct field *fields, uint32_t count,
			enum charset charset);
/* A real number to seven figures, whatever the locale. */
void fields_append_real(GString *out, double number);

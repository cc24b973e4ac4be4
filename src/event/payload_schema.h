/* SPDX-License-Identifier: MIT */
/*
 * How a recording stores payloads. A payload is split into its values, which each event carries,
 * and its schema (the names and types of its fields), which is part of the event's class. The
 * functions keep no state, so any thread may call them.
 */
#pragma once

#include <glib.h>

#include "base/fields.h"

/* Appends to both strings. */
void payload_schema_split(const struct field *fields, uint32_t count, GString *schema,
			  GString *values);
/* Appends the members in TSDL, for a schema that payload_schema_split() made. */
void payload_schema_declare(const char *schema, size_t size, GString *out);
/* Appends text with '_' for each character that is not a letter, a digit or in `also`. */
void tsdl_append_word(GString *out, const char *text, const char *also);

/* Decodes stored values by a schema, which it borrows. Either may be damaged. */
struct payload_schema {
	struct payload_decoder decoder;
	const char *text; /* with a NUL after its `size` bytes */
	size_t size;
};

struct payload_schema payload_schema_of(const char *schema, size_t size);

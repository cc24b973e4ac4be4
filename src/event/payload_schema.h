/* SPDX-License-Identifier: MIT */
/*
 * Payloads in a recording. A payload is split into its values, which the event carries, and its
 * shape, the names and types of its fields, which makes the event's class.
 */
#pragma once

#include <glib.h>

#include "base/fields.h"

/* Appends to both strings. */
void shape_split(const struct field *fields, uint32_t count, GString *shape, GString *values);
/* Appends the members in TSDL, for a shape that shape_split() made. */
void shape_declare(const char *shape, size_t size, GString *out);
/* Appends text as TSDL takes it: in an identifier or, with `also` for more characters, a string. */
void shape_append_word(GString *out, const char *text, const char *also);

/* Puts values and their shape together again. It trusts neither. */
struct shape_decoder {
	struct payload_decoder decoder;
	const char *shape; /* with a NUL after its `size` bytes */
	size_t size;
};

struct shape_decoder shape_decoder_of(const char *shape, size_t size);

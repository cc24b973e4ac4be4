/* SPDX-License-Identifier: MIT */
/* The bytes of stored messages: variable-length numbers, and the tags before values. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A tag is a field's number, shifted left by WIRE_BITS, with one of these. A tag of 0 is the end.
 */
enum wire_type {
	WIRE_NUMBER = 1,
	WIRE_BYTES = 2,
	WIRE_MESSAGE = 3,
};

#define WIRE_BITS 2
#define WIRE_END 0

static inline void wire_put(GString *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		g_string_append_c(out, (char)(number | 0x80));
	g_string_append_c(out, (char)number);
}

static inline void wire_put_bytes(GString *out, const void *bytes, size_t size)
{
	wire_put(out, size);
	g_string_append_len(out, bytes, (gssize)size);
}

/* Bytes that are yet to be read. It does not own them. */
struct wire_input {
	const uint8_t *next;
	const uint8_t *end;
};

static inline size_t wire_left(const struct wire_input *input)
{
	return input->end - input->next;
}

static inline bool wire_take(struct wire_input *input, uint64_t *number)
{
	*number = 0;
	for (int shift = 0; shift < 64 && wire_left(input); shift += 7) {
		uint8_t byte = *input->next++;

		*number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

static inline bool wire_take_bytes(struct wire_input *input, struct wire_input *bytes)
{
	uint64_t size;

	if (!wire_take(input, &size) || size > wire_left(input))
		return false;
	*bytes = (struct wire_input){ input->next, input->next + size };
	input->next += size;
	return true;
}

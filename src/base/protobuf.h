/* SPDX-License-Identifier: MIT */
/* Appends fields to a message in the wire format of Protocol Buffers. It keeps no state. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

enum protobuf_wire_type {
	PROTOBUF_VARINT = 0,
	PROTOBUF_BYTES = 2,
};

static inline void protobuf_put_varint(GString *message, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		g_string_append_c(message, (char)(number | 0x80));
	g_string_append_c(message, (char)number);
}

static inline void protobuf_put_number(GString *message, uint32_t field, uint64_t number)
{
	protobuf_put_varint(message, field << 3 | PROTOBUF_VARINT);
	protobuf_put_varint(message, number);
}

static inline void protobuf_put_bytes(GString *message, uint32_t field, const char *bytes,
				      size_t size)
{
	protobuf_put_varint(message, field << 3 | PROTOBUF_BYTES);
	protobuf_put_varint(message, size);
	g_string_append_len(message, bytes, (gssize)size);
}

static inline void protobuf_put_string(GString *message, uint32_t field, const char *text)
{
	protobuf_put_bytes(message, field, text, strlen(text));
}

static inline void protobuf_put_message(GString *message, uint32_t field, const GString *inner)
{
	protobuf_put_bytes(message, field, inner->str, inner->len);
}

/* Begins a nested message in place. Pass the result to protobuf_end() after its last field. */
static inline size_t protobuf_begin(GString *message, uint32_t field)
{
	protobuf_put_varint(message, field << 3 | PROTOBUF_BYTES);
	return g_string_append_c(message, 0)->len;
}

/* Most messages are short enough for the one byte that protobuf_begin() kept for their size. */
static inline void protobuf_end(GString *message, size_t start)
{
	size_t size = message->len - start;

	for (; size >= 0x80; size >>= 7) {
		message->str[start - 1] = (char)(size | 0x80);
		g_string_insert_c(message, (gssize)start++, 0);
	}
	message->str[start - 1] = (char)size;
}

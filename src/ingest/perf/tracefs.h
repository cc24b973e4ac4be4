/* SPDX-License-Identifier: MIT */
/*
 * Lists the kernel's tracepoints and parses their formats, and reads fields of raw records. It
 * never writes to tracefs. Whoever opens a struct tracefs owns it, and uses it on one thread at a
 * time.
 */
#pragma once

#include <event-parse.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

struct tracefs;

/* Fails with ERROR_PRIVILEGE or ERROR_UNSUPPORTED. */
struct tracefs *tracefs_open(GError **error);
void tracefs_close(struct tracefs *tracefs);

/* Every "system:name". The caller frees the list. */
char **tracefs_list(struct tracefs *tracefs);
/* The format of "system:name", which lasts as long as `tracefs`, or NULL if there is none. */
struct tep_event *tracefs_format(struct tracefs *tracefs, const char *name);

/* Where a field is in a tracepoint's raw record. */
struct raw_field {
	uint16_t offset;
	uint16_t size;
	bool dynamic; /* __data_loc: the field holds the data's offset and length */
	bool relative; /* __rel_loc: that offset counts from the end of the field */
};

struct raw_field raw_field_of(const struct tep_format_field *field);

/* The caller has checked that the record includes the whole field. */
static inline uint64_t raw_field_unsigned(struct raw_field location, const uint8_t *raw)
{
	union {
		uint16_t u16;
		uint32_t u32;
		uint64_t u64;
	} value;

	switch (location.size) {
	case 1:
		return raw[location.offset];
	case 2:
		memcpy(&value, raw + location.offset, 2);
		return value.u16;
	case 4:
		memcpy(&value, raw + location.offset, 4);
		return value.u32;
	case 8:
		memcpy(&value, raw + location.offset, 8);
		return value.u64;
	default:
		return 0;
	}
}

static inline int64_t raw_field_signed(struct raw_field location, const uint8_t *raw)
{
	unsigned int spare_bits = (64 - 8 * location.size) & 63;

	return (int64_t)(raw_field_unsigned(location, raw) << spare_bits) >> spare_bits;
}

/* Where the data of an array or string is. It is empty if it would reach outside the record. */
static inline struct raw_field raw_field_data(struct raw_field location, const uint8_t *raw,
					      uint32_t raw_size)
{
	uint32_t offset = location.offset, size = location.size;

	if (location.dynamic) {
		uint32_t place = raw_field_unsigned(location, raw);

		offset = (place & 0xffff) +
			 (location.relative ? location.offset + location.size : 0);
		size = place >> 16;
	}
	if (offset + size > raw_size)
		return (struct raw_field){ 0 };
	return (struct raw_field){ .offset = offset, .size = size };
}

/* SPDX-License-Identifier: MIT */
/* The kernel's tracepoints and their formats. It only reads tracefs, and belongs to one thread. */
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
struct slot {
	uint16_t offset;
	uint16_t size;
	bool dynamic; /* the record holds the place and length of the data... */
	bool relative; /* ...counted from the end of this field */
};

struct slot slot_of(const struct tep_format_field *field);

/* The caller has checked that the record reaches to the slot's end. */
static inline uint64_t slot_unsigned(struct slot slot, const uint8_t *raw)
{
	union {
		uint16_t u16;
		uint32_t u32;
		uint64_t u64;
	} value;

	switch (slot.size) {
	case 1:
		return raw[slot.offset];
	case 2:
		memcpy(&value, raw + slot.offset, 2);
		return value.u16;
	case 4:
		memcpy(&value, raw + slot.offset, 4);
		return value.u32;
	case 8:
		memcpy(&value, raw + slot.offset, 8);
		return value.u64;
	default:
		return 0;
	}
}

static inline int64_t slot_signed(struct slot slot, const uint8_t *raw)
{
	unsigned int spare_bits = (64 - 8 * slot.size) & 63;

	return (int64_t)(slot_unsigned(slot, raw) << spare_bits) >> spare_bits;
}

/* Where the data of an array or string is. It is empty if it would reach outside the record. */
static inline struct slot slot_data(struct slot slot, const uint8_t *raw, uint32_t raw_size)
{
	uint32_t offset = slot.offset, size = slot.size;

	if (slot.dynamic) {
		uint32_t place = slot_unsigned(slot, raw);

		offset = (place & 0xffff) + (slot.relative ? slot.offset + slot.size : 0);
		size = place >> 16;
	}
	if (offset + size > raw_size)
		return (struct slot){ 0 };
	return (struct slot){ .offset = offset, .size = size };
}

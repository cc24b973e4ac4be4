/* SPDX-License-Identifier: MIT */
/*
 * CTF types, and the layouts compiled from them. A layout is one scope of a packet or an event,
 * such as its payload, with every name resolved. A trace's pool owns its types and layouts. A
 * layout never changes, so any thread may read it.
 */
#pragma once

#include <string.h>

#include "base/error.h"
#include "base/fields.h"

/* This many bytes after the end of any data to decode must be readable, whatever they hold. */
#define CTF_SLACK 16

#define CTF_METADATA_LIMIT (64U << 20) /* bytes */
#define CTF_STREAM_CLASS_LIMIT 1024
#define CTF_DEPTH_LIMIT 32 /* types within types */
#define CTF_TYPE_LIMIT 1000000 /* types and members in one trace */
#define CTF_SCOPE_LIMIT 8192 /* the same, in one scope */
#define CTF_MEMBER_LIMIT 1024 /* members at the top of one scope */
#define CTF_SLOT_LIMIT 256 /* sequence lengths and variant tags in one scope */
#define CTF_EVENT_LIMIT (64U << 20) /* bytes in one scope */

#define CTF_HEADER_SCOPE "stream.event.header"
#define CTF_PAYLOAD_SCOPE "event.fields"

enum ctf_kind {
	CTF_INTEGER, /* or an enumeration */
	CTF_REAL,
	CTF_STRING,
	CTF_STRUCT,
	CTF_VARIANT,
	CTF_ARRAY,
	CTF_SEQUENCE,
};

enum ctf_order {
	CTF_TRACE_ORDER,
	CTF_LITTLE,
	CTF_BIG
};

#define CTF_HOST_ORDER (G_BYTE_ORDER == G_BIG_ENDIAN ? CTF_BIG : CTF_LITTLE)

/* What an integer in a header or a packet's context means. */
enum ctf_role {
	CTF_ROLE_BY_NAME, /* CTF 1.8 does not say */
	CTF_ROLE_NONE,
	CTF_ROLE_ID,
	CTF_ROLE_CLOCK,
	CTF_ROLE_MAGIC,
	CTF_ROLE_STREAM_ID,
	CTF_ROLE_INSTANCE_ID,
	CTF_ROLE_END_TIME,
	CTF_ROLE_CONTENT_SIZE,
	CTF_ROLE_PACKET_SIZE,
	CTF_ROLE_SEQUENCE_NUMBER,
	CTF_ROLE_DISCARDED,
};

struct ctf_label {
	const char *name;
	uint64_t low;
	uint64_t high;
};

struct ctf_type {
	const char *name; /* of a member, without the underscore that escapes it */
	/* The field with a sequence's length or a variant's tag. If NULL, a uint32_t precedes it.
	 */
	const char *source;
	const char *clock; /* the clock that an integer is mapped to, or NULL */
	struct ctf_type *members; /* or a variant's options, or the one element */
	/* A variant has those of its tag once it is compiled, unless it comes with `choices`. */
	const struct ctf_label *labels;
	const uint32_t *choices; /* of a variant: the option for each label */
	uint32_t member_count;
	uint32_t label_count;
	uint32_t length; /* of an array */
	uint32_t align_bits;
	uint32_t size_bits; /* of a number; once compiled, of any type of fixed size */
	uint8_t kind;
	uint8_t order;
	uint8_t role;
	bool is_signed;
	bool hex;
	bool text; /* a character, and once compiled an array or a sequence of them */

	/* Set by compiling */
	bool fixed;
	bool visit; /* a walk must enter it, since a field in it has a slot or a role */
	uint16_t slot; /* if not 0, where its value is kept for a later field */
	uint16_t source_slot;
};

/* Owns the types, layouts and strings of one trace, and limits their number to CTF_TYPE_LIMIT. */
struct ctf_pool {
	GPtrArray *blocks;
	GStringChunk *strings;
	size_t type_count;
};

void ctf_pool_init(struct ctf_pool *pool);
void ctf_pool_clear(struct ctf_pool *pool);
void *ctf_pool_alloc(struct ctf_pool *pool, size_t size);
bool ctf_pool_charge(struct ctf_pool *pool, size_t count, GError **error);
struct ctf_type *ctf_pool_types(struct ctf_pool *pool, size_t count, GError **error);

struct ctf_layout {
	struct payload_decoder decoder;
	struct ctf_type root;
	uint32_t align_mask; /* in bytes */
	uint32_t size; /* in bytes, if the root is fixed */
	uint32_t *offsets; /* NULL unless fixed: where each member starts and the last ends, in bits
			    */
};

/*
 * Compiles a struct. `scope` is its absolute name, such as "event.fields". Fails with
 * ERROR_UNSUPPORTED if the struct refers to another scope or may end inside a byte.
 */
const struct ctf_layout *ctf_layout_new(struct ctf_pool *pool, const struct ctf_type *type,
					const char *scope, enum ctf_order order, GError **error);

/* One scope in memory. */
struct ctf_view {
	const uint8_t *data;
	const uint32_t *offsets;
	uint32_t size;
};

enum ctf_status {
	CTF_OK,
	CTF_END, /* no bytes are left */
	CTF_SHORT, /* it goes on past the end of the data */
	CTF_UNKNOWN, /* the metadata has no such stream or event id, or not yet */
	CTF_DAMAGED,
};

/* A position in a packet. `data` may start anywhere in it. */
struct ctf_cursor {
	const uint8_t *data;
	size_t at;
	size_t end;
	size_t origin; /* the offset of `data` in the packet, which alignment goes by */
	uint64_t clock; /* in cycles: the time of the last event header read */
	uint64_t id; /* and its event id */
};

/*
 * Passes over a scope that starts at `at`, field by field, and notes where its members start.
 * Fields with a role update the cursor. On failure the cursor stays as it was.
 */
enum ctf_status ctf_layout_walk(const struct ctf_layout *layout, struct ctf_cursor *cursor,
				size_t at, uint32_t *offsets);
uint32_t ctf_layout_decode(const struct payload_decoder *decoder, const void *data, uint32_t size,
			   struct field *fields);

/* An integer that starts inside a byte. */
uint64_t ctf_read_bits(const uint8_t *data, uint64_t at_bits, unsigned int size_bits, bool big);

/* The `64 - shift` bits at `data`, in the top of the result. */
static inline uint64_t ctf_read_top(const uint8_t *data, unsigned int shift, bool big)
{
	uint64_t raw;

	memcpy(&raw, data, sizeof(raw));
	return big ? GUINT64_FROM_BE(raw) : GUINT64_FROM_LE(raw) << shift;
}

/* A clock is written as its low bits, and has wrapped if they are lower than before. */
static inline uint64_t ctf_clock_advance(uint64_t clock, uint64_t low, uint64_t mask)
{
	return clock + ((low - clock) & mask);
}

static inline uint64_t ctf_mask(unsigned int size_bits)
{
	return size_bits < 64 ? (UINT64_C(1) << size_bits) - 1 : UINT64_MAX;
}

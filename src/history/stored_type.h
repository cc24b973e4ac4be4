/* SPDX-License-Identifier: MIT */
/*
 * Describes how a struct is stored: one table that gives each member a number. The writer and the
 * reader of messages both walk it. The tables are constant, so any thread may use them.
 *
 * Logs hold these numbers. List them in rising order, give a new member the next one, and never
 * reuse one. A member that a log lacks reads as 0 or NULL, so 0 should mean unknown.
 */
#pragma once

#include <stddef.h>

#include "history/wire.h"

/* What makes the runs of one log agree with each other. All zeroes changes nothing. */
struct rebase {
	int64_t shift_ns; /* is added to every moment */
	uint32_t run; /* counts the restarts before this run; keeps its serials apart from theirs */
	bool keys_by_name; /* the keys of syscalls are to be the same in every run */
};

uint64_t rebase_serial(const struct rebase *rebase, uint64_t serial, size_t size);

enum stored_kind {
	STORED_UNSIGNED,
	STORED_SIGNED,
	STORED_MOMENT, /* a time, or 0 */
	STORED_SERIAL, /* an id that means something only within one run, or 0 */
	STORED_CHARS, /* text in an array */
	STORED_LABEL,
	STORED_INTERNED, /* text that is never freed */
	STORED_STRUCT,
	STORED_POINTER, /* to a struct, or NULL */
	STORED_COMPUTED, /* a number, by `get` and `set` */
	STORED_PACKED, /* bytes, by `pack` and `unpack` */
};

enum stored_shape {
	SHAPE_ONE,
	SHAPE_FIXED, /* an array of `capacity` items in the struct */
	SHAPE_ALLOCATED, /* a pointer to an array */
	SHAPE_FLEXIBLE, /* an array at the struct's end */
	SHAPE_COLLECTION, /* a pointer to a container, by `collect` and `insert` */
};

struct stored_field {
	uint8_t number;
	uint8_t kind;
	uint8_t shape;
	bool never_null; /* missing text is read as "" */
	uint32_t offset;
	uint32_t size; /* of one item */
	uint32_t limit; /* if not 0, every valid number is below it */
	uint32_t capacity; /* if not 0, the most items */
	uint32_t count_offset;
	uint32_t count_size; /* 0 if no member counts the items */
	const struct stored_type *type;
	/* For a member of a union. It may look at the fields with lower numbers. */
	bool (*applies)(const void *object);

	uint64_t (*get)(const void *object);
	bool (*set)(void *object, uint64_t number);
	void (*pack)(const void *object, GString *out);
	bool (*unpack)(void *object, struct wire_input bytes);
	/* Appends shallow copies of the items. */
	void (*collect)(const void *container, GArray *items);
	/* Takes over the item, which may be half read. */
	void (*insert)(void *container, void *item);
};

struct stored_type {
	const struct stored_field *fields; /* up to one with the number 0 */
	size_t size;
	bool shared; /* equal values are stored once in a block, as a definition */
	bool counted; /* a pointer to it is an atomic reference-counted box */
	/* Makes the containers of a struct that has just been allocated. */
	void (*prepare)(void *object);
	/* Completes what has been read, and says whether it is valid. */
	bool (*finish)(void *object, const struct rebase *rebase);

	/* For a struct that has a constructor: makes it from what has been read, or returns NULL.
	 */
	void *(*build)(void *draft);
	void (*clear_draft)(void *draft);
	/* If set, a block keeps each shared value, so that it is written and built only once. */
	void (*unref)(void *object);
};

static inline enum wire_type stored_wire_type(const struct stored_field *field)
{
	if (field->kind == STORED_PACKED)
		return WIRE_BYTES;
	return field->type && !field->type->shared ? WIRE_MESSAGE : WIRE_NUMBER;
}

/* ---- For the tables. STORED is defined as the struct that is being described. ---- */

#define MEMBER(name) (((STORED *)0)->name)

/* Each gives a field's shape, which an argument such as NUMBER or OF() follows. */
#define ONE(number_, name, ...)                                        \
	{                                                              \
		.number = (number_), .offset = offsetof(STORED, name), \
		.size = sizeof(__typeof__(MEMBER(name))), __VA_ARGS__  \
	}
#define ITEMS(number_, name, shape_)                                              \
	.number = (number_), .shape = (shape_), .offset = offsetof(STORED, name), \
	.size = sizeof(__typeof__(MEMBER(name)[0]))
#define COUNTED_BY(name) .count_offset = offsetof(STORED, name), .count_size = sizeof(MEMBER(name))
#define FIXED(number_, name, ...)                                                          \
	{                                                                                  \
		ITEMS(number_, name, SHAPE_FIXED), .capacity = G_N_ELEMENTS(MEMBER(name)), \
						   __VA_ARGS__                             \
	}
#define ALLOCATED(number_, name, count, ...)                                          \
	{                                                                             \
		ITEMS(number_, name, SHAPE_ALLOCATED), COUNTED_BY(count), __VA_ARGS__ \
	}
#define FLEXIBLE(number_, name, count, ...)                                          \
	{                                                                            \
		ITEMS(number_, name, SHAPE_FLEXIBLE), COUNTED_BY(count), __VA_ARGS__ \
	}
#define COLLECTION(number_, name, item, collect_, insert_, ...)                                   \
	{                                                                                         \
		.number = (number_), .shape = SHAPE_COLLECTION, .offset = offsetof(STORED, name), \
		.size = sizeof(item), .collect = (collect_), .insert = (insert_), __VA_ARGS__     \
	}

#define NUMBER .kind = STORED_UNSIGNED
#define BELOW(count) NUMBER, .limit = (count)
#define FLAG BELOW(2)
#define REAL NUMBER
#define SIGNED .kind = STORED_SIGNED
#define MOMENT .kind = STORED_MOMENT
#define SERIAL .kind = STORED_SERIAL
#define CHARS .kind = STORED_CHARS
#define LABEL .kind = STORED_LABEL
#define INTERNED .kind = STORED_INTERNED
#define NEVER_NULL .never_null = true
#define OF(name) .kind = STORED_STRUCT, .type = &stored_##name
#define TO(name) .kind = STORED_POINTER, .type = &stored_##name

#define FIELDS(...) \
	.size = sizeof(STORED), .fields = ((const struct stored_field[]){ __VA_ARGS__, { 0 } })

/* SPDX-License-Identifier: MIT */
/*
 * The members of each event as tables, made from events.def, and the deep copy that walks them.
 * The tables are in this header so that the compiler can unroll a loop over a known body. Nothing
 * here has state, so any thread may use it.
 */
#pragma once

#include <glib.h>
#include <stddef.h>

#include "event/event.h"

#define UNROLLED static inline __attribute__((always_inline))

enum event_field_kind {
	EVENT_FIELD_INT, /* below `number`, if that is not 0 */
	EVENT_FIELD_HEX,
	EVENT_FIELD_CPU,
	EVENT_FIELD_SYSCALL,
	EVENT_FIELD_CHARS,
	EVENT_FIELD_COMM, /* in a recording, this and the next are NULL if MARK_NULL << `number` */
	EVENT_FIELD_TEXT,
	EVENT_FIELD_STACK, /* its uint32_t count is right after the pointer */
	/* Only in a body */
	EVENT_FIELD_ARRAY,
	EVENT_FIELD_CALL,
	/* Only in a layout */
	EVENT_FIELD_ARG, /* named after the syscall's argument `number` */
	EVENT_FIELD_FIXED, /* not stored: it is always `number` */
};

/* The struct that a field's offset is in. */
enum event_field_home {
	FIELD_IN_BODY,
	FIELD_IN_COMPAT, /* struct lttng_compat */
	/* event_layout_fields() gives one of these in place of FIELD_IN_BODY. */
	FIELD_IN_EVENT,
	FIELD_IN_INDIRECT, /* what `event->indirect` points to */
};

/* A member of a body, or a field of a layout. */
struct event_field {
	const char *name;
	uint8_t kind;
	uint8_t home;
	uint16_t offset;
	uint16_t size;
	bool is_signed;
	bool required;
	bool added;
	int32_t number;
};

/* clang-format off */
#define EVENT_FIELD(name_, kind_, type, member, ...) \
	{ .name = name_, .kind = kind_, .offset = offsetof(type, member), \
	  .size = sizeof(((type *)0)->member), \
	  .is_signed = _Generic(((type *)0)->member, int8_t: true, int16_t: true, int32_t: true, \
				int64_t: true, default: false), \
	  __VA_ARGS__ },

enum event_body_id {
#define BODY(member, ...) BODY_##member,
#include "event/events.def"
};

/* For static assertions: how many COMM, other pointer, and ARRAY or CALL members each body has. */
enum {
#define BODY(member, tag, ...) BODY_CENSUS_##member = 0 __VA_ARGS__,
#define INDIRECT_BODY(member, tag, ...) BODY_CENSUS_##member = 0x100 __VA_ARGS__,
#define INT(...)
#define HEX(...)
#define BOOL(...)
#define CPU(...)
#define SYSCALL(...)
#define CHARS(...)
// NOLINTBEGIN(bugprone-macro-parentheses): each is a term of a sum
#define COMM(...) +0x1
#define TEXT(...) +0x100
#define STACK(...) +0x100
#define ARRAY(...) +0x10000
#define CALL(...) +0x10000
// NOLINTEND(bugprone-macro-parentheses)
#include "event/events.def"
};
#define BODY_COMMS(member) (BODY_CENSUS_##member & 0xff)
#define BODY_POINTERS(member) (BODY_COMMS(member) + (BODY_CENSUS_##member >> 8 & 0xff))
#define BODY_COMPOUNDS(member) (BODY_CENSUS_##member >> 16)

struct event_body {
	const struct event_field *members;
	uint32_t count;
	uint32_t size;
	bool indirect;
};

UNROLLED struct event_body event_body(enum event_body_id id)
{
	switch (id) {
#define ANY_BODY(member, tag, indirect, ...) \
	case BODY_##member: { \
		typedef struct tag body; \
		static const struct event_field members[] = { __VA_ARGS__ { 0 } }; \
		return (struct event_body){ members, G_N_ELEMENTS(members) - 1, sizeof(body), \
					    indirect }; \
	}
#define BODY(member, tag, ...) ANY_BODY(member, tag, false, __VA_ARGS__)
#define INDIRECT_BODY(member, tag, ...) ANY_BODY(member, tag, true, __VA_ARGS__)
#define INT(type, name, ...) EVENT_FIELD(#name, EVENT_FIELD_INT, body, name, __VA_ARGS__)
#define HEX(type, name, ...) EVENT_FIELD(#name, EVENT_FIELD_HEX, body, name, __VA_ARGS__)
#define BOOL(name, ...) EVENT_FIELD(#name, EVENT_FIELD_INT, body, name, .number = 2, __VA_ARGS__)
#define CPU(name, ...) EVENT_FIELD(#name, EVENT_FIELD_CPU, body, name, __VA_ARGS__)
#define SYSCALL(name, ...) EVENT_FIELD(#name, EVENT_FIELD_SYSCALL, body, name, __VA_ARGS__)
#define CHARS(name, ...) EVENT_FIELD(#name, EVENT_FIELD_CHARS, body, name, __VA_ARGS__)
#define COMM(name, ...) EVENT_FIELD(#name, EVENT_FIELD_COMM, body, name, __VA_ARGS__)
#define TEXT(name, ...) EVENT_FIELD(#name, EVENT_FIELD_TEXT, body, name, __VA_ARGS__)
#define STACK(name, count, ...) EVENT_FIELD(#name, EVENT_FIELD_STACK, body, name, __VA_ARGS__)
#define ARRAY(type, name, count) EVENT_FIELD(#name, EVENT_FIELD_ARRAY, body, name, )
#define CALL(name) EVENT_FIELD(#name, EVENT_FIELD_CALL, body, name, )
#include "event/events.def"
#undef ANY_BODY
	}
	__builtin_unreachable();
}
/* clang-format on */

static inline enum event_body_id event_body_id_of(enum event_type type)
{
	static const uint8_t bodies[EVENT_TYPE_COUNT] = {
#define EVENT(type, member, ...) BODY_##member,
#include "event/events.def"
	};

	return bodies[type];
}

struct event_body event_body_of(enum event_type type);

UNROLLED const char *event_body_data(struct event_body body, const struct event *event)
{
	return body.indirect ? event->indirect : (const char *)&event->value;
}

/* For an event that was read from a file: the checks that no single field's range expresses. */
bool event_is_valid(const struct event *event);

/*
 * Copies all that an event points to into `room`, which is aligned to 8 bytes, and points the event
 * at the copies. Returns the bytes that this takes. With no `room` it changes nothing. The limits
 * in recording_format.h apply: of a payload that is too large, only the size is kept.
 */
size_t event_copy_pointees(struct event *event, void *room);
/* A deep copy in one block, for g_free(). */
struct event *event_dup(const struct event *event);

/* SPDX-License-Identifier: MIT */
/*
 * How each event is stored in a recording: its CTF name and fields, their TSDL, and the code that
 * writes them, all made from events.def. The reader binds a file's fields to these by name.
 * Nothing here has state, so any thread may use it.
 */
#pragma once

#include "event/event_schema.h"
#include "event/recording_format.h"

enum event_layout_id {
#define EVENT(type, member, classes, ...) __VA_ARGS__
#define WHEN(condition, ...) __VA_ARGS__
#define LAYOUT(id, number, ...) LAYOUT_##id = (number),
#define LISTED_LAYOUT(id, number, ...) LAYOUT_##id = (number),
#include "event/events.def"
};

/* Fields that lttng-modules' events have and struct event lacks. Only other readers use them. */
struct lttng_compat {
	const char *comms[2]; /* also stored in place of the event's first two, if those are NULL */
	const char *text;
	int32_t tid;
	int32_t pid;
	int16_t prio;
	int16_t next_prio;
	uint16_t cpu;
	uint16_t state;
	uint32_t number;
	uint32_t flags;
};

struct event_layout {
	const char *name; /* of the CTF event; a syscall's own name follows it */
	enum event_type type;
	enum event_body_id body;
	const struct event_field *listed; /* NULL if it stores each member of the body */
	uint32_t listed_count;
};

/* The most that event_layout_pack() writes: the event's strings, a compat string and the rest. */
#define LAYOUT_LIMIT_BYTES ((MARK_NULL_BITS + 1) * (TEXT_LIMIT + 1) + 1024)

enum event_layout_id event_layout_of(const struct event *event);
/* False if this release has no such layout. */
bool event_layout_get(uint32_t id, struct event_layout *layout);
/* All of a known layout's fields in the order of the file, as a new array of struct event_field. */
GArray *event_layout_fields(enum event_layout_id id);
/* Appends the fields in TSDL. `args` names a syscall's three arguments. */
void event_layout_declare(enum event_layout_id id, const char *const *args, GString *out);

/* Writes the fields at `at` and returns their end. Sets a bit in `marks` for each NULL string. */
uint8_t *event_layout_pack(enum event_layout_id id, const struct event *event,
			   const struct lttng_compat *compat, uint8_t *at, uint8_t *marks);

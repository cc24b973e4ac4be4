/* SPDX-License-Identifier: MIT */
/*
 * The event classes of one recording, and its metadata file. A class is made when its first event
 * is written. A comment before each declaration tells tracetop's own reader all that it needs.
 */
#pragma once

#include "base/error.h"
#include "event/event_layout.h"
#include "event/payload_schema.h"

enum class_payload {
	PAYLOAD_NONE,
	PAYLOAD_NAME_ONLY,
	PAYLOAD_FIELDS,
};

struct event_class {
	uint16_t id;
	uint16_t syscall;
	uint8_t layout;
	uint8_t payload; /* enum class_payload */
	uint8_t padding; /* zeroes after the layout, for a field that other readers insist on */
	struct shape_decoder shape;
};

struct catalog_env {
	char run[40]; /* a UUID that recordings share if their ids and clock are the same */
	char host[72];
	int64_t wall_offset_ns;
	bool closed;
};

struct catalog;

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* ---- Writing ---- */

/* The class of events that have no payload, or NULL if it has yet to be added. */
const struct event_class *catalog_find(const struct catalog *catalog, enum layout_id layout,
				       uint16_t syscall);
/* `name` is the syscall's, or NULL. */
const struct event_class *catalog_add(struct catalog *catalog, enum layout_id layout,
				      uint16_t syscall, const char *name);
/*
 * Finds or adds the class of an event that counts in the events table. `shape` is NULL if it has
 * no payload. Once the ids run short, the class may have less than was asked for.
 */
const struct event_class *catalog_named(struct catalog *catalog, enum layout_id layout,
					uint16_t syscall, const char *name, const GString *shape);
uint32_t catalog_size(const struct catalog *catalog);
GString *catalog_metadata(const struct catalog *catalog, const struct catalog_env *env);

/* ---- Reading ---- */

/* Whether the text is a recording's metadata, as the recorder of any version left it here. */
bool catalog_recognises(const char *text);
/* Fails on a newer format. */
bool catalog_parse_env(const char *text, struct catalog_env *env, GError **error);
struct catalog *catalog_parse(const char *text, GError **error);
/* The classes by id. */
const struct event_class *const *catalog_classes(const struct catalog *catalog);

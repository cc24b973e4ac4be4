/* SPDX-License-Identifier: MIT */
/*
 * The CTF event classes of one recording, and its metadata file. The writer adds a class with its
 * first event. A comment before each declaration gives the reader the class's layout, syscall and
 * payload schema.
 *
 * The set owns its classes, which never move. One thread at a time may use it.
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
	uint16_t layout; /* a class that was read may have one that this release does not know */
	uint8_t payload; /* enum class_payload */
	uint8_t padding; /* zeroes after the layout, for a field that other readers insist on */
	struct payload_schema schema;
};

struct recording_env {
	char run[40]; /* a UUID that recordings share if their ids and clock are the same */
	char host[72];
	int64_t wall_offset_ns;
	bool closed;
};

struct event_classes;

struct event_classes *event_classes_new(void);
void event_classes_free(struct event_classes *classes);

/* ---- Writing ---- */

/* The class of events that have no payload, or NULL if it has yet to be added. */
const struct event_class *event_classes_find(const struct event_classes *classes,
					     enum event_layout_id layout, uint16_t syscall);
/* `name` is the syscall's, or NULL. */
const struct event_class *event_classes_add(struct event_classes *classes,
					    enum event_layout_id layout, uint16_t syscall,
					    const char *name);
/*
 * Finds or adds the class of an event that counts in the events table. `schema` is NULL if it has
 * no payload. Once the ids run short, the class may have less than was asked for.
 */
const struct event_class *event_classes_add_named(struct event_classes *classes,
						  enum event_layout_id layout, uint16_t syscall,
						  const char *name, const GString *schema);
uint32_t event_classes_count(const struct event_classes *classes);
GString *event_classes_metadata(const struct event_classes *classes,
				const struct recording_env *env);

/* ---- Reading ---- */

/* Whether this is metadata that some release of tracetop wrote, in this machine's byte order. */
bool recording_is_native(const char *text);
/* Fails on a newer format. */
bool recording_env_parse(const char *text, struct recording_env *env, GError **error);
struct event_classes *event_classes_parse(const char *text, GError **error);
/* The classes by id. */
const struct event_class *const *event_classes_by_id(const struct event_classes *classes);

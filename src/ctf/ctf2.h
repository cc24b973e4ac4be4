/* SPDX-License-Identifier: MIT */
/*
 * Reads the metadata of CTF 2, which is a sequence of JSON fragments, into the same classes that
 * TSDL gives. Only src/ctf uses this. A trace owns its parser.
 */
#pragma once

#include <json-c/json.h>

#include "ctf/metadata.h"

/* Each fragment follows one. */
#define CTF2_RECORD_SEPARATOR 0x1e

struct ctf2 {
	struct ctf_trace *trace;
	json_object *aliases; /* field classes by name; NULL before the preamble */
	size_t parsed; /* how much of the text has been parsed */
	unsigned int fragment_count;
	bool failed;

	/* During ctf2_parse(). The first failure is kept, and later calls do little. */
	GError *error;
	const char *scope; /* CTF 1.8's name of the scope that is being read */
	const char *origin; /* and CTF 2's */
	GPtrArray *path; /* the names of the members that lead to the present field class */
};

struct ctf2 *ctf2_new(struct ctf_trace *trace);
void ctf2_free(struct ctf2 *ctf2);
/* `text` starts with whatever was given before. */
bool ctf2_parse(struct ctf2 *ctf2, const char *text, size_t size, GError **error);

void ctf2_set_error(struct ctf2 *ctf2, enum error_code code, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
#define ctf2_fail(ctf2, ...) ctf2_set_error(ctf2, ERROR_FAILED, __VA_ARGS__)
#define ctf2_decline(ctf2, ...) ctf2_set_error(ctf2, ERROR_UNSUPPORTED, __VA_ARGS__)

/* A property, or NULL if it is absent. One of another type is a failure, and gives NULL too. */
json_object *ctf2_property(struct ctf2 *ctf2, json_object *object, const char *key, json_type type);
/* Likewise, but its absence is a failure. */
json_object *ctf2_required(struct ctf2 *ctf2, json_object *object, const char *key, json_type type);
uint64_t ctf2_number(struct ctf2 *ctf2, json_object *object, const char *key, uint64_t otherwise);
/* The trace's pool owns the result. */
const char *ctf2_text(struct ctf2 *ctf2, json_object *object, const char *key,
		      const char *otherwise);

/* `class` is a field class, or the name of an alias. */
void ctf2_read_type(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
		    unsigned int depth);

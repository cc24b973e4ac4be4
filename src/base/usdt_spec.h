/* SPDX-License-Identifier: MIT */
/*
 * The syntax of --usdt: a pattern, and optionally what the probe's arguments are, as in
 * "postgresql:query__start(query:str)". The caller owns each result, and any thread may parse.
 */
#pragma once

#include "base/error.h"
#include "base/usdt_terms.h"

#define USDT_NAME_SIZE 32
/* tracetop's own probe, with which --check proves that probes work. */
#define USDT_CHECK_PROBE "tracetop:check"

enum usdt_format {
	USDT_AS_INT, /* of the width and sign that the binary states; 32 bits for a function */
	USDT_AS_LONG, /* the same, but 64 bits for a function */
	USDT_AS_HEX,
	USDT_AS_STRING,
	USDT_AS_LENGTH, /* of the string before it */
};

struct usdt_arguments {
	unsigned int count; /* that are declared. Further ones have a name and a format too */
	char names[USDT_ARGUMENT_LIMIT][USDT_NAME_SIZE];
	unsigned char formats[USDT_ARGUMENT_LIMIT];
};

/* Fails with an ERROR_USAGE that says what is wrong. `arguments` may be NULL. */
bool usdt_spec_parse(const char *spec, struct usdt_arguments *arguments, GError **error);
/* The part before the arguments, with its '!'. */
char *usdt_spec_pattern(const char *spec);
/* As patterns_match(), for a list of specs. */
bool usdt_specs_match(char *const *specs, const char *name, bool excluding);

/* A probe of a running program, for the user to choose. */
struct usdt_offer {
	char *name;
	char *file; /* the last part of its binary's path */
	bool in_process; /* the one that REQUEST_LIST_PROBES named */
};

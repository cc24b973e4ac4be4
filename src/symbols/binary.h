/* SPDX-License-Identifier: MIT */
/*
 * Finds functions and source lines in programs and libraries. The paths come from traced
 * applications, so this module only opens the files, and a sandboxed child for each binary parses
 * them (elf_parser.h). symbols.c owns the one `struct binaries` and uses it on one thread: the
 * symbols worker, or the main thread in reports. The children end with that thread.
 */
#pragma once

#include "base/code_place.h"

/* The longest that a parser may take over one address, the loading of its files included. */
#define PARSER_TIMEOUT_SECONDS 10

/* Each string is NULL if there is none, and the caller's to free. */
struct code_names {
	char *function;
	char *source_line;
	char *failure; /* a sentence for the user, if the binary's parser failed on this look-up */
};

struct binaries;

struct binaries *binaries_new(void);
void binaries_free(struct binaries *binaries);

/* The place must have a binary. */
struct code_names binaries_describe(struct binaries *binaries, const struct code_place *place);

/* SPDX-License-Identifier: MIT */
/*
 * Finds functions and source lines in programs and libraries, through libdw. The paths come from
 * traced applications, so they may name any file. symbols.c owns the one `struct binaries` and uses
 * it on one thread: the symbols worker, or the main thread in reports.
 */
#pragma once

#include "base/code_place.h"

struct binaries;

struct binaries *binaries_new(void);
void binaries_free(struct binaries *binaries);

/* The place must have a binary. Each result is NULL if unknown, and the caller's to free. */
void binaries_describe(struct binaries *binaries, const struct code_place *place, char **function,
		       char **source_line);

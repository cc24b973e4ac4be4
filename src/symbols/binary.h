/* SPDX-License-Identifier: MIT */
/*
 * Functions and source lines of programs and libraries, through libdw. The paths come from traced
 * applications, so they may lead anywhere. One thread at a time.
 */
#pragma once

#include "state/snapshot/app_report.h"

struct binaries;

struct binaries *binaries_new(void);
void binaries_free(struct binaries *binaries);

/* The place must have a binary. Each result is NULL if unknown, and the caller's to free. */
void binaries_describe(struct binaries *binaries, const struct code_place *place, char **function,
		       char **source_line);

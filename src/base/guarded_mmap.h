/* SPDX-License-Identifier: MIT */
/*
 * A read-only mapping of a file that another process may truncate. Reading it between
 * mapping_enter() and mapping_leave() cannot crash: it turns into zeroes instead.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

struct mapping {
	void *memory;
	size_t size;
	volatile sig_atomic_t truncated;
};

bool mapping_open(struct mapping *mapping, const char *path, size_t size_limit, GError **error);
void mapping_close(struct mapping *mapping);

/* Puts our SIGBUS handler before any other. Call it again whenever one may have been installed. */
void mapping_guard(void);

void mapping_enter(struct mapping *mapping);
/* Fails if the file was cut short, and then replaces any error that the zeroes caused. */
bool mapping_leave(struct mapping *mapping, GError **error);

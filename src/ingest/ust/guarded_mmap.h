/* SPDX-License-Identifier: MIT */
/*
 * A read-only mapping of a file that another process may truncate. A read between
 * guarded_mmap_enter() and guarded_mmap_leave() cannot crash: it gives zeroes instead. Each UST
 * stream owns the mapping of its ring, and reads it on the capture thread.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

struct guarded_mmap {
	void *memory;
	size_t size;
	volatile sig_atomic_t truncated;
};

bool guarded_mmap_open(struct guarded_mmap *mapping, const char *path, size_t size_limit,
		       GError **error);
void guarded_mmap_close(struct guarded_mmap *mapping);

/* Puts our SIGBUS handler before any other. Call it again whenever one may have been installed. */
void guarded_mmap_install_handler(void);

void guarded_mmap_enter(struct guarded_mmap *mapping);
/* Fails if the file was cut short, and then replaces any error that the zeroes caused. */
bool guarded_mmap_leave(struct guarded_mmap *mapping, GError **error);

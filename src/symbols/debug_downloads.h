/* SPDX-License-Identifier: MIT */
/*
 * Downloads debug files from the debuginfod servers in DEBUGINFOD_URLS, on a worker of its own.
 * It is the only code that contacts them, and one exists only if the user has asked for downloads.
 * A parser_process owns it and calls it on its one thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct debug_downloads;

/* Whether the user has asked for downloads: by --debuginfod, or by TRACETOP_DEBUGINFOD=1. */
bool debug_downloads_wanted(bool option);

/* NULL without libdebuginfod. `patience_ns` is how long an open waits for a download. */
struct debug_downloads *debug_downloads_new(uint64_t patience_ns);
void debug_downloads_free(struct debug_downloads *downloads);

/* -1 if no server has the file, or it has not come yet. Each build id is asked for once. */
int debug_downloads_open(struct debug_downloads *downloads, const char *build_id);
/* Whether files have come that an open gave up on, and no more are on their way. True once. */
bool debug_downloads_came_late(struct debug_downloads *downloads);

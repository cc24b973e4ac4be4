/* SPDX-License-Identifier: MIT */
/*
 * The names that a JIT compiler writes to /tmp/perf-PID.map, one "START SIZE NAME" a line. Runtimes
 * append to the file or rewrite it, and reuse addresses, so a later line replaces all that it
 * overlaps. The parser keeps one for each process that has such a file.
 */
#pragma once

#include "symbols/parser/source_frame.h"

struct perf_map;

struct perf_map *perf_map_new(void);
void perf_map_free(struct perf_map *map);

/* Reads what is new in the file, up to some megabytes a call. That ends the life of all frames. */
void perf_map_update(struct perf_map *map, int fd);
/* NULL if no line holds the address. */
const struct source_frame *perf_map_find(struct perf_map *map, uint64_t address);

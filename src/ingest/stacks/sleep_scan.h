/* SPDX-License-Identifier: MIT */
/*
 * Has the task iterator copy the stacks of sleeps that are going on: at once for the threads that
 * are asked for, and ten times a second for sleeps that the probes have marked as blocked or
 * wanted. It never visits idle threads that nobody has asked about, but for once at the start.
 *
 * Reading another process's stack waits for its memory map, so the scan has a worker of its own.
 * The stack source owns it, and calls it on the capture thread.
 */
#pragma once

#include "ingest/stacks/stack_maps.h"

struct sleep_scan;

/* `maps` must have the iterator, and outlive the scan. */
struct sleep_scan *sleep_scan_start(struct stack_maps *maps, GError **error);
/* False if the worker is stuck, and so still uses the maps. */
bool sleep_scan_free(struct sleep_scan *scan);

/* Whether the probes have marked a sleep that a round has yet to deal with. */
bool sleep_scan_has_work(const struct sleep_scan *scan);
/* While it rests, the worker has no rounds. */
void sleep_scan_rest(struct sleep_scan *scan, bool resting);

/* Call these after making the threads of interest. */
void sleep_scan_thread(struct sleep_scan *scan, int32_t tid);
/* `pid` may be REQUEST_ALL_PROCESSES. An optional scan is left out if there are too many. */
void sleep_scan_process(struct sleep_scan *scan, int32_t pid, bool optional);

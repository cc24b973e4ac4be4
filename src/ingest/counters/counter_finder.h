/* SPDX-License-Identifier: MIT */
/*
 * The counter finder is the worker that finds counter pages: those that programs send to tracetop's
 * socket, and those under /proc. The counter source owns it, and calls the counter_finder functions
 * on the capture thread.
 */
#pragma once

#include "ingest/counters/found_page.h"

/* Called on the finder's thread. The callee owns the page. */
typedef void counter_found_fn(void *context, struct found_page *found);

struct counter_finder_losses {
	uint64_t pages; /* programs that connected and whose page did not arrive */
	uint64_t overflows; /* times that the socket's queue was full, and refused programs */
	bool stuck; /* the worker has just been found blocked for seconds */
};

struct counter_finder;

struct counter_finder *counter_finder_new(counter_found_fn *found, void *context, GError **error);
/* False if the worker is blocked and was left running. It may then still call `found`. */
bool counter_finder_free(struct counter_finder *finder);

/* False if every address was taken. */
bool counter_finder_is_listening(const struct counter_finder *finder);
/* Waits until the first search of /proc is over and no program is waiting. False on a timeout. */
bool counter_finder_flush(struct counter_finder *finder, uint64_t deadline_ns);
/* The losses since the last call. */
struct counter_finder_losses counter_finder_take_losses(struct counter_finder *finder);

/* SPDX-License-Identifier: MIT */
/*
 * Turns the addresses of applications' events into names, and caches them. The screen or the
 * report printer owns a `struct symbols` and calls it on the main thread. Returned strings are raw
 * bytes from the traced system, which the caller frees.
 */
#pragma once

#include <stdbool.h>

#include "base/code_place.h"

enum symbols_mode {
	SYMBOLS_BLOCKING, /* each call gives the final answer */
	SYMBOLS_BACKGROUND, /* calls give addresses until the symbols worker has the names */
};

struct symbols;

/* Nothing is read, and no thread is started, before the first look-up. */
struct symbols *symbols_new(enum symbols_mode mode);
void symbols_free(struct symbols *symbols);
/* For --debuginfod, before the first look-up. */
void symbols_allow_downloads(struct symbols *symbols, bool allowed);

/* Readable when the worker has resolved more names. symbols_collect() makes them visible. */
int symbols_fd(const struct symbols *symbols);
void symbols_collect(struct symbols *symbols);
/* A sentence about a binary whose parser has crashed or hung, once; NULL if there is no more. */
char *symbols_next_failure(struct symbols *symbols);

/* "handle_request", else "libshop.so+0x1a40", else "0x7f3c5e801a40". NULL for no place at all. */
char *symbols_function(struct symbols *symbols, const struct code_place *place);
/* "/src/shop/orders.c:42", or NULL if unknown. */
char *symbols_source_line(struct symbols *symbols, const struct code_place *place);

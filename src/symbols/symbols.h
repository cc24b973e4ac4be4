/* SPDX-License-Identifier: MIT */
/*
 * Turns addresses in the kernel and in programs into names, and caches them. The screen or the
 * report printer owns a `struct symbols` and calls it on the main thread. Returned strings are raw
 * bytes from the traced system, which the caller frees.
 */
#pragma once

#include "base/code_place.h"

enum symbols_mode {
	SYMBOLS_BLOCKING, /* each call gives the final answer */
	SYMBOLS_BACKGROUND, /* calls give addresses until the symbols worker has the names */
};

struct symbols;

/* Nothing is read, and no thread is started, before the first look-up. */
struct symbols *symbols_new(enum symbols_mode mode);
void symbols_free(struct symbols *symbols);

/* Readable when the worker has resolved more names. symbols_collect() makes them visible. */
int symbols_fd(const struct symbols *symbols);
void symbols_collect(struct symbols *symbols);
/* A sentence about a binary whose parser has crashed or hung, once; NULL if there is no more. */
char *symbols_next_failure(struct symbols *symbols);

/* "handle_request", else "libshop.so+0x1a40", else "0x7f3c5e801a40". NULL for no place at all. */
char *symbols_function(struct symbols *symbols, const struct code_place *place);
/* "/src/shop/orders.c:42", or NULL if unknown. */
char *symbols_source_line(struct symbols *symbols, const struct code_place *place);

/*
 * The frames of a STAT_STACK label, innermost first and without those of the tracing itself, for
 * g_strfreev(). A frame without a name is "0xffffffff81c3a2b0". The names are those of the running
 * kernel, so this is not for a stack from a trace.
 */
char **symbols_kernel_stack(struct symbols *symbols, const char *label);

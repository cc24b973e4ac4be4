/* SPDX-License-Identifier: MIT */
/*
 * Names for addresses in the kernel and in programs. It belongs to the thread that made it. What
 * it returns is raw bytes from the traced system, and the caller's to free.
 */
#pragma once

#include "state/snapshot/app_report.h"

enum symbols_mode {
	SYMBOLS_BLOCKING, /* each call gives the final answer */
	SYMBOLS_BACKGROUND, /* a call never waits: it gives addresses until a worker knows better */
};

struct symbols;

/* Cheap: nothing is read, and no thread is started, before the first question. */
struct symbols *symbols_new(enum symbols_mode mode);
void symbols_free(struct symbols *symbols);

/* Readable when asking again would give a better answer. symbols_clear_fd() clears it. */
int symbols_fd(const struct symbols *symbols);
void symbols_clear_fd(struct symbols *symbols);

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

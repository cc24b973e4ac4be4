/* SPDX-License-Identifier: MIT */
/*
 * --dump: describes the merged events, one a line. The pipeline owns the dump and calls it on the
 * capture thread, since it asks the state for the names of threads, syscalls and files as they were
 * at each event. It does no I/O: the main thread writes the text.
 */
#pragma once

#include <glib.h>

#include "state/state.h"

struct dump;

/* The state must outlive the dump. */
struct dump *dump_new(struct state *state);
void dump_free(struct dump *dump);
/* An event_sink to call in place of state_feed(): it feeds the state as it describes each event. */
void dump_feed(void *dump, const struct event *events, uint32_t count);
/* The lines since the last call, for the caller to free, or NULL if there are none. */
GString *dump_take_text(struct dump *dump);

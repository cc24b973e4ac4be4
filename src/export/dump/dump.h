/* SPDX-License-Identifier: MIT */
/*
 * --dump: prints the merged events, one a line. The pipeline owns the dump and calls it on the
 * capture thread. The dump asks the state for the names of threads, syscalls and files.
 */
#pragma once

#include "base/error.h"
#include "state/state.h"

struct dump;

/* `output` is a path, or NULL for standard output. The state must outlive the dump. */
struct dump *dump_open(const char *output, struct state *state, GError **error);
/* An event_sink to call in place of state_feed(): it feeds the state as it describes each event. */
void dump_feed(void *dump, const struct event *events, uint32_t count);
/* Writes what has been described. Fails on a closed pipe or a full disk. */
bool dump_flush(struct dump *dump, GError **error);
/* Flush first: this only frees it. */
void dump_close(struct dump *dump);

/* SPDX-License-Identifier: MIT */
/*
 * Builds libbabeltrace2's graph: sources, a muxer, and the caller's sink. The caller owns the
 * graph's reference, and runs it on one thread at a time.
 */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "base/error.h"

struct graph_sink {
	bt_graph_simple_sink_component_consume_func consume;
	void *context;
};

bt_graph *graph_of_files(const GPtrArray *folders, struct graph_sink sink, GError **error);
/* A partial URL selects the only session that matches it. Blocks on the relay. */
bt_graph *graph_of_relay(const char *url, struct graph_sink sink, GError **error);

/* Sets the error to the root cause of the library's last failure on this thread, and returns false.
 */
bool graph_take_error(GError **error);

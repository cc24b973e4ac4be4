/* SPDX-License-Identifier: MIT */
/* Builds libbabeltrace2's graph: sources, a muxer, and a sink that is the caller's. */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "base/error.h"

struct graph_sink {
	bt_graph_simple_sink_component_consume_func consume;
	void *context;
};

/* The caller puts the graph's reference. */
bt_graph *graph_of_files(const GPtrArray *folders, struct graph_sink sink, GError **error);
/* A URL that names no session in full stands for the only one that fits. Blocks on the relay. */
bt_graph *graph_of_relay(const char *url, struct graph_sink sink, GError **error);

/* Sets the error to the root cause of the library's last failure on this thread, and is false. */
bool graph_take_error(GError **error);

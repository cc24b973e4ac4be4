/* SPDX-License-Identifier: MIT */
/*
 * Builds libbabeltrace2's graph: sources, a muxer, and the caller's sink. The caller owns the
 * graph's reference. Only the child process calls these.
 */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "base/error.h"

/*
 * The version of the message interchange protocol. CTF 2 needs version 1, which came with
 * Babeltrace 2.1, as did field locations. The library's headers have no version number.
 */
#if __has_include(<babeltrace2/trace-ir/field-location.h>)
#define GRAPH_MIP_VERSION 1
#else
#define GRAPH_MIP_VERSION 0
#endif

struct graph_sink {
	bt_graph_simple_sink_component_consume_func consume;
	void *context;
};

bt_graph *graph_of_files(const GPtrArray *folders, struct graph_sink sink, GError **error);
/* The full URL of the only live session that matches, for g_free(). Blocks on the relay. */
char *graph_find_session(const char *url, GError **error);
bt_graph *graph_of_session(const char *full_url, struct graph_sink sink, GError **error);

/* Sets the error to the root cause of the library's last failure on this thread, and returns false.
 */
bool graph_take_error(GError **error);

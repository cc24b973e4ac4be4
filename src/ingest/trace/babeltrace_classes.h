/* SPDX-License-Identifier: MIT */
/*
 * Builds the classes of src/ctf from the bodies that babeltrace_mirror.c wrote, so that one
 * translator serves both decoders. It runs in tracetop itself, on the reader's thread.
 */
#pragma once

#include "ingest/trace/babeltrace_channel.h"

/* A trace with an environment and a clock, and no classes. The caller owns it. */
struct ctf_trace *classes_take_trace(struct babeltrace_channel *channel);
bool classes_take_stream(struct babeltrace_channel *channel, struct ctf_trace *trace, uint64_t id,
			 GError **error);
bool classes_take_event(struct babeltrace_channel *channel, struct ctf_stream_class *stream,
			GError **error);

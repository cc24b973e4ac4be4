/* SPDX-License-Identifier: MIT */
/*
 * Converts libbabeltrace2's classes and fields to those of src/ctf, so that one translator serves
 * both decoders: each class gets a plain layout, and each event is serialized in that layout. The
 * caller owns the new trace. It all runs on the thread that runs the graph.
 */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "ctf/decode.h"

/* A trace with the environment and the clock of the one that a stream is in, and no classes. */
struct ctf_trace *mirror_trace(const bt_stream *stream);
/* Adds the classes that it does not have yet. */
bool mirror_classes(struct ctf_trace *trace, const bt_trace_class *original, GError **error);
/* Appends an event's contexts and payload, for ctf_read_body(). */
void mirror_event(GByteArray *bytes, const bt_event *event);
/* A packet's cpu_id, or `otherwise`. */
uint64_t mirror_cpu(const bt_packet *packet, uint64_t otherwise);

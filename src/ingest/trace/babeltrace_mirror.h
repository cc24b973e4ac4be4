/* SPDX-License-Identifier: MIT */
/*
 * Writes libbabeltrace2's classes and fields into the bodies of messages, in the terms of src/ctf:
 * each class gets a plain layout, which babeltrace_classes.c builds, and each event is serialized
 * in that layout. It runs in the child process.
 */
#pragma once

#include "ingest/trace/babeltrace_channel.h"
#include "ingest/trace/babeltrace_graph.h"

/* The clock and the environment of the trace that a stream is in. */
void mirror_trace(GByteArray *body, const bt_stream *stream);
void mirror_stream_class(GByteArray *body, const bt_stream_class *class);
void mirror_event_class(GByteArray *body, const bt_event_class *class);
/* An event's contexts and payload, for ctf_read_body(). */
void mirror_event(GByteArray *body, const bt_event *event);
/* A packet's cpu_id, or `otherwise`. */
uint64_t mirror_cpu(const bt_packet *packet, uint64_t otherwise);

/* SPDX-License-Identifier: MIT */
/*
 * Appends the packets of Perfetto's trace format that describe tracks and put events on them. Text
 * may be raw bytes. It keeps no state.
 */
#pragma once

#include "base/protobuf.h"
#include "state/public/callstack.h"

/* The fields of a TracePacket that hold its data. */
enum packet_field {
	PACKET_FTRACE_EVENTS = 1,
	PACKET_CLOCK_SNAPSHOT = 6,
	PACKET_TRACK_EVENT = 11,
	PACKET_TRACK_DESCRIPTOR = 60,
};

enum track_event_type {
	TRACK_SLICE_BEGIN = 1,
	TRACK_SLICE_END,
	TRACK_INSTANT,
	TRACK_COUNTER,
};

/* A packet whose data is being appended to `out`. */
struct open_packet {
	GString *out;
	size_t start;
	size_t data_start;
};

struct open_packet packet_begin(GString *out, uint64_t time_ns, enum packet_field field);
void packet_end(struct open_packet packet);
void packet_put_text(GString *out, uint32_t field, const char *raw);

/* Relates the trace's clock to the wall clock. `wall_offset_ns` may be 0. */
void packet_add_clocks(GString *out, uint64_t time_ns, int64_t wall_offset_ns);

/* Describing a process or a thread again renames it. */
void track_add_process(GString *out, uint64_t time_ns, uint64_t track, int32_t pid,
		       const char *name);
void track_add_thread(GString *out, uint64_t time_ns, uint64_t track, int32_t pid, int32_t tid,
		      const char *name);
/* `parent` may be 0. Perfetto shows the tracks of one parent and one name as one. */
void track_add(GString *out, uint64_t time_ns, uint64_t track, uint64_t parent, const char *name,
	       bool is_counter);

/* Add any details to the result, and then give it to packet_end(). `name` may be NULL. */
struct open_packet track_event_begin(GString *out, uint64_t time_ns, uint64_t track,
				     enum track_event_type type, const char *name);
/* These two add nothing for NULL. */
void track_event_add_text(struct open_packet event, const char *key, const char *raw);
void track_event_add_stack(struct open_packet event, const struct callstack *stack);
void track_event_add_number(struct open_packet event, const char *key, int64_t number);

void track_end_slice(GString *out, uint64_t time_ns, uint64_t track);
void track_set_counter(GString *out, uint64_t time_ns, uint64_t track, int64_t value);

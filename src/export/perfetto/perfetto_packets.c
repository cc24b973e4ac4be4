/* SPDX-License-Identifier: MIT */
#include "export/perfetto/perfetto_packets.h"

#include "base/text.h"

#define SEQUENCE 1

/* The numbers of each message's fields, from the .proto files under protos/perfetto/trace. */
/* clang-format off */
enum { TRACE_PACKET = 1 };
enum { PACKET_TIMESTAMP = 8, PACKET_SEQUENCE_ID = 10 };
enum { CLOCKS_CLOCK = 1 };
enum { CLOCK_ID = 1, CLOCK_TIMESTAMP };
enum { CLOCK_ID_REALTIME = 1, CLOCK_ID_BOOTTIME = 6 };
enum { DESCRIPTOR_UUID = 1, DESCRIPTOR_NAME, DESCRIPTOR_PROCESS, DESCRIPTOR_THREAD,
       DESCRIPTOR_PARENT, DESCRIPTOR_COUNTER = 8 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID, THREAD_NAME = 5 };
enum { TRACK_EVENT_ANNOTATION = 4, TRACK_EVENT_TYPE = 9, TRACK_EVENT_TRACK = 11,
       TRACK_EVENT_NAME = 23, TRACK_EVENT_COUNTER_VALUE = 30, TRACK_EVENT_CALLSTACK = 55 };
enum { ANNOTATION_INT = 4, ANNOTATION_STRING = 6, ANNOTATION_NAME = 10 };
enum { CALLSTACK_FRAME = 1 };
enum { FRAME_FUNCTION = 1, FRAME_FILE, FRAME_LINE };
/* clang-format on */

struct open_packet packet_begin(GString *out, uint64_t time_ns, enum packet_field field)
{
	struct open_packet packet = { out, protobuf_begin(out, TRACE_PACKET), 0 };

	protobuf_put_number(out, PACKET_TIMESTAMP, time_ns);
	protobuf_put_number(out, PACKET_SEQUENCE_ID, SEQUENCE);
	packet.data_start = protobuf_begin(out, field);
	return packet;
}

void packet_end(struct open_packet packet)
{
	protobuf_end(packet.out, packet.data_start);
	protobuf_end(packet.out, packet.start);
}

void packet_put_text(GString *out, uint32_t field, const char *raw)
{
	size_t start = protobuf_begin(out, field);

	text_append(out, raw, -1, CHARSET_UTF8);
	protobuf_end(out, start);
}

static void put_clock(GString *out, uint32_t id, uint64_t time_ns)
{
	size_t start = protobuf_begin(out, CLOCKS_CLOCK);

	protobuf_put_number(out, CLOCK_ID, id);
	protobuf_put_number(out, CLOCK_TIMESTAMP, time_ns);
	protobuf_end(out, start);
}

/* Perfetto takes plain timestamps for its boot clock, so the source's clock stands for that. */
void packet_add_clocks(GString *out, uint64_t time_ns, int64_t wall_offset_ns)
{
	struct open_packet packet = packet_begin(out, time_ns, PACKET_CLOCK_SNAPSHOT);

	put_clock(out, CLOCK_ID_BOOTTIME, time_ns);
	if (wall_offset_ns)
		put_clock(out, CLOCK_ID_REALTIME, time_ns + (uint64_t)wall_offset_ns);
	packet_end(packet);
}

static struct open_packet begin_descriptor(GString *out, uint64_t time_ns, uint64_t track)
{
	struct open_packet packet = packet_begin(out, time_ns, PACKET_TRACK_DESCRIPTOR);

	protobuf_put_number(out, DESCRIPTOR_UUID, track);
	return packet;
}

void track_add_process(GString *out, uint64_t time_ns, uint64_t track, int32_t pid,
		       const char *name)
{
	struct open_packet packet = begin_descriptor(out, time_ns, track);
	size_t start = protobuf_begin(out, DESCRIPTOR_PROCESS);

	protobuf_put_number(out, PROCESS_PID, pid);
	packet_put_text(out, PROCESS_NAME, name);
	protobuf_end(out, start);
	packet_end(packet);
}

void track_add_thread(GString *out, uint64_t time_ns, uint64_t track, int32_t pid, int32_t tid,
		      const char *name)
{
	struct open_packet packet = begin_descriptor(out, time_ns, track);
	size_t start = protobuf_begin(out, DESCRIPTOR_THREAD);

	protobuf_put_number(out, THREAD_PID, pid);
	protobuf_put_number(out, THREAD_TID, tid);
	packet_put_text(out, THREAD_NAME, name);
	protobuf_end(out, start);
	packet_end(packet);
}

void track_add(GString *out, uint64_t time_ns, uint64_t track, uint64_t parent, const char *name,
	       bool is_counter)
{
	struct open_packet packet = begin_descriptor(out, time_ns, track);

	packet_put_text(out, DESCRIPTOR_NAME, name);
	if (parent)
		protobuf_put_number(out, DESCRIPTOR_PARENT, parent);
	if (is_counter)
		protobuf_end(out, protobuf_begin(out, DESCRIPTOR_COUNTER));
	packet_end(packet);
}

struct open_packet track_event_begin(GString *out, uint64_t time_ns, uint64_t track,
				     enum track_event_type type, const char *name)
{
	struct open_packet event = packet_begin(out, time_ns, PACKET_TRACK_EVENT);

	protobuf_put_number(out, TRACK_EVENT_TYPE, type);
	protobuf_put_number(out, TRACK_EVENT_TRACK, track);
	if (name)
		packet_put_text(out, TRACK_EVENT_NAME, name);
	return event;
}

static size_t begin_annotation(GString *out, const char *key)
{
	size_t start = protobuf_begin(out, TRACK_EVENT_ANNOTATION);

	protobuf_put_string(out, ANNOTATION_NAME, key);
	return start;
}

void track_event_add_text(struct open_packet event, const char *key, const char *raw)
{
	if (!raw)
		return;

	size_t start = begin_annotation(event.out, key);

	packet_put_text(event.out, ANNOTATION_STRING, raw);
	protobuf_end(event.out, start);
}

void track_event_add_number(struct open_packet event, const char *key, int64_t number)
{
	size_t start = begin_annotation(event.out, key);

	protobuf_put_number(event.out, ANNOTATION_INT, number);
	protobuf_end(event.out, start);
}

void track_event_add_stack(struct open_packet event, const struct callstack *stack)
{
	if (!stack)
		return;

	size_t stack_start = protobuf_begin(event.out, TRACK_EVENT_CALLSTACK);

	for (uint32_t i = stack->depth; i--;) {
		const struct callframe *frame = stack->frames[i];
		size_t start = protobuf_begin(event.out, CALLSTACK_FRAME);

		packet_put_text(event.out, FRAME_FUNCTION, frame->function);
		if (frame->file)
			packet_put_text(event.out, FRAME_FILE, frame->file);
		if (frame->line)
			protobuf_put_number(event.out, FRAME_LINE, frame->line);
		protobuf_end(event.out, start);
	}
	protobuf_end(event.out, stack_start);
}

void track_end_slice(GString *out, uint64_t time_ns, uint64_t track)
{
	packet_end(track_event_begin(out, time_ns, track, TRACK_SLICE_END, NULL));
}

void track_set_counter(GString *out, uint64_t time_ns, uint64_t track, int64_t value)
{
	struct open_packet event = track_event_begin(out, time_ns, track, TRACK_COUNTER, NULL);

	protobuf_put_number(out, TRACK_EVENT_COUNTER_VALUE, value);
	packet_end(event);
}

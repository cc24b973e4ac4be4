/* SPDX-License-Identifier: MIT */
/*
 * A CTF trace's metadata: its environment, its clock and its classes of streams and events.
 * The caller owns the trace, and one thread at a time may use it. The trace owns its classes, which
 * never move.
 */
#pragma once

#include "base/intmap.h"
#include "ctf/layout.h"

#define CTF_UUID_SIZE 16

enum ctf_scope {
	CTF_STREAM_CONTEXT, /* stream.event.context: LTTng's contexts */
	CTF_EVENT_CONTEXT,
	CTF_PAYLOAD,
	CTF_SCOPE_COUNT
};

/* A member at the top of a scope, found once by its name. All zeroes is a missing one. */
struct ctf_ref {
	const struct ctf_type *type;
	uint16_t index;
	uint8_t scope;
	uint8_t shift; /* 64 less the size of an integer */
	bool integer;
	bool is_signed;
	bool big;
	bool plain; /* a little-endian integer that always starts at byte `at` of its scope */
	uint32_t at;
};

struct ctf_clock {
	const char *name;
	const char *uuid; /* LTTng's is the boot id. May be NULL */
	uint64_t frequency;
	int64_t offset_ns; /* from the epoch to the clock's zero */
};

enum ctf_packet_field {
	CTF_MAGIC,
	CTF_STREAM_ID,
	CTF_INSTANCE_ID,
	CTF_BEGIN_TIME,
	CTF_END_TIME,
	CTF_CONTENT_SIZE,
	CTF_PACKET_SIZE,
	CTF_SEQUENCE_NUMBER,
	CTF_DISCARDED,
	CTF_CPU_ID,
	CTF_PACKET_FIELD_COUNT
};

/* The usual event header is an id and a time. Ids from `id_limit` on need the whole layout. */
struct ctf_short_header {
	uint64_t id_limit;
	uint64_t time_mask;
	uint32_t align_mask; /* in bytes */
	uint32_t time_align_mask; /* in bytes */
	uint8_t id_shift;
	uint8_t time_offset; /* in bytes, before alignment */
	uint8_t time_size; /* in bytes, from there to the end of the header */
	uint8_t time_shift;
	bool big;
};

/* LTTng's other form: the id `escape`, and then a wider id and a whole time. */
struct ctf_extended_header {
	uint64_t escape;
	uint32_t align_mask; /* this and the next two are in bytes */
	uint32_t time_offset;
	uint32_t size; /* 0 if there is no such form */
};

struct ctf_stream_class {
	struct ctf_short_header short_header;
	struct ctf_extended_header extended_header;
	struct ctf_event_class **low_events; /* by id */
	uint32_t low_count;
	struct intmap high_events;
	const struct ctf_layout *packet_context; /* each of these may be NULL */
	const struct ctf_layout *event_header;
	const struct ctf_layout *event_context;
	struct ctf_ref packet_fields[CTF_PACKET_FIELD_COUNT];
	struct ctf_trace *trace;
	uint64_t id;
};

struct ctf_event_class {
	const struct ctf_layout *scopes[CTF_SCOPE_COUNT]; /* only the payload is never NULL */
	/*
	 * Set by ctf_class_prepare() if the body is only a stream context and a payload, each of
	 * fixed size and unaligned: their sizes together, and their views but for `data`. Otherwise
	 * 0.
	 */
	uint32_t fixed_size;
	struct ctf_view fixed_context;
	struct ctf_view fixed_payload;
	void *user; /* for whoever reads the trace; NULL at first */
	const char *name;
	uint64_t id;
	struct ctf_stream_class *stream;
};

struct ctf_trace {
	struct ctf_pool pool;
	GHashTable *env; /* strings to strings; numbers are in decimal */
	GPtrArray *events; /* every struct ctf_event_class, in the order of declaration */
	struct intmap streams;
	struct ctf_clock clock;
	const struct ctf_layout *packet_header; /* or NULL */
	struct ctf_ref packet_fields[CTF_PACKET_FIELD_COUNT];
	uint8_t uuid[CTF_UUID_SIZE];
	bool has_uuid;
	uint8_t order;
	bool incomplete; /* the metadata stops in the middle of a declaration */
	struct tsdl *tsdl; /* the parser of CTF 1.8, or NULL */
	struct ctf2 *ctf2; /* likewise */
	void *user; /* for whoever reads the trace; NULL at first */
};

struct ctf_trace *ctf_trace_new(void);
void ctf_trace_free(struct ctf_trace *trace);

/*
 * Reads metadata: TSDL or CTF 2's JSON up to the first NUL, or packets of it. To follow metadata
 * that grows, call it again with all of it; only what is new is parsed. ERROR_UNSUPPORTED means
 * that it may be valid CTF of another kind. After a failure the earlier classes still work, but
 * none is added.
 */
bool ctf_trace_parse(struct ctf_trace *trace, const void *metadata, size_t size, GError **error);

/* NULL if it has no such entry. */
const char *ctf_trace_env(const struct ctf_trace *trace, const char *key);
int64_t ctf_trace_env_number(const struct ctf_trace *trace, const char *key, int64_t otherwise);

struct ctf_ref ctf_layout_member(const struct ctf_layout *layout, uint8_t scope, uint32_t index);
/* Names are without the leading underscore. `layout` may be NULL. */
struct ctf_ref ctf_layout_find(const struct ctf_layout *layout, uint8_t scope, const char *name);
struct ctf_ref ctf_find_field(const struct ctf_event_class *class, const char *name);
struct ctf_ref ctf_find_context(const struct ctf_event_class *class, const char *name);

/* For building classes without TSDL. Ids must be new, and the caller sets the layouts. */
struct ctf_stream_class *ctf_trace_add_stream(struct ctf_trace *trace, uint64_t id);
struct ctf_event_class *ctf_stream_add_event(struct ctf_stream_class *stream, uint64_t id,
					     const char *name);
/* Optional, once its layouts are set: lets ctf_read_body() take a shorter way where it can. */
void ctf_class_prepare(struct ctf_event_class *class);
/* Finds the fields of packets and the short form of event headers, once all layouts are set. */
void ctf_stream_prepare(struct ctf_stream_class *stream);

static inline struct ctf_event_class *ctf_stream_event(const struct ctf_stream_class *stream,
						       uint64_t id)
{
	if (G_LIKELY(id < stream->low_count))
		return stream->low_events[id];
	return intmap_get(&stream->high_events, id);
}

uint64_t ctf_cycles_to_ns(uint64_t cycles, uint64_t frequency);

/* The time since the clock's own zero: for LTTng, CLOCK_MONOTONIC. */
static inline uint64_t ctf_clock_ns(const struct ctf_clock *clock, uint64_t cycles)
{
	return G_LIKELY(clock->frequency == 1000000000)
		       ? cycles
		       : ctf_cycles_to_ns(cycles, clock->frequency);
}

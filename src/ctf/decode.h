/* SPDX-License-Identifier: MIT */
/*
 * Decodes CTF packets from memory, which must have CTF_SLACK readable bytes after its end. Nothing
 * here allocates or trusts the data. The caller owns the data, the cursor and the record, and uses
 * them on the thread that owns the trace.
 *
 *	ctf_packet_open(trace, data, size, &packet, &cursor);
 *	while (ctf_next(packet.stream, &cursor, &record) == CTF_OK)
 *		use(&record, ctf_clock_ns(&trace->clock, cursor.clock));
 *
 * A step that fails leaves the cursor as it was. To go on in a packet that has grown or moved, set
 * the cursor's `data`, `at`, `end` and `origin`, and keep its `clock`.
 */
#pragma once

#include "ctf/metadata.h"

struct ctf_packet {
	const struct ctf_stream_class *stream;
	uint32_t present; /* a bit for each enum ctf_packet_field that the packet has */
	/* Sizes in bits and times in cycles. A packet that is still being written has neither. */
	uint64_t fields[CTF_PACKET_FIELD_COUNT];
};

static inline bool ctf_packet_has(const struct ctf_packet *packet, enum ctf_packet_field field)
{
	return packet->present >> field & 1;
}

/*
 * Reads a packet's header and context. The cursor is then at its first event, with the clock at the
 * packet's beginning, and ends at `size`: the caller lowers that to the content's size if need be.
 */
enum ctf_status ctf_packet_open(const struct ctf_trace *trace, const void *data, size_t size,
				struct ctf_packet *packet, struct ctf_cursor *cursor);

/* One decoded event, which points into the data. The struct is large, so reuse one. */
struct ctf_record {
	struct ctf_event_class *class;
	struct ctf_view views[CTF_SCOPE_COUNT];
	uint32_t scratch[CTF_SCOPE_COUNT][CTF_MEMBER_LIMIT + 1];
};

static inline size_t ctf_align(const struct ctf_cursor *cursor, size_t at, size_t mask)
{
	/* Most traces align nothing, and a predicted branch is cheaper than the dependent sum. */
	if (G_LIKELY(!mask))
		return at;
	return at + (-(at + cursor->origin) & mask);
}

enum ctf_status ctf_read_long_header(const struct ctf_stream_class *stream,
				     struct ctf_cursor *cursor, struct ctf_event_class **class);

/* The first half of ctf_next(): enough to know an event's time. */
static inline enum ctf_status ctf_read_header(const struct ctf_stream_class *stream,
					      struct ctf_cursor *cursor,
					      struct ctf_event_class **class)
{
	const struct ctf_short_header *form = &stream->short_header;
	size_t at = ctf_align(cursor, cursor->at, form->align_mask);
	size_t time_at = ctf_align(cursor, at + form->time_offset, form->time_align_mask);
	uint64_t id, low;

	if (G_UNLIKELY(time_at + form->time_size > cursor->end))
		return ctf_read_long_header(stream, cursor, class);
	id = ctf_read_top(cursor->data + at, form->id_shift, form->big) >> form->id_shift;
	if (G_UNLIKELY(id >= form->id_limit || !(*class = ctf_stream_event(stream, id))))
		return ctf_read_long_header(stream, cursor, class);
	low = ctf_read_top(cursor->data + time_at, 0, form->big) >> form->time_shift;
	cursor->clock = ctf_clock_advance(cursor->clock, low, form->time_mask);
	cursor->at = time_at + form->time_size;
	return CTF_OK;
}

static inline enum ctf_status ctf_read_scope(const struct ctf_layout *layout,
					     struct ctf_cursor *cursor, struct ctf_view *view,
					     uint32_t *scratch)
{
	size_t at = ctf_align(cursor, cursor->at, layout->align_mask);
	enum ctf_status status;

	if (G_LIKELY(layout->offsets)) {
		if (G_UNLIKELY(at + layout->size > cursor->end))
			return CTF_SHORT;
		*view = (struct ctf_view){ cursor->data + at, layout->offsets, layout->size };
		cursor->at = at + layout->size;
		return CTF_OK;
	}
	status = ctf_layout_walk(layout, cursor, at, scratch);
	if (status == CTF_OK)
		*view = (struct ctf_view){ cursor->data + at, scratch, cursor->at - at };
	return status;
}

/* The second half of ctf_next(): the contexts and the payload. */
static inline enum ctf_status ctf_read_body(struct ctf_event_class *class,
					    struct ctf_cursor *cursor, struct ctf_record *record)
{
	enum ctf_status status = CTF_OK;
	size_t start = cursor->at;

	record->class = class;
	if (G_LIKELY(class->fixed_size && start + class->fixed_size <= cursor->end)) {
		const uint8_t *data = cursor->data + start;

		cursor->at = start + class->fixed_size;
		record->views[CTF_STREAM_CONTEXT] = class->fixed_context;
		record->views[CTF_STREAM_CONTEXT].data = data;
		record->views[CTF_PAYLOAD] = class->fixed_payload;
		record->views[CTF_PAYLOAD].data = data + class->fixed_context.size;
		return CTF_OK;
	}
	if (class->scopes[CTF_STREAM_CONTEXT])
		status = ctf_read_scope(class->scopes[CTF_STREAM_CONTEXT], cursor,
					&record->views[CTF_STREAM_CONTEXT],
					record->scratch[CTF_STREAM_CONTEXT]);
	if (G_UNLIKELY(class->scopes[CTF_EVENT_CONTEXT]) && status == CTF_OK)
		status = ctf_read_scope(class->scopes[CTF_EVENT_CONTEXT], cursor,
					&record->views[CTF_EVENT_CONTEXT],
					record->scratch[CTF_EVENT_CONTEXT]);
	if (G_LIKELY(status == CTF_OK))
		status = ctf_read_scope(class->scopes[CTF_PAYLOAD], cursor,
					&record->views[CTF_PAYLOAD], record->scratch[CTF_PAYLOAD]);
	if (G_UNLIKELY(status != CTF_OK))
		cursor->at = start;
	return status;
}

/* Reads the next event. On CTF_UNKNOWN, read the metadata again and retry. */
enum ctf_status ctf_next(const struct ctf_stream_class *stream, struct ctf_cursor *cursor,
			 struct ctf_record *record);

static inline int64_t ctf_top_value(const struct ctf_ref *ref, uint64_t top)
{
	return ref->is_signed ? (int64_t)top >> ref->shift : (int64_t)(top >> ref->shift);
}

/* `ref` must be an integer. */
int64_t ctf_view_int(const struct ctf_view *view, const struct ctf_ref *ref);

/* An integer of any size, or `otherwise` if the field is missing or is something else. */
static inline int64_t ctf_int(const struct ctf_record *record, const struct ctf_ref *ref,
			      int64_t otherwise)
{
	const struct ctf_view *view = &record->views[ref->scope];

	if (G_LIKELY(ref->plain))
		return ctf_top_value(ref, ctf_read_top(view->data + ref->at, ref->shift, false));
	return ref->integer ? ctf_view_int(view, ref) : otherwise;
}

/* Where a field that is not missing starts, and how many bytes there are up to the next. */
static inline const uint8_t *ctf_bytes(const struct ctf_record *record, const struct ctf_ref *ref,
				       size_t *size)
{
	const struct ctf_view *view = &record->views[ref->scope];
	uint32_t at = view->offsets[ref->index] / 8;

	*size = view->offsets[ref->index + 1] / 8 - at;
	return view->data + at;
}

/* A string or characters, which need not end in NUL. NULL if it is missing or is no text. */
const char *ctf_text(const struct ctf_record *record, const struct ctf_ref *ref, size_t *length);
/* An element of an array or sequence of whole-byte integers, or `otherwise`. */
int64_t ctf_element(const struct ctf_record *record, const struct ctf_ref *ref, uint32_t index,
		    int64_t otherwise);

/* A task's name, as a pointer to CTF_SLACK readable bytes. NULL if the field is no such text. */
static inline const char *ctf_comm(const struct ctf_record *record, const struct ctf_ref *ref)
{
	size_t size;

	if (!ref->type ||
	    !(ref->type->kind == CTF_STRING ||
	      (ref->type->kind == CTF_ARRAY && ref->type->text && ref->type->length >= CTF_SLACK)))
		return NULL;
	return (const char *)ctf_bytes(record, ref, &size);
}

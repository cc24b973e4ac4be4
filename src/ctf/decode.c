/* SPDX-License-Identifier: MIT */
#include "ctf/decode.h"

#define PACKET_MAGIC 0xc1fc1fc1

static enum ctf_status read_packet_scope(const struct ctf_layout *layout, struct ctf_cursor *cursor,
					 struct ctf_view *view, uint32_t *scratch)
{
	return layout ? ctf_read_scope(layout, cursor, view, scratch) : CTF_OK;
}

static inline void read_packet_fields(struct ctf_packet *packet, const struct ctf_ref *refs,
				      const struct ctf_view *view, int first, int end)
{
	for (int i = first; view->data && i < end; i++) {
		if (G_LIKELY(refs[i].plain))
			packet->fields[i] = ctf_read_top(view->data + refs[i].at, 0, false);
		else if (refs[i].integer)
			packet->fields[i] = ctf_view_int(view, &refs[i]);
		packet->fields[i] &= UINT64_MAX >> refs[i].shift;
		packet->present |= refs[i].integer << i;
	}
}

enum ctf_status ctf_packet_open(const struct ctf_trace *trace, const void *data, size_t size,
				struct ctf_packet *packet, struct ctf_cursor *cursor)
{
	struct ctf_cursor place = { .data = data, .end = size };
	uint32_t scratch[CTF_MEMBER_LIMIT + 1];
	struct ctf_view view = { 0 };
	enum ctf_status status;

	*packet = (struct ctf_packet){ 0 };
	status = read_packet_scope(trace->packet_header, &place, &view, scratch);
	if (status != CTF_OK)
		return status;
	read_packet_fields(packet, trace->packet_fields, &view, 0, CTF_BEGIN_TIME);
	if (ctf_packet_has(packet, CTF_MAGIC) && packet->fields[CTF_MAGIC] != PACKET_MAGIC)
		return CTF_DAMAGED;
	if (!ctf_packet_has(packet, CTF_STREAM_ID) && trace->streams.count == 1)
		packet->stream = intmap_next(&trace->streams, 0)->value;
	else
		packet->stream = intmap_get(&trace->streams, packet->fields[CTF_STREAM_ID]);
	if (!packet->stream)
		return CTF_UNKNOWN;
	status = read_packet_scope(packet->stream->packet_context, &place, &view, scratch);
	if (status != CTF_OK)
		return status;
	read_packet_fields(packet, packet->stream->packet_fields, &view, CTF_BEGIN_TIME,
			   CTF_PACKET_FIELD_COUNT);
	place.clock = packet->fields[CTF_BEGIN_TIME];
	*cursor = place;
	return CTF_OK;
}

static bool read_extended_header(const struct ctf_stream_class *stream, struct ctf_cursor *cursor)
{
	const struct ctf_short_header *start = &stream->short_header;
	const struct ctf_extended_header *form = &stream->extended_header;
	size_t at = ctf_align(cursor, cursor->at, start->align_mask);
	size_t rest = ctf_align(cursor, at + (64 - start->id_shift + 7) / 8, form->align_mask);

	if (!form->size || rest + form->size > cursor->end ||
	    ctf_read_top(cursor->data + at, start->id_shift, start->big) >> start->id_shift !=
		    form->escape)
		return false;
	cursor->id = ctf_read_top(cursor->data + rest, 32, start->big) >> 32;
	cursor->clock = ctf_read_top(cursor->data + rest + form->time_offset, 0, start->big);
	cursor->at = rest + form->size;
	return true;
}

static bool takes_room(const struct ctf_layout *layout)
{
	for (uint32_t i = 0; i < layout->root.member_count; i++)
		if (layout->root.members[i].size_bits || layout->root.members[i].kind == CTF_STRING)
			return true;
	return false;
}

enum ctf_status ctf_read_long_header(const struct ctf_stream_class *stream,
				     struct ctf_cursor *cursor, struct ctf_event_class **class)
{
	const struct ctf_layout *header = stream->event_header;
	uint32_t scratch[CTF_MEMBER_LIMIT + 1];
	struct ctf_cursor place = *cursor;
	enum ctf_status status = CTF_OK;

	if (cursor->at >= cursor->end)
		return CTF_END;
	place.id = 0;
	if (header && !read_extended_header(stream, &place))
		status = ctf_layout_walk(header, &place,
					 ctf_align(&place, place.at, header->align_mask), scratch);
	if (status != CTF_OK)
		return status;
	*class = ctf_stream_event(stream, place.id);
	if (!*class)
		return CTF_UNKNOWN;
	/* An event that takes no room would be read for ever. */
	if (place.at == cursor->at && !takes_room((*class)->scopes[CTF_PAYLOAD]))
		return CTF_DAMAGED;
	*cursor = place;
	return CTF_OK;
}

enum ctf_status ctf_next(const struct ctf_stream_class *stream, struct ctf_cursor *cursor,
			 struct ctf_record *record)
{
	size_t at = cursor->at;
	uint64_t clock = cursor->clock;
	struct ctf_event_class *class;
	enum ctf_status status = ctf_read_header(stream, cursor, &class);

	if (G_LIKELY(status == CTF_OK))
		status = ctf_read_body(class, cursor, record);
	if (G_UNLIKELY(status != CTF_OK)) {
		cursor->at = at;
		cursor->clock = clock;
	}
	return status;
}

/* The bytes of a list or a string, without a length that comes in front. */
static const uint8_t *contents(const struct ctf_record *record, const struct ctf_ref *ref,
			       size_t *size)
{
	const uint8_t *data = ctf_bytes(record, ref, size);

	if (ref->type->kind != CTF_SEQUENCE || ref->type->source)
		return data;
	*size -= sizeof(uint32_t);
	return data + sizeof(uint32_t);
}

const char *ctf_text(const struct ctf_record *record, const struct ctf_ref *ref, size_t *length)
{
	const char *text;

	*length = 0;
	if (!ref->type || ref->integer || !(ref->type->kind == CTF_STRING || ref->type->text))
		return NULL;
	text = (const char *)contents(record, ref, length);
	*length = strnlen(text, *length);
	return text;
}

int64_t ctf_element(const struct ctf_record *record, const struct ctf_ref *ref, uint32_t index,
		    int64_t otherwise)
{
	const struct ctf_type *element;
	const uint8_t *data;
	struct ctf_ref form;
	size_t size;

	if (!ref->type || (ref->type->kind != CTF_ARRAY && ref->type->kind != CTF_SEQUENCE))
		return otherwise;
	element = ref->type->members;
	data = contents(record, ref, &size);
	if (element->kind != CTF_INTEGER || element->size_bits % 8 ||
	    index >= size / (element->size_bits / 8))
		return otherwise;
	form = (struct ctf_ref){ .shift = 64 - element->size_bits,
				 .is_signed = element->is_signed };
	return ctf_top_value(&form, ctf_read_top(data + index * (element->size_bits / 8),
						 form.shift, element->order == CTF_BIG));
}

int64_t ctf_view_int(const struct ctf_view *view, const struct ctf_ref *ref)
{
	uint32_t at = view->offsets[ref->index];

	if (G_UNLIKELY(at % 8))
		return ctf_top_value(ref, ctf_read_bits(view->data, at, 64 - ref->shift, ref->big)
						  << ref->shift);
	return ctf_top_value(ref, ctf_read_top(view->data + at / 8, ref->shift, ref->big));
}

/* SPDX-License-Identifier: MIT */
#include "ctf/metadata.h"

#include "base/clock.h"
#include "ctf/ctf2.h"
#include "ctf/tsdl.h"

#define LOW_ID_LIMIT 4096

#define METADATA_MAGIC 0x75d11d57
/* The header of a packet of metadata. */
#define CONTENT_SIZE_AT 24
#define PACKET_SIZE_AT 28
#define SCHEMES_AT 32
#define MAJOR_VERSION_AT 35
#define HEADER_SIZE 37
#define CTF2_HEADER_SIZE 44

struct ctf_trace *ctf_trace_new(void)
{
	struct ctf_trace *trace = g_new0(struct ctf_trace, 1);

	ctf_pool_init(&trace->pool);
	trace->env = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	trace->events = g_ptr_array_new();
	trace->clock.frequency = NS_PER_S;
	return trace;
}

static void clear_stream(void *data)
{
	struct ctf_stream_class *stream = data;

	g_free(stream->low_events);
	intmap_clear(&stream->high_events, NULL);
}

void ctf_trace_free(struct ctf_trace *trace)
{
	if (!trace)
		return;
	tsdl_free(trace->tsdl);
	ctf2_free(trace->ctf2);
	intmap_clear(&trace->streams, clear_stream);
	g_ptr_array_unref(trace->events);
	g_hash_table_unref(trace->env);
	ctf_pool_clear(&trace->pool);
	g_free(trace);
}

static uint32_t read_word(const uint8_t *data, bool big)
{
	uint32_t word;

	memcpy(&word, data, sizeof(word));
	return big ? GUINT32_FROM_BE(word) : GUINT32_FROM_LE(word);
}

/* Joins the text of the packets. The last may be cut short. */
static bool unpack(const uint8_t *data, size_t size, bool big, GString *text, GError **error)
{
	for (size_t at = 0; at + HEADER_SIZE <= size;) {
		const uint8_t *packet = data + at;
		size_t content = read_word(packet + CONTENT_SIZE_AT, big) / 8;
		size_t whole = read_word(packet + PACKET_SIZE_AT, big) / 8;
		size_t header = packet[MAJOR_VERSION_AT] == 2 ? CTF2_HEADER_SIZE : HEADER_SIZE;

		if (!read_word(packet, big) || at + header > size)
			break;
		if (read_word(packet, big) != METADATA_MAGIC || content < header || whole < content)
			return error_set(error, ERROR_FAILED, "the packet at byte %zu is damaged",
					 at);
		if (packet[SCHEMES_AT] || packet[SCHEMES_AT + 1])
			return error_set(error, ERROR_UNSUPPORTED, "it is compressed or encrypted");
		g_string_append_len(text, (const char *)packet + header,
				    (gssize)(MIN(content, size - at) - header));
		at += whole;
	}
	return true;
}

bool ctf_trace_parse(struct ctf_trace *trace, const void *metadata, size_t size, GError **error)
{
	g_autoptr(GString) unpacked = g_string_new(NULL);
	const char *text = size ? metadata : "";

	if (size > CTF_METADATA_LIMIT)
		return error_set(error, ERROR_FAILED, "it is larger than the limit of %u MiB",
				 CTF_METADATA_LIMIT >> 20);
	for (int big = 0; big <= 1 && size >= sizeof(uint32_t); big++) {
		if (read_word(metadata, big) != METADATA_MAGIC)
			continue;
		if (!unpack(metadata, size, big, unpacked, error))
			return false;
		text = unpacked->str;
		size = unpacked->len;
		break;
	}
	size = strnlen(text, size);
	if (size && text[0] == CTF2_RECORD_SEPARATOR) {
		trace->ctf2 = trace->ctf2 ?: ctf2_new(trace);
		return ctf2_parse(trace->ctf2, text, size, error);
	}
	trace->tsdl = trace->tsdl ?: tsdl_new(trace);
	return tsdl_parse(trace->tsdl, text, size, error);
}

const char *ctf_trace_env(const struct ctf_trace *trace, const char *key)
{
	return g_hash_table_lookup(trace->env, key);
}

int64_t ctf_trace_env_number(const struct ctf_trace *trace, const char *key, int64_t otherwise)
{
	const char *text = ctf_trace_env(trace, key);
	gint64 number;

	if (!text || !g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, &number, NULL))
		return otherwise;
	return number;
}

uint64_t ctf_cycles_to_ns(uint64_t cycles, uint64_t frequency)
{
	uint64_t rest = cycles % frequency;

	return cycles / frequency * NS_PER_S + (rest <= UINT64_MAX / NS_PER_S
							? rest * NS_PER_S / frequency
							: rest / (frequency / NS_PER_S));
}

struct ctf_ref ctf_layout_member(const struct ctf_layout *layout, uint8_t scope, uint32_t index)
{
	const struct ctf_type *type;

	if (!layout || index >= layout->root.member_count)
		return (struct ctf_ref){ 0 };
	type = &layout->root.members[index];
	return (struct ctf_ref){
		.type = type,
		.index = index,
		.scope = scope,
		.integer = type->kind == CTF_INTEGER,
		.shift = type->kind == CTF_INTEGER ? 64 - type->size_bits : 0,
		.is_signed = type->is_signed,
		.big = type->order == CTF_BIG,
		.plain = type->kind == CTF_INTEGER && type->order != CTF_BIG && layout->offsets &&
			 layout->offsets[index] % 8 == 0,
		.at = layout->offsets ? layout->offsets[index] / 8 : 0,
	};
}

struct ctf_ref ctf_layout_find(const struct ctf_layout *layout, uint8_t scope, const char *name)
{
	for (uint32_t i = 0; layout && i < layout->root.member_count; i++)
		if (!strcmp(layout->root.members[i].name, name))
			return ctf_layout_member(layout, scope, i);
	return (struct ctf_ref){ 0 };
}

struct ctf_ref ctf_find_field(const struct ctf_event_class *class, const char *name)
{
	return ctf_layout_find(class->scopes[CTF_PAYLOAD], CTF_PAYLOAD, name);
}

struct ctf_ref ctf_find_context(const struct ctf_event_class *class, const char *name)
{
	struct ctf_ref ref =
		ctf_layout_find(class->scopes[CTF_STREAM_CONTEXT], CTF_STREAM_CONTEXT, name);

	return ref.type
		       ? ref
		       : ctf_layout_find(class->scopes[CTF_EVENT_CONTEXT], CTF_EVENT_CONTEXT, name);
}

struct ctf_stream_class *ctf_trace_add_stream(struct ctf_trace *trace, uint64_t id)
{
	struct ctf_stream_class *stream = ctf_pool_alloc(&trace->pool, sizeof(*stream));

	stream->trace = trace;
	stream->id = id;
	intmap_put(&trace->streams, id, stream);
	return stream;
}

struct ctf_event_class *ctf_stream_add_event(struct ctf_stream_class *stream, uint64_t id,
					     const char *name)
{
	struct ctf_trace *trace = stream->trace;
	struct ctf_event_class *class = ctf_pool_alloc(&trace->pool, sizeof(*class));

	class->name = g_string_chunk_insert(trace->pool.strings, name);
	class->id = id;
	class->stream = stream;
	if (stream->event_context &&
	    (stream->event_context->root.member_count || stream->event_context->align_mask))
		class->scopes[CTF_STREAM_CONTEXT] = stream->event_context;
	g_ptr_array_add(trace->events, class);
	if (id >= LOW_ID_LIMIT) {
		intmap_put(&stream->high_events, id, class);
		return class;
	}
	if (id >= stream->low_count) {
		stream->low_events = g_renew(struct ctf_event_class *, stream->low_events, id + 1);
		while (stream->low_count <= id)
			stream->low_events[stream->low_count++] = NULL;
	}
	stream->low_events[id] = class;
	return class;
}

void ctf_class_prepare(struct ctf_event_class *class)
{
	const struct ctf_layout *context = class->scopes[CTF_STREAM_CONTEXT];
	const struct ctf_layout *payload = class->scopes[CTF_PAYLOAD];

	if (class->scopes[CTF_EVENT_CONTEXT] || !payload->offsets || payload->align_mask ||
	    (context && (!context->offsets || context->align_mask)))
		return;
	if (context)
		class->fixed_context = (struct ctf_view){ NULL, context->offsets, context->size };
	class->fixed_payload = (struct ctf_view){ NULL, payload->offsets, payload->size };
	class->fixed_size = class->fixed_context.size + payload->size;
}

/* The time that follows the id in LTTng's compact form, and for which ids it does. */
static const struct ctf_type *compact_time(const struct ctf_type *variant,
					   const struct ctf_type *id, struct ctf_short_header *form,
					   uint32_t *align_bits)
{
	const struct ctf_type *option;

	if (!variant->label_count || variant->source_slot != id->slot || variant->labels[0].low ||
	    variant->choices[0] >= variant->member_count)
		return NULL;
	option = &variant->members[variant->choices[0]];
	if (option->kind != CTF_STRUCT || option->member_count != 1)
		return NULL;
	form->id_limit = variant->labels[0].high + 1;
	*align_bits = option->align_bits;
	return option->members;
}

static struct ctf_short_header short_header_of(const struct ctf_layout *header)
{
	struct ctf_short_header form = { .id_limit = UINT64_MAX }, none = { .time_size = 1 };
	const struct ctf_type *id, *time;
	uint32_t align_bits, skip = 0;

	if (!header || header->root.member_count != 2)
		return none;
	id = &header->root.members[0];
	time = &header->root.members[1];
	align_bits = time->align_bits;
	if (time->kind == CTF_VARIANT)
		time = compact_time(time, id, &form, &align_bits);
	if (id->role != CTF_ROLE_ID || id->is_signed || !time || time->role != CTF_ROLE_CLOCK ||
	    time->order != id->order)
		return none;
	if (align_bits == 1)
		skip = id->size_bits % 8;
	else if (align_bits < 8)
		return none;
	if (skip + time->size_bits > 64)
		return none;
	form.big = id->order == CTF_BIG;
	form.align_mask = header->align_mask;
	form.id_shift = 64 - id->size_bits;
	form.time_offset = (id->size_bits - skip + 7) / 8;
	form.time_align_mask = MAX(align_bits / 8, 1) - 1;
	form.time_size = (skip + time->size_bits) / 8;
	form.time_shift = form.big ? 64 - skip - time->size_bits : skip;
	form.time_mask = ctf_mask(time->size_bits);
	return form;
}

static bool is_word(const struct ctf_type *type, enum ctf_role role, uint32_t bits, uint8_t order)
{
	return type->role == role && type->size_bits == bits && type->align_bits >= 8 &&
	       type->order == order && !type->is_signed;
}

/* Of a header that has a short form. */
static struct ctf_extended_header extended_header_of(const struct ctf_layout *header)
{
	const struct ctf_type *id = &header->root.members[0], *variant = id + 1, *option;
	struct ctf_extended_header none = { 0 };

	if (variant->kind != CTF_VARIANT || variant->label_count != 2 ||
	    variant->labels[1].low <= variant->labels[0].high ||
	    variant->choices[1] >= variant->member_count)
		return none;
	option = &variant->members[variant->choices[1]];
	if (option->kind != CTF_STRUCT || option->member_count != 2 ||
	    !is_word(&option->members[0], CTF_ROLE_ID, 32, id->order) ||
	    !is_word(&option->members[1], CTF_ROLE_CLOCK, 64, id->order))
		return none;
	return (struct ctf_extended_header){ .escape = variant->labels[1].low,
					     .align_mask = option->align_bits / 8 - 1,
					     .time_offset =
						     option->size_bits / 8 - sizeof(uint64_t),
					     .size = option->size_bits / 8 };
}

static struct ctf_ref find_packet_field(const struct ctf_layout *layout,
					enum ctf_packet_field field)
{
	static const struct {
		const char *name;
		enum ctf_role role;
	} fields[CTF_PACKET_FIELD_COUNT] = {
		[CTF_MAGIC] = { "magic", CTF_ROLE_MAGIC },
		[CTF_STREAM_ID] = { "stream_id", CTF_ROLE_STREAM_ID },
		[CTF_INSTANCE_ID] = { "stream_instance_id", CTF_ROLE_INSTANCE_ID },
		[CTF_BEGIN_TIME] = { "timestamp_begin", CTF_ROLE_CLOCK },
		[CTF_END_TIME] = { "timestamp_end", CTF_ROLE_END_TIME },
		[CTF_CONTENT_SIZE] = { "content_size", CTF_ROLE_CONTENT_SIZE },
		[CTF_PACKET_SIZE] = { "packet_size", CTF_ROLE_PACKET_SIZE },
		[CTF_SEQUENCE_NUMBER] = { "packet_seq_num", CTF_ROLE_SEQUENCE_NUMBER },
		[CTF_DISCARDED] = { "events_discarded", CTF_ROLE_DISCARDED },
		[CTF_CPU_ID] = { "cpu_id", CTF_ROLE_BY_NAME },
	};

	for (uint32_t i = 0; layout && i < layout->root.member_count; i++) {
		const struct ctf_type *member = &layout->root.members[i];
		bool by_name =
			member->role == CTF_ROLE_BY_NAME || fields[field].role == CTF_ROLE_BY_NAME;

		if (by_name ? !strcmp(member->name, fields[field].name)
			    : member->role == fields[field].role)
			return ctf_layout_member(layout, 0, i);
	}
	return (struct ctf_ref){ 0 };
}

void ctf_stream_prepare(struct ctf_stream_class *stream)
{
	struct ctf_trace *trace = stream->trace;

	for (int i = 0; i < CTF_BEGIN_TIME; i++)
		trace->packet_fields[i] = find_packet_field(trace->packet_header, i);
	for (int i = CTF_BEGIN_TIME; i < CTF_PACKET_FIELD_COUNT; i++)
		stream->packet_fields[i] = find_packet_field(stream->packet_context, i);
	stream->short_header = short_header_of(stream->event_header);
	if (stream->short_header.id_limit)
		stream->extended_header = extended_header_of(stream->event_header);
}

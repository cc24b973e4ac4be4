/* SPDX-License-Identifier: MIT */
#include "ingest/trace/babeltrace_mirror.h"

#include <inttypes.h>

#include "base/clock.h"

#define IS(type, family) bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_##family)

static void mirror_env(struct ctf_trace *trace, const bt_trace *original)
{
	for (uint64_t i = 0; i < bt_trace_get_environment_entry_count(original); i++) {
		const bt_value *value;
		const char *key;

		bt_trace_borrow_environment_entry_by_index_const(original, i, &key, &value);
		g_hash_table_insert(
			trace->env, g_strdup(key),
			bt_value_is_string(value)
				? g_strdup(bt_value_string_get(value))
				: g_strdup_printf("%" PRId64, bt_value_integer_signed_get(value)));
	}
}

struct ctf_trace *mirror_trace(const bt_stream *stream)
{
	const bt_clock_class *clock = bt_stream_class_borrow_default_clock_class_const(
		bt_stream_borrow_class_const(stream));
	struct ctf_trace *trace = ctf_trace_new();
	uint64_t cycles;
	int64_t seconds;

	mirror_env(trace, bt_stream_borrow_trace_const(stream));
	if (!clock)
		return trace;
	bt_clock_class_get_offset(clock, &seconds, &cycles);
	trace->clock.frequency = bt_clock_class_get_frequency(clock);
	trace->clock.offset_ns =
		(int64_t)((uint64_t)seconds * NS_PER_S + ctf_clock_ns(&trace->clock, cycles));
	if (bt_clock_class_get_uuid(clock)) {
		g_autofree char *uuid =
			g_base64_encode(bt_clock_class_get_uuid(clock), CTF_UUID_SIZE);

		trace->clock.uuid = g_string_chunk_insert(trace->pool.strings, uuid);
	}
	return trace;
}

static void add_signed_labels(GArray *labels, const bt_field_class *class, uint64_t index)
{
	const bt_field_class_enumeration_signed_mapping *mapping =
		bt_field_class_enumeration_signed_borrow_mapping_by_index_const(class, index);
	const bt_integer_range_set_signed *set =
		bt_field_class_enumeration_signed_mapping_borrow_ranges_const(mapping);

	for (uint64_t i = 0; i < bt_integer_range_set_get_range_count((const void *)set); i++) {
		const bt_integer_range_signed *range =
			bt_integer_range_set_signed_borrow_range_by_index_const(set, i);
		struct ctf_label label = {
			bt_field_class_enumeration_mapping_get_label((const void *)mapping),
			bt_integer_range_signed_get_lower(range),
			bt_integer_range_signed_get_upper(range),
		};

		g_array_append_val(labels, label);
	}
}

static void add_unsigned_labels(GArray *labels, const bt_field_class *class, uint64_t index)
{
	const bt_field_class_enumeration_unsigned_mapping *mapping =
		bt_field_class_enumeration_unsigned_borrow_mapping_by_index_const(class, index);
	const bt_integer_range_set_unsigned *set =
		bt_field_class_enumeration_unsigned_mapping_borrow_ranges_const(mapping);

	for (uint64_t i = 0; i < bt_integer_range_set_get_range_count((const void *)set); i++) {
		const bt_integer_range_unsigned *range =
			bt_integer_range_set_unsigned_borrow_range_by_index_const(set, i);
		struct ctf_label label = {
			bt_field_class_enumeration_mapping_get_label((const void *)mapping),
			bt_integer_range_unsigned_get_lower(range),
			bt_integer_range_unsigned_get_upper(range),
		};

		g_array_append_val(labels, label);
	}
}

static void mirror_labels(struct ctf_pool *pool, const bt_field_class *class, struct ctf_type *type)
{
	g_autoptr(GArray) labels = g_array_new(false, false, sizeof(struct ctf_label));
	struct ctf_label *kept;

	for (uint64_t i = 0; i < bt_field_class_enumeration_get_mapping_count(class); i++)
		(type->is_signed ? add_signed_labels : add_unsigned_labels)(labels, class, i);
	kept = ctf_pool_alloc(pool, labels->len * sizeof(*kept));
	for (guint i = 0; i < labels->len; i++) {
		kept[i] = g_array_index(labels, struct ctf_label, i);
		kept[i].name = g_string_chunk_insert_const(pool->strings, kept[i].name);
	}
	type->labels = kept;
	type->label_count = labels->len;
}

/* Every number takes 64 bits. */
static void mirror_scalar(struct ctf_pool *pool, const bt_field_class *class, struct ctf_type *type)
{
	bt_field_class_type kind = bt_field_class_get_type(class);

	type->kind = IS(kind, STRING) ? CTF_STRING : IS(kind, REAL) ? CTF_REAL : CTF_INTEGER;
	type->size_bits = IS(kind, STRING) ? 0 : 64;
	type->is_signed = IS(kind, SIGNED_INTEGER);
	type->hex = IS(kind, INTEGER) &&
		    bt_field_class_integer_get_preferred_display_base(class) ==
			    BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL;
	if (IS(kind, ENUMERATION))
		mirror_labels(pool, class, type);
}

static const bt_field_class *inner_class(const bt_field_class *class, uint64_t index,
					 const char **name)
{
	bt_field_class_type kind = bt_field_class_get_type(class);

	if (IS(kind, STRUCTURE)) {
		const bt_field_class_structure_member *member =
			bt_field_class_structure_borrow_member_by_index_const(class, index);

		*name = bt_field_class_structure_member_get_name(member);
		return bt_field_class_structure_member_borrow_field_class_const(member);
	}
	if (IS(kind, VARIANT)) {
		const bt_field_class_variant_option *option =
			bt_field_class_variant_borrow_option_by_index_const(class, index);

		*name = bt_field_class_variant_option_get_name(option);
		return bt_field_class_variant_option_borrow_field_class_const(option);
	}
	return IS(kind, ARRAY) ? bt_field_class_array_borrow_element_field_class_const(class)
			       : bt_field_class_option_borrow_field_class_const(class);
}

static bool mirror_type(struct ctf_pool *pool, const bt_field_class *class, struct ctf_type *type,
			unsigned int depth, GError **error)
{
	bt_field_class_type kind = bt_field_class_get_type(class);

	type->align_bits = 8;
	if (IS(kind, STRUCTURE)) {
		type->kind = CTF_STRUCT;
		type->member_count = bt_field_class_structure_get_member_count(class);
	} else if (IS(kind, VARIANT)) {
		type->kind = CTF_VARIANT;
		type->member_count = bt_field_class_variant_get_option_count(class);
	} else if (IS(kind, ARRAY) || IS(kind, OPTION)) {
		type->kind = CTF_SEQUENCE;
		type->member_count = 1;
	} else {
		mirror_scalar(pool, class, type);
		return true;
	}
	if (depth == CTF_DEPTH_LIMIT)
		return error_set(error, ERROR_FAILED, "types nest deeper than the limit of %d",
				 CTF_DEPTH_LIMIT);
	type->members = ctf_pool_types(pool, type->member_count, error);
	for (uint32_t i = 0; type->members && i < type->member_count; i++) {
		const char *name = NULL;

		if (!mirror_type(pool, inner_class(class, i, &name), &type->members[i], depth + 1,
				 error))
			return false;
		if (name)
			type->members[i].name = g_string_chunk_insert_const(pool->strings, name);
	}
	return type->members;
}

/* A scope that the original lacks is empty. */
static const struct ctf_layout *mirror_scope(struct ctf_trace *trace, const bt_field_class *class,
					     GError **error)
{
	struct ctf_type type = { .kind = CTF_STRUCT };

	if (class && !mirror_type(&trace->pool, class, &type, 0, error))
		return NULL;
	return ctf_layout_new(&trace->pool, &type, CTF_PAYLOAD_SCOPE, CTF_HOST_ORDER, error);
}

static struct ctf_stream_class *mirror_stream(struct ctf_trace *trace,
					      const bt_stream_class *original, GError **error)
{
	struct ctf_stream_class *stream =
		intmap_get(&trace->streams, bt_stream_class_get_id(original));
	const struct ctf_layout *packet, *context;

	if (stream)
		return stream;
	packet = mirror_scope(
		trace, bt_stream_class_borrow_packet_context_field_class_const(original), error);
	context = !packet ? NULL
			  : mirror_scope(
				    trace,
				    bt_stream_class_borrow_event_common_context_field_class_const(
					    original),
				    error);
	if (!context)
		return NULL;
	stream = ctf_trace_add_stream(trace, bt_stream_class_get_id(original));
	stream->packet_context = packet;
	stream->event_context = context;
	ctf_stream_prepare(stream);
	return stream;
}

static bool mirror_event_class(struct ctf_stream_class *stream, const bt_event_class *original,
			       GError **error)
{
	const struct ctf_layout *context, *payload;
	struct ctf_event_class *class;

	if (ctf_stream_event(stream, bt_event_class_get_id(original)))
		return true;
	context = mirror_scope(stream->trace,
			       bt_event_class_borrow_specific_context_field_class_const(original),
			       error);
	if (!context)
		return false;
	payload = mirror_scope(stream->trace,
			       bt_event_class_borrow_payload_field_class_const(original), error);
	if (!payload)
		return false;
	class = ctf_stream_add_event(stream, bt_event_class_get_id(original),
				     bt_event_class_get_name(original) ?: "unnamed");
	class->scopes[CTF_EVENT_CONTEXT] = context;
	class->scopes[CTF_PAYLOAD] = payload;
	return true;
}

bool mirror_classes(struct ctf_trace *trace, const bt_trace_class *original, GError **error)
{
	for (uint64_t i = 0; i < bt_trace_class_get_stream_class_count(original); i++) {
		const bt_stream_class *class =
			bt_trace_class_borrow_stream_class_by_index_const(original, i);
		struct ctf_stream_class *stream = mirror_stream(trace, class, error);

		if (!stream)
			return false;
		for (uint64_t j = 0; j < bt_stream_class_get_event_class_count(class); j++)
			if (!mirror_event_class(
				    stream,
				    bt_stream_class_borrow_event_class_by_index_const(class, j),
				    error))
				return false;
	}
	return true;
}

static uint64_t bits_of(const bt_field *field, bt_field_class_type kind)
{
	double real;
	uint64_t bits;

	if (IS(kind, SIGNED_INTEGER))
		return bt_field_integer_signed_get_value(field);
	if (IS(kind, UNSIGNED_INTEGER))
		return bt_field_integer_unsigned_get_value(field);
	if (IS(kind, BOOL))
		return bt_field_bool_get_value(field);
	if (IS(kind, BIT_ARRAY))
		return bt_field_bit_array_get_value_as_integer(field);
	if (!IS(kind, REAL))
		return 0;
	real = IS(kind, SINGLE_PRECISION_REAL) ? bt_field_real_single_precision_get_value(field)
					       : bt_field_real_double_precision_get_value(field);
	memcpy(&bits, &real, sizeof(bits));
	return bits;
}

static void write_prefix(GByteArray *bytes, uint32_t value)
{
	g_byte_array_append(bytes, (const uint8_t *)&value, sizeof(value));
}

static void write_field(GByteArray *bytes, const bt_field *field)
{
	bt_field_class_type kind;

	if (!field)
		return;
	kind = bt_field_get_class_type(field);
	if (IS(kind, STRUCTURE)) {
		uint64_t count = bt_field_class_structure_get_member_count(
			bt_field_borrow_class_const(field));

		for (uint64_t i = 0; i < count; i++)
			write_field(bytes, bt_field_structure_borrow_member_field_by_index_const(
						   field, i));
	} else if (IS(kind, STRING)) {
		const char *text =
			bt_field_string_get_length(field) ? bt_field_string_get_value(field) : "";

		g_byte_array_append(bytes, (const uint8_t *)text, strlen(text) + 1);
	} else if (IS(kind, ARRAY)) {
		write_prefix(bytes, bt_field_array_get_length(field));
		for (uint64_t i = 0; i < bt_field_array_get_length(field); i++)
			write_field(bytes,
				    bt_field_array_borrow_element_field_by_index_const(field, i));
	} else if (IS(kind, OPTION)) {
		write_prefix(bytes, bt_field_option_borrow_field_const(field) != NULL);
		write_field(bytes, bt_field_option_borrow_field_const(field));
	} else if (IS(kind, VARIANT)) {
		write_prefix(bytes, bt_field_variant_get_selected_option_index(field));
		write_field(bytes, bt_field_variant_borrow_selected_option_field_const(field));
	} else {
		uint64_t bits = bits_of(field, kind);

		g_byte_array_append(bytes, (const uint8_t *)&bits, sizeof(bits));
	}
}

void mirror_event(GByteArray *bytes, const bt_event *event)
{
	write_field(bytes, bt_event_borrow_common_context_field_const(event));
	write_field(bytes, bt_event_borrow_specific_context_field_const(event));
	write_field(bytes, bt_event_borrow_payload_field_const(event));
}

uint64_t mirror_cpu(const bt_packet *packet, uint64_t otherwise)
{
	const bt_field *context = bt_packet_borrow_context_field_const(packet);
	const bt_field *cpu =
		context ? bt_field_structure_borrow_member_field_by_name_const(context, "cpu_id")
			: NULL;

	return cpu && IS(bt_field_get_class_type(cpu), INTEGER)
		       ? bits_of(cpu, bt_field_get_class_type(cpu))
		       : otherwise;
}

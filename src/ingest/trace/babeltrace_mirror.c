/* SPDX-License-Identifier: MIT */
#include "ingest/trace/babeltrace_mirror.h"

#include <inttypes.h>

#define IS(type, family) bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_##family)

/* The text by which traces of one boot are known, or NULL. */
static char *identify_clock(const bt_clock_class *clock)
{
#if GRAPH_MIP_VERSION
	return g_strdup(bt_clock_class_get_uid(clock));
#else
	bt_uuid uuid = bt_clock_class_get_uuid(clock);

	return uuid ? g_base64_encode(uuid, CTF_UUID_SIZE) : NULL;
#endif
}

static void mirror_clock(GByteArray *body, const bt_clock_class *clock)
{
	g_autofree char *identity = identify_clock(clock);
	uint64_t cycles;
	int64_t seconds;

	bt_clock_class_get_offset(clock, &seconds, &cycles);
	body_put_number(body, bt_clock_class_get_frequency(clock));
	body_put_number(body, seconds);
	body_put_number(body, cycles);
	body_put_text(body, identity);
}

void mirror_trace(GByteArray *body, const bt_stream *stream)
{
	const bt_trace *trace = bt_stream_borrow_trace_const(stream);
	const bt_clock_class *clock = bt_stream_class_borrow_default_clock_class_const(
		bt_stream_borrow_class_const(stream));

	if (clock)
		mirror_clock(body, clock);
	else
		body_put_number(body, 0);
	for (uint64_t i = 0; i < bt_trace_get_environment_entry_count(trace); i++) {
		const bt_value *value;
		const char *key;

		bt_trace_borrow_environment_entry_by_index_const(trace, i, &key, &value);

		g_autofree char *text =
			bt_value_is_string(value)
				? g_strdup(bt_value_string_get(value))
				: g_strdup_printf("%" PRId64, bt_value_integer_signed_get(value));

		body_put_text(body, key);
		body_put_text(body, text);
	}
}

static void put_label(GByteArray *body, const void *mapping, uint64_t lower, uint64_t upper)
{
	body_put_number(body, true);
	body_put_text(body, bt_field_class_enumeration_mapping_get_label(mapping));
	body_put_number(body, lower);
	body_put_number(body, upper);
}

static void put_signed_labels(GByteArray *body, const bt_field_class *class, uint64_t index)
{
	const bt_field_class_enumeration_signed_mapping *mapping =
		bt_field_class_enumeration_signed_borrow_mapping_by_index_const(class, index);
	const bt_integer_range_set_signed *set =
		bt_field_class_enumeration_signed_mapping_borrow_ranges_const(mapping);

	for (uint64_t i = 0; i < bt_integer_range_set_get_range_count((const void *)set); i++) {
		const bt_integer_range_signed *range =
			bt_integer_range_set_signed_borrow_range_by_index_const(set, i);

		put_label(body, mapping, bt_integer_range_signed_get_lower(range),
			  bt_integer_range_signed_get_upper(range));
	}
}

static void put_unsigned_labels(GByteArray *body, const bt_field_class *class, uint64_t index)
{
	const bt_field_class_enumeration_unsigned_mapping *mapping =
		bt_field_class_enumeration_unsigned_borrow_mapping_by_index_const(class, index);
	const bt_integer_range_set_unsigned *set =
		bt_field_class_enumeration_unsigned_mapping_borrow_ranges_const(mapping);

	for (uint64_t i = 0; i < bt_integer_range_set_get_range_count((const void *)set); i++) {
		const bt_integer_range_unsigned *range =
			bt_integer_range_set_unsigned_borrow_range_by_index_const(set, i);

		put_label(body, mapping, bt_integer_range_unsigned_get_lower(range),
			  bt_integer_range_unsigned_get_upper(range));
	}
}

/* Its labels follow, each after a true, and then a false. */
static void put_scalar(GByteArray *body, struct ctf_type type)
{
	body_put_number(body, type.kind);
	body_put_number(body, type.size_bits);
	body_put_number(body, type.is_signed);
	body_put_number(body, type.hex);
}

/* Its members follow, each as a name and a type. */
static void put_compound(GByteArray *body, struct ctf_type type)
{
	body_put_number(body, type.kind);
	body_put_number(body, type.member_count);
}

/* Every number takes 64 bits. */
static void mirror_scalar(GByteArray *body, const bt_field_class *class)
{
	bt_field_class_type kind = bt_field_class_get_type(class);
	struct ctf_type type = { .size_bits = IS(kind, STRING) ? 0 : 64 };
	uint64_t mappings =
		IS(kind, ENUMERATION) ? bt_field_class_enumeration_get_mapping_count(class) : 0;

	type.kind = IS(kind, STRING) ? CTF_STRING : IS(kind, REAL) ? CTF_REAL : CTF_INTEGER;
	type.is_signed = IS(kind, SIGNED_INTEGER);
	type.hex = IS(kind, INTEGER) &&
		   bt_field_class_integer_get_preferred_display_base(class) ==
			   BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL;
	put_scalar(body, type);
	for (uint64_t i = 0; i < mappings; i++)
		(type.is_signed ? put_signed_labels : put_unsigned_labels)(body, class, i);
	body_put_number(body, false);
}

#if GRAPH_MIP_VERSION
static void mirror_blob(GByteArray *body)
{
	put_compound(body, (struct ctf_type){ .kind = CTF_SEQUENCE, .member_count = 1 });
	body_put_text(body, NULL);
	put_scalar(body, (struct ctf_type){ .kind = CTF_INTEGER, .size_bits = 8 });
	body_put_number(body, false);
}
#endif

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

		/* CTF 2 lets an option go without a name. */
		*name = bt_field_class_variant_option_get_name(option) ?: "unnamed";
		return bt_field_class_variant_option_borrow_field_class_const(option);
	}
	return IS(kind, ARRAY) ? bt_field_class_array_borrow_element_field_class_const(class)
			       : bt_field_class_option_borrow_field_class_const(class);
}

/* A scope that the original lacks has no class, and is empty. */
static void mirror_type(GByteArray *body, const bt_field_class *class)
{
	bt_field_class_type kind =
		class ? bt_field_class_get_type(class) : BT_FIELD_CLASS_TYPE_STRUCTURE;
	struct ctf_type type = { 0 };

	if (IS(kind, STRUCTURE)) {
		type.kind = CTF_STRUCT;
		type.member_count = class ? bt_field_class_structure_get_member_count(class) : 0;
	} else if (IS(kind, VARIANT)) {
		type.kind = CTF_VARIANT;
		type.member_count = bt_field_class_variant_get_option_count(class);
	} else if (IS(kind, ARRAY) || IS(kind, OPTION)) {
		type.kind = CTF_SEQUENCE;
		type.member_count = 1;
#if GRAPH_MIP_VERSION
	} else if (IS(kind, BLOB)) {
		mirror_blob(body);
		return;
#endif
	} else {
		mirror_scalar(body, class);
		return;
	}
	put_compound(body, type);
	for (uint32_t i = 0; i < type.member_count; i++) {
		const char *name = NULL;
		const bt_field_class *inner = inner_class(class, i, &name);

		body_put_text(body, name);
		mirror_type(body, inner);
	}
}

void mirror_stream_class(GByteArray *body, const bt_stream_class *class)
{
	mirror_type(body, bt_stream_class_borrow_packet_context_field_class_const(class));
	mirror_type(body, bt_stream_class_borrow_event_common_context_field_class_const(class));
}

void mirror_event_class(GByteArray *body, const bt_event_class *class)
{
	body_put_number(body, bt_event_class_get_id(class));
	body_put_text(body, bt_event_class_get_name(class));
	mirror_type(body, bt_event_class_borrow_specific_context_field_class_const(class));
	mirror_type(body, bt_event_class_borrow_payload_field_class_const(class));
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

static void write_prefix(GByteArray *body, uint32_t value)
{
	g_byte_array_append(body, (const uint8_t *)&value, sizeof(value));
}

static void write_field(GByteArray *body, const bt_field *field)
{
	bt_field_class_type kind;

	if (!field)
		return;
	kind = bt_field_get_class_type(field);
	if (IS(kind, STRUCTURE)) {
		uint64_t count = bt_field_class_structure_get_member_count(
			bt_field_borrow_class_const(field));

		for (uint64_t i = 0; i < count; i++)
			write_field(body, bt_field_structure_borrow_member_field_by_index_const(
						  field, i));
	} else if (IS(kind, STRING)) {
		body_put_text(body, bt_field_string_get_length(field)
					    ? bt_field_string_get_value(field)
					    : "");
#if GRAPH_MIP_VERSION
	} else if (IS(kind, BLOB)) {
		write_prefix(body, bt_field_blob_get_length(field));
		g_byte_array_append(body, bt_field_blob_get_data_const(field),
				    bt_field_blob_get_length(field));
#endif
	} else if (IS(kind, ARRAY)) {
		write_prefix(body, bt_field_array_get_length(field));
		for (uint64_t i = 0; i < bt_field_array_get_length(field); i++)
			write_field(body,
				    bt_field_array_borrow_element_field_by_index_const(field, i));
	} else if (IS(kind, OPTION)) {
		write_prefix(body, bt_field_option_borrow_field_const(field) != NULL);
		write_field(body, bt_field_option_borrow_field_const(field));
	} else if (IS(kind, VARIANT)) {
		write_prefix(body, bt_field_variant_get_selected_option_index(field));
		write_field(body, bt_field_variant_borrow_selected_option_field_const(field));
	} else {
		body_put_number(body, bits_of(field, kind));
	}
}

void mirror_event(GByteArray *body, const bt_event *event)
{
	write_field(body, bt_event_borrow_common_context_field_const(event));
	write_field(body, bt_event_borrow_specific_context_field_const(event));
	write_field(body, bt_event_borrow_payload_field_const(event));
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

/* SPDX-License-Identifier: MIT */
/* Turns CTF 2's field classes into types. */
#include <inttypes.h>

#include "ctf/ctf2.h"

#define ALIGNMENT_LIMIT (1U << 20) /* bits */

typedef void type_reader(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
			 unsigned int depth);

static size_t length_of(const json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

/* Zeroed room for `count` of something, or NULL after a failure. */
static void *allocate(struct ctf2 *ctf2, size_t count, size_t size)
{
	struct ctf_pool *pool = &ctf2->trace->pool;

	if (ctf2->error || !ctf_pool_charge(pool, count, &ctf2->error))
		return NULL;
	return ctf_pool_alloc(pool, count * size);
}

static bool add_members(struct ctf2 *ctf2, struct ctf_type *type, size_t count)
{
	type->members = allocate(ctf2, count, sizeof(*type->members));
	type->member_count = type->members ? count : 0;
	return type->members;
}

static uint32_t read_alignment(struct ctf2 *ctf2, json_object *class, const char *key)
{
	uint64_t bits = ctf2_number(ctf2, class, key, 1);

	if (!bits || bits & (bits - 1) || bits > ALIGNMENT_LIMIT)
		ctf2_fail(ctf2, "'%s' is no power of two up to %u", key, ALIGNMENT_LIMIT);
	return bits;
}

/* ---- Numbers ---- */

static uint64_t read_bound(struct ctf2 *ctf2, json_object *range, size_t index)
{
	bool is_pair = json_object_is_type(range, json_type_array) && length_of(range) == 2;
	json_object *bound = is_pair ? json_object_array_get_idx(range, index) : NULL;
	int64_t as_signed = json_object_get_int64(bound);

	if (!json_object_is_type(bound, json_type_int))
		ctf2_fail(ctf2, "a range is no pair of integers");
	return as_signed < 0 ? (uint64_t)as_signed : json_object_get_uint64(bound);
}

static void append_ranges(struct ctf2 *ctf2, GArray *labels, const char *name, json_object *ranges)
{
	for (size_t i = 0; i < length_of(ranges); i++) {
		json_object *range = json_object_array_get_idx(ranges, i);
		struct ctf_label label = { name, read_bound(ctf2, range, 0),
					   read_bound(ctf2, range, 1) };

		g_array_append_val(labels, label);
	}
}

static const void *keep_array(struct ctf2 *ctf2, GArray *array)
{
	size_t size = g_array_get_element_size(array);
	void *copy = array->len ? allocate(ctf2, array->len, size) : NULL;

	return copy ? memcpy(copy, array->data, array->len * size) : NULL;
}

static void read_mappings(struct ctf2 *ctf2, json_object *mappings, struct ctf_type *type)
{
	g_autoptr(GArray) labels = g_array_new(false, false, sizeof(struct ctf_label));

	json_object_object_foreach(mappings, name, ranges)
		append_ranges(ctf2, labels,
			      g_string_chunk_insert_const(ctf2->trace->pool.strings, name),
			      ranges ? ctf2_property(ctf2, mappings, name, json_type_array) : NULL);
	type->labels = keep_array(ctf2, labels);
	type->label_count = labels->len;
}

static enum ctf_role read_role(struct ctf2 *ctf2, json_object *class)
{
	static const char *const names[] = {
		[CTF_ROLE_ID] = "event-record-class-id",
		[CTF_ROLE_CLOCK] = "default-clock-timestamp",
		[CTF_ROLE_MAGIC] = "packet-magic-number",
		[CTF_ROLE_STREAM_ID] = "data-stream-class-id",
		[CTF_ROLE_INSTANCE_ID] = "data-stream-id",
		[CTF_ROLE_END_TIME] = "packet-end-default-clock-timestamp",
		[CTF_ROLE_CONTENT_SIZE] = "packet-content-length",
		[CTF_ROLE_PACKET_SIZE] = "packet-total-length",
		[CTF_ROLE_SEQUENCE_NUMBER] = "packet-sequence-number",
		[CTF_ROLE_DISCARDED] = "discarded-event-record-counter-snapshot",
	};
	json_object *roles = ctf2_property(ctf2, class, "roles", json_type_array);

	if (length_of(roles) > 1)
		ctf2_decline(ctf2, "a field has several roles");
	if (!length_of(roles))
		return CTF_ROLE_NONE;

	const char *name = json_object_get_string(json_object_array_get_idx(roles, 0));

	for (size_t role = CTF_ROLE_ID; role < G_N_ELEMENTS(names); role++)
		if (!g_strcmp0(name, names[role]))
			return role;
	ctf2_fail(ctf2, "no role is called '%.80s'", name ?: "");
	return CTF_ROLE_NONE;
}

static void read_bits(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
		      unsigned int depth G_GNUC_UNUSED)
{
	uint64_t bits = ctf2_number(ctf2, class, "length", 0);
	const char *order = ctf2_text(ctf2, class, "byte-order", "");
	bool big = !strcmp(order, "big-endian");
	const char *usual_bit_order = big ? "last-to-first" : "first-to-last";
	json_object *mappings = ctf2_property(ctf2, class, "mappings", json_type_object);

	if (!bits)
		ctf2_fail(ctf2, "a number has no length");
	if (!big && strcmp(order, "little-endian") != 0)
		ctf2_fail(ctf2, "'byte-order' is neither big-endian nor little-endian");
	if (bits > 64 || (type->kind == CTF_REAL && bits != 32 && bits != 64))
		ctf2_decline(ctf2, "a number has %" PRIu64 " bits", bits);
	if (strcmp(ctf2_text(ctf2, class, "bit-order", usual_bit_order), usual_bit_order) != 0)
		ctf2_decline(ctf2, "a number has its bits reversed");
	type->size_bits = bits;
	type->order = big ? CTF_BIG : CTF_LITTLE;
	type->align_bits = read_alignment(ctf2, class, "alignment");
	type->hex |= ctf2_number(ctf2, class, "preferred-display-base", 10) == 16;
	type->role = read_role(ctf2, class);
	if (mappings)
		read_mappings(ctf2, mappings, type);
}

/* ---- Strings and arrays ---- */

/* Gives CTF 1.8's absolute name of the field that a location refers to. */
static const char *read_location(struct ctf2 *ctf2, json_object *class, const char *key)
{
	json_object *location = ctf2_required(ctf2, class, key, json_type_object);
	json_object *steps = ctf2_required(ctf2, location, "path", json_type_array);
	const char *origin = ctf2_text(ctf2, location, "origin", NULL);
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	if (origin && strcmp(origin, ctf2->origin) != 0)
		ctf2_decline(ctf2, "a length or a selector is in another scope");
	g_ptr_array_add(names, (char *)ctf2->scope);
	/* With no origin, the path starts in the structure that has the present member. */
	for (guint i = 0; !origin && i + 1 < ctf2->path->len; i++)
		g_ptr_array_add(names, ctf2->path->pdata[i]);
	for (size_t i = 0; i < length_of(steps); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(steps, i));

		if (name)
			g_ptr_array_add(names, (char *)name);
		else if (names->len > 1)
			g_ptr_array_remove_index(names, names->len - 1);
		else
			ctf2_fail(ctf2, "'%s' leads out of its scope", key);
	}
	g_ptr_array_add(names, NULL);

	g_autofree char *path = g_strjoinv(".", (char **)names->pdata);

	return g_string_chunk_insert_const(ctf2->trace->pool.strings, path);
}

static void read_length(struct ctf2 *ctf2, json_object *class, struct ctf_type *type)
{
	if (type->kind == CTF_SEQUENCE) {
		type->source = read_location(ctf2, class, "length-field-location");
		return;
	}

	uint64_t length = ctf2_number(ctf2, class, "length", UINT64_MAX);

	if (length > UINT32_MAX)
		ctf2_fail(ctf2, "'length' is missing, or more than %u", UINT32_MAX);
	type->length = length;
}

static void read_string(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
			unsigned int depth G_GNUC_UNUSED)
{
	const char *encoding = ctf2_text(ctf2, class, "encoding", "utf-8");

	if (strcmp(encoding, "utf-8") != 0)
		ctf2_decline(ctf2, "a string is in %.80s", encoding);
	type->align_bits = 8;
}

/* A string of known length, or a BLOB. */
static void read_bytes(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
		       unsigned int depth)
{
	read_string(ctf2, class, type, depth);
	read_length(ctf2, class, type);
	if (add_members(ctf2, type, 1))
		*type->members = (struct ctf_type){ .kind = CTF_INTEGER,
						    .size_bits = 8,
						    .align_bits = 8,
						    .text = type->text,
						    .hex = !type->text };
}

static void read_array(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
		       unsigned int depth)
{
	type->align_bits = read_alignment(ctf2, class, "minimum-alignment");
	read_length(ctf2, class, type);
	if (add_members(ctf2, type, 1))
		ctf2_read_type(ctf2, json_object_object_get(class, "element-field-class"),
			       type->members, depth);
}

/* ---- Structures and variants ---- */

static void read_structure(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
			   unsigned int depth)
{
	json_object *members = ctf2_property(ctf2, class, "member-classes", json_type_array);

	type->align_bits = read_alignment(ctf2, class, "minimum-alignment");
	add_members(ctf2, type, length_of(members));
	for (uint32_t i = 0; i < type->member_count; i++) {
		json_object *member = json_object_array_get_idx(members, i);
		const char *name = ctf2_text(ctf2, member, "name", "");

		g_ptr_array_add(ctf2->path, (char *)name);
		ctf2_read_type(ctf2, json_object_object_get(member, "field-class"),
			       &type->members[i], depth);
		g_ptr_array_remove_index(ctf2->path, ctf2->path->len - 1);
		type->members[i].name = name;
	}
}

/* The ranges of a variant's selector, and the option that each stands for. */
struct option_ranges {
	GArray *labels;
	GArray *choices;
};

static struct option_ranges option_ranges_new(void)
{
	return (struct option_ranges){ g_array_new(false, false, sizeof(struct ctf_label)),
				       g_array_new(false, false, sizeof(uint32_t)) };
}

/* The labels that have no option yet select this one. */
static void choose(struct option_ranges *ranges, uint32_t option)
{
	while (ranges->choices->len < ranges->labels->len)
		g_array_append_val(ranges->choices, option);
}

static void finish_variant(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
			   struct option_ranges *ranges)
{
	if (!ranges->labels->len)
		ctf2_fail(ctf2, "a variant has no option that can be selected");
	type->source = read_location(ctf2, class, "selector-field-location");
	type->labels = keep_array(ctf2, ranges->labels);
	type->choices = keep_array(ctf2, ranges->choices);
	type->label_count = ranges->labels->len;
	g_array_unref(ranges->labels);
	g_array_unref(ranges->choices);
}

static void read_variant(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
			 unsigned int depth)
{
	json_object *options = ctf2_required(ctf2, class, "options", json_type_array);
	struct option_ranges ranges = option_ranges_new();

	add_members(ctf2, type, length_of(options));
	for (uint32_t i = 0; i < type->member_count; i++) {
		json_object *option = json_object_array_get_idx(options, i);
		const char *name = ctf2_text(ctf2, option, "name", "value");

		ctf2_read_type(ctf2, json_object_object_get(option, "field-class"),
			       &type->members[i], depth);
		type->members[i].name = name;
		append_ranges(
			ctf2, ranges.labels, name,
			ctf2_required(ctf2, option, "selector-field-ranges", json_type_array));
		choose(&ranges, i);
	}
	finish_variant(ctf2, class, type, &ranges);
}

/* It becomes a variant of the field and of an empty structure. */
static void read_optional(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
			  unsigned int depth)
{
	static const struct ctf_label is_true = { "value", 1, UINT64_MAX },
				      any_other = { "none", 0, UINT64_MAX };

	if (!add_members(ctf2, type, 2))
		return;

	json_object *enabled = ctf2_property(ctf2, class, "selector-field-ranges", json_type_array);
	struct option_ranges ranges = option_ranges_new();

	ctf2_read_type(ctf2, json_object_object_get(class, "field-class"), type->members, depth);
	type->members[0].name = is_true.name;
	type->members[1] = (struct ctf_type){ .name = any_other.name, .kind = CTF_STRUCT };
	if (enabled)
		append_ranges(ctf2, ranges.labels, is_true.name, enabled);
	else
		g_array_append_val(ranges.labels, is_true);
	choose(&ranges, 0);
	g_array_append_val(ranges.labels, any_other);
	choose(&ranges, 1);
	finish_variant(ctf2, class, type, &ranges);
}

static const struct {
	const char *name;
	type_reader *read;
	struct ctf_type start;
} field_classes[] = {
	{ "fixed-length-unsigned-integer", read_bits, { .kind = CTF_INTEGER } },
	{ "fixed-length-signed-integer", read_bits, { .kind = CTF_INTEGER, .is_signed = true } },
	{ "fixed-length-boolean", read_bits, { .kind = CTF_INTEGER } },
	{ "fixed-length-bit-array", read_bits, { .kind = CTF_INTEGER, .hex = true } },
	{ "fixed-length-bit-map", read_bits, { .kind = CTF_INTEGER, .hex = true } },
	{ "fixed-length-floating-point-number", read_bits, { .kind = CTF_REAL } },
	{ "null-terminated-string", read_string, { .kind = CTF_STRING } },
	{ "static-length-string", read_bytes, { .kind = CTF_ARRAY, .text = true } },
	{ "dynamic-length-string", read_bytes, { .kind = CTF_SEQUENCE, .text = true } },
	{ "static-length-blob", read_bytes, { .kind = CTF_ARRAY } },
	{ "dynamic-length-blob", read_bytes, { .kind = CTF_SEQUENCE } },
	{ "static-length-array", read_array, { .kind = CTF_ARRAY } },
	{ "dynamic-length-array", read_array, { .kind = CTF_SEQUENCE } },
	{ "structure", read_structure, { .kind = CTF_STRUCT } },
	{ "variant", read_variant, { .kind = CTF_VARIANT } },
	{ "optional", read_optional, { .kind = CTF_VARIANT } },
};

void ctf2_read_type(struct ctf2 *ctf2, json_object *class, struct ctf_type *type,
		    unsigned int depth)
{
	if (++depth > CTF_DEPTH_LIMIT)
		ctf2_fail(ctf2, "types nest deeper than the limit of %d", CTF_DEPTH_LIMIT);
	if (ctf2->error)
		return;
	if (json_object_is_type(class, json_type_string)) {
		const char *alias = json_object_get_string(class);
		json_object *meant = json_object_object_get(ctf2->aliases, alias);

		if (!meant)
			ctf2_fail(ctf2, "no field class is called '%.80s'", alias);
		ctf2_read_type(ctf2, meant, type, depth);
		return;
	}

	const char *name = ctf2_text(ctf2, class, "type", "");

	for (size_t i = 0; i < G_N_ELEMENTS(field_classes); i++) {
		if (!strcmp(name, field_classes[i].name)) {
			*type = field_classes[i].start;
			field_classes[i].read(ctf2, class, type, depth);
			return;
		}
	}
	if (g_str_has_prefix(name, "variable-length-"))
		ctf2_decline(ctf2, "it has integers of variable length");
	ctf2_fail(ctf2, "no kind of field class is called '%.80s'", name);
}

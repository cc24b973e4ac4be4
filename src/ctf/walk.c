/* SPDX-License-Identifier: MIT */
/* Walks data by its layout: to pass over it, or to list its fields. */
#include "ctf/layout.h"

/* Empty fields take no data, so a walk is limited to this many steps for each bit read. */
#define STEPS_PER_BIT 4

struct walk {
	const uint8_t *data;
	uint64_t at; /* this and the next two are in bits */
	uint64_t end;
	uint64_t origin;
	uint64_t steps;
	uint64_t clock;
	uint64_t id;
	struct field *fields; /* NULL to pass over the data */
	uint32_t count;
	uint32_t open; /* structs and arrays that still need room for their FIELD_END */
	uint64_t slots[CTF_SLOT_LIMIT + 1];
};

uint64_t ctf_read_bits(const uint8_t *data, uint64_t at_bits, unsigned int size_bits, bool big)
{
	const uint8_t *first = data + at_bits / 8;
	unsigned int skip = at_bits % 8;
	uint64_t word = ctf_read_top(first, 0, big);

	if (big)
		return (word << skip | (uint64_t)first[8] >> (8 - skip)) >> (64 - size_bits);
	if (skip)
		word = word >> skip | (uint64_t)first[8] << (64 - skip);
	return word & ctf_mask(size_bits);
}

/* As ctf_read_bits(), for data with no slack after it. */
static uint64_t take_bits(struct walk *walk, unsigned int size_bits, bool big)
{
	uint64_t at = walk->at, left = walk->end / 8 - at / 8;
	uint8_t copy[9] = { 0 };

	walk->at += size_bits;
	if (G_LIKELY(left >= sizeof(copy) || !walk->fields))
		return ctf_read_bits(walk->data, at, size_bits, big);
	memcpy(copy, walk->data + at / 8, left);
	return ctf_read_bits(copy, at % 8, size_bits, big);
}

static inline bool align(struct walk *walk, uint32_t align_bits)
{
	walk->at += -(walk->at + walk->origin) & (align_bits - 1);
	return walk->at <= walk->end;
}

static inline enum ctf_status skip(struct walk *walk, uint64_t bits)
{
	if (bits > walk->end - walk->at)
		return CTF_SHORT;
	walk->at += bits;
	return CTF_OK;
}

static struct field *add_field(struct walk *walk, const struct ctf_type *type, enum field_type kind)
{
	walk->fields[walk->count] = (struct field){ .name = type->name, .type = kind };
	return &walk->fields[walk->count++];
}

static uint32_t find_label(const struct ctf_type *type, uint64_t value)
{
	uint32_t i = 0;

	/* Going by the distance from the low end holds for signed ranges too. */
	while (i < type->label_count &&
	       value - type->labels[i].low > type->labels[i].high - type->labels[i].low)
		i++;
	return i;
}

static enum ctf_status walk_integer(struct walk *walk, const struct ctf_type *type)
{
	unsigned int shift = 64 - type->size_bits;
	uint64_t value;

	if (type->size_bits > walk->end - walk->at)
		return CTF_SHORT;
	value = take_bits(walk, type->size_bits, type->order == CTF_BIG);
	if (type->is_signed)
		value = (int64_t)(value << shift) >> shift;
	walk->slots[type->slot] = value;
	if (type->role == CTF_ROLE_ID)
		walk->id = value;
	else if (type->role == CTF_ROLE_CLOCK)
		walk->clock = ctf_clock_advance(walk->clock, value, ctf_mask(type->size_bits));
	if (walk->fields) {
		struct field *field =
			add_field(walk, type, type->is_signed ? FIELD_SIGNED : FIELD_UNSIGNED);
		uint32_t label = find_label(type, value);

		field->as_unsigned = value;
		field->hex = type->hex;
		field->enum_label = label < type->label_count ? type->labels[label].name : NULL;
	}
	return CTF_OK;
}

static enum ctf_status walk_real(struct walk *walk, const struct ctf_type *type)
{
	union {
		uint64_t wide_bits;
		uint32_t narrow_bits;
		double wide;
		float narrow;
	} real;
	uint64_t bits;

	if (!walk->fields || type->size_bits > walk->end - walk->at)
		return skip(walk, type->size_bits);
	bits = take_bits(walk, type->size_bits, type->order == CTF_BIG);
	if (type->size_bits == 32)
		real.narrow_bits = bits;
	else
		real.wide_bits = bits;
	add_field(walk, type, FIELD_REAL)->as_real =
		type->size_bits == 32 ? real.narrow : real.wide;
	return CTF_OK;
}

static enum ctf_status walk_text(struct walk *walk, const struct ctf_type *type, uint64_t size)
{
	const char *text = (const char *)walk->data + walk->at / 8;
	enum ctf_status status = skip(walk, size * 8);

	if (walk->fields && status == CTF_OK) {
		struct field *field = add_field(walk, type, FIELD_STRING);

		field->as_string = text;
		field->length = strnlen(text, size);
	}
	return status;
}

static void open_group(struct walk *walk, const struct ctf_type *type, enum field_type kind)
{
	if (walk->fields) {
		add_field(walk, type, kind);
		walk->open++;
	}
}

static enum ctf_status close_group(struct walk *walk, enum ctf_status status)
{
	if (walk->fields) {
		walk->fields[walk->count++] = (struct field){ .type = FIELD_END };
		walk->open--;
	}
	return status;
}

/* A sequence's length or a variant's tag. */
static bool take_source(struct walk *walk, const struct ctf_type *type, uint64_t *value)
{
	if (type->source) {
		*value = walk->slots[type->source_slot];
		return true;
	}
	if (walk->end - walk->at < 32)
		return false;
	*value = take_bits(walk, 32, CTF_HOST_ORDER == CTF_BIG);
	return true;
}

static enum ctf_status walk_type(struct walk *walk, const struct ctf_type *type);

static enum ctf_status walk_list(struct walk *walk, const struct ctf_type *type)
{
	const struct ctf_type *element = type->members;
	enum ctf_status status = CTF_OK;
	uint64_t length = type->length;

	if (type->kind == CTF_SEQUENCE && !take_source(walk, type, &length))
		return CTF_SHORT;
	if (length > (uint64_t)CTF_EVENT_LIMIT * 8)
		return CTF_DAMAGED;
	if (type->text)
		return walk_text(walk, type, length);
	if (!walk->fields && element->fixed && length) {
		uint64_t stride =
			element->size_bits + (-element->size_bits & (element->align_bits - 1));

		return skip(walk, (length - 1) * stride + element->size_bits);
	}
	open_group(walk, type, FIELD_ARRAY);
	while (length-- > 0 && status == CTF_OK)
		status = walk_type(walk, element);
	return close_group(walk, status);
}

static enum ctf_status walk_variant(struct walk *walk, const struct ctf_type *type)
{
	uint64_t choice;

	if (!take_source(walk, type, &choice))
		return CTF_SHORT;
	if (type->source) {
		uint32_t label = find_label(type, choice);

		choice = label < type->label_count ? type->choices[label] : UINT64_MAX;
	}
	if (choice >= type->member_count)
		return CTF_DAMAGED;
	open_group(walk, type, FIELD_STRUCT);
	return close_group(walk, walk_type(walk, &type->members[choice]));
}

static enum ctf_status walk_members(struct walk *walk, const struct ctf_type *type)
{
	enum ctf_status status = CTF_OK;

	for (uint32_t i = 0; i < type->member_count && status == CTF_OK; i++)
		status = walk_type(walk, &type->members[i]);
	return status;
}

static enum ctf_status walk_type(struct walk *walk, const struct ctf_type *type)
{
	if (!align(walk, type->align_bits))
		return CTF_SHORT;
	if (walk->fields) {
		if (walk->count + walk->open + 2 > FIELD_LIMIT)
			return CTF_END;
	} else if (type->fixed && !type->visit) {
		return skip(walk, type->size_bits);
	} else if (++walk->steps > CTF_SCOPE_LIMIT + walk->at * STEPS_PER_BIT) {
		return CTF_DAMAGED;
	}
	switch (type->kind) {
	case CTF_INTEGER:
		return walk_integer(walk, type);
	case CTF_REAL:
		return walk_real(walk, type);
	case CTF_STRING:
		return walk_text(walk, type,
				 strnlen((const char *)walk->data + walk->at / 8,
					 (walk->end - walk->at) / 8) +
					 1);
	case CTF_STRUCT:
		open_group(walk, type, FIELD_STRUCT);
		return close_group(walk, walk_members(walk, type));
	case CTF_VARIANT:
		return walk_variant(walk, type);
	default:
		return walk_list(walk, type);
	}
}

/* The slots are many, and each is written before it is read. */
static void begin(struct walk *walk, const uint8_t *data, size_t size, struct field *fields)
{
	memset(walk, 0, offsetof(struct walk, slots));
	walk->data = data;
	walk->end = (uint64_t)MIN(size, CTF_EVENT_LIMIT) * 8;
	walk->fields = fields;
}

enum ctf_status ctf_layout_walk(const struct ctf_layout *layout, struct ctf_cursor *cursor,
				size_t at, uint32_t *offsets)
{
	const struct ctf_type *root = &layout->root;
	struct walk walk;

	if (at > cursor->end)
		return CTF_SHORT;
	begin(&walk, cursor->data + at, cursor->end - at, NULL);
	walk.origin = ((uint64_t)cursor->origin + at) * 8;
	walk.clock = cursor->clock;
	for (uint32_t i = 0; i < root->member_count; i++) {
		const struct ctf_type *member = &root->members[i];
		bool inside = align(&walk, member->align_bits);
		enum ctf_status status;

		offsets[i] = walk.at;
		if (G_LIKELY(inside && member->fixed && !member->visit))
			status = skip(&walk, member->size_bits);
		else
			status = walk_type(&walk, member);
		if (status == CTF_SHORT && cursor->end - at >= CTF_EVENT_LIMIT)
			return CTF_DAMAGED;
		if (status != CTF_OK)
			return status;
	}
	offsets[root->member_count] = walk.at;
	cursor->at = at + walk.at / 8;
	cursor->clock = walk.clock;
	cursor->id = walk.id;
	return CTF_OK;
}

uint32_t ctf_layout_decode(const struct payload_decoder *decoder, const void *data, uint32_t size,
			   struct field *fields)
{
	const struct ctf_layout *layout = (const struct ctf_layout *)decoder;
	struct walk walk;

	begin(&walk, size ? data : "", size, fields);
	walk_members(&walk, &layout->root);
	return walk.count;
}

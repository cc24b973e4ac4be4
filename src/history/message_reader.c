/* SPDX-License-Identifier: MIT */
#include "history/message_reader.h"

#include <string.h>

#include "base/label.h"
#include "history/stored_type.h"

/* In bytes that one message allocates or reads again. 100,000 busy threads take less. */
#define MESSAGE_BUDGET (384 << 20)
#define DEFINITION_LIMIT (4 << 20)
/* Of messages in a field that this release does not know. */
#define NESTING_LIMIT 16

struct read_definition {
	struct wire_input bytes;
	/* These are made when they are first needed. */
	char *label;
	const char *interned;
	const struct stored_type *type;
	void *object;
};

struct message_reader {
	struct rebase rebase;
	GPtrArray *buffers; /* of GBytes, which the next two point into */
	GArray *definitions;
	GArray *messages; /* of struct wire_input */
	size_t spent; /* of MESSAGE_BUDGET */
};

static void clear_definition(void *pointer)
{
	struct read_definition *definition = pointer;

	label_unref(definition->label);
	if (definition->object)
		definition->type->unref(definition->object);
}

struct message_reader *message_reader_new(const struct rebase *rebase)
{
	struct message_reader *reader = g_new0(struct message_reader, 1);

	reader->rebase = *rebase;
	reader->buffers = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	reader->definitions = g_array_new(false, false, sizeof(struct read_definition));
	g_array_set_clear_func(reader->definitions, clear_definition);
	reader->messages = g_array_new(false, false, sizeof(struct wire_input));
	return reader;
}

void message_reader_free(struct message_reader *reader)
{
	g_array_unref(reader->definitions);
	g_array_unref(reader->messages);
	g_ptr_array_unref(reader->buffers);
	g_free(reader);
}

bool message_reader_add(struct message_reader *reader, GBytes *bytes)
{
	size_t size;
	const uint8_t *data = g_bytes_get_data(bytes, &size);
	uint64_t count;

	g_ptr_array_add(reader->buffers, bytes);
	if (!size)
		return false;

	struct wire_input input = { data, data + size };

	if (!wire_take(&input, &count) || count > DEFINITION_LIMIT - reader->definitions->len)
		return false;
	while (count--) {
		struct read_definition definition = { 0 };

		if (!wire_take_bytes(&input, &definition.bytes))
			return false;
		g_array_append_val(reader->definitions, definition);
	}
	g_array_append_val(reader->messages, input);
	return true;
}

uint32_t message_reader_count(const struct message_reader *reader)
{
	return reader->messages->len;
}

uint64_t rebase_serial(const struct rebase *rebase, uint64_t serial, size_t size)
{
	/* Multiples of the golden ratio keep the ranges of all runs far apart. */
	uint64_t step = rebase->run * UINT64_C(0x9e3779b9);

	if (!serial || !rebase->run)
		return serial;
	return size == 8 ? serial + ((uint64_t)rebase->run << 40)
			 : (serial - 1 + step) % UINT32_MAX + 1;
}

static uint64_t rebase_moment(const struct rebase *rebase, uint64_t ns)
{
	__int128 shifted = (__int128)ns + rebase->shift_ns;

	return ns ? (uint64_t)CLAMP(shifted, 1, INT64_MAX) : 0;
}

static bool spend(struct message_reader *reader, size_t bytes)
{
	reader->spent += bytes;
	return reader->spent < MESSAGE_BUDGET;
}

static void store(void *place, size_t size, uint64_t number)
{
	if (size == 1)
		*(uint8_t *)place = number;
	else if (size == 2)
		*(uint16_t *)place = number;
	else if (size == 4)
		*(uint32_t *)place = number;
	else
		memcpy(place, &number, sizeof(number));
}

static bool skip_value(struct wire_input *input, uint64_t tag, int depth)
{
	struct wire_input bytes;
	uint64_t number;

	switch (tag % (1 << WIRE_BITS)) {
	case WIRE_NUMBER:
		return wire_take(input, &number);
	case WIRE_BYTES:
		return wire_take_bytes(input, &bytes);
	case WIRE_MESSAGE:
		while (depth < NESTING_LIMIT && wire_take(input, &tag)) {
			if (tag == WIRE_END)
				return true;
			if (!skip_value(input, tag, depth + 1))
				break;
		}
		return false;
	default:
		return false;
	}
}

/* `object` moves if the struct has a flexible array. */
static bool take_message(struct message_reader *reader, struct wire_input *input,
			 const struct stored_type *type, void **object);

/*
 * A struct without a constructor is put in its place even if it is invalid, for its owner to free.
 */
static bool take_allocated(struct message_reader *reader, struct wire_input *input,
			   const struct stored_type *type, void **place)
{
	void *object = type->counted ? g_atomic_rc_box_alloc0(type->size) : g_malloc0(type->size);

	if (type->prepare)
		type->prepare(object);

	bool valid = spend(reader, type->size) && take_message(reader, input, type, &object);

	if (!type->build) {
		*place = object;
		return valid;
	}
	*place = valid ? type->build(object) : NULL;
	type->clear_draft(object);
	g_free(object);
	return *place != NULL;
}

static bool take_shared(struct message_reader *reader, const struct stored_field *field,
			struct read_definition *definition, void *item)
{
	const struct stored_type *type = field->type;
	struct wire_input input = definition->bytes;

	if (type->unref && definition->type == type) {
		*(void **)item = g_atomic_rc_box_acquire(definition->object);
		return true;
	}
	if (!spend(reader, wire_left(&input)))
		return false;
	if (field->kind == STORED_STRUCT)
		return take_message(reader, &input, type, &item);
	if (!take_allocated(reader, &input, type, item))
		return false;
	if (type->unref && !definition->type) {
		definition->type = type;
		definition->object = g_atomic_rc_box_acquire(*(void **)item);
	}
	return true;
}

static bool take_defined(struct message_reader *reader, const struct stored_field *field,
			 uint64_t number, void *item)
{
	if (!number || number > reader->definitions->len)
		return !number && (field->shape == SHAPE_ONE || !field->type);

	struct read_definition *definition =
		&g_array_index(reader->definitions, struct read_definition, number - 1);
	const char *text = (const char *)definition->bytes.next;
	size_t length = wire_left(&definition->bytes);

	if (field->type)
		return take_shared(reader, field, definition, item);
	if (field->kind == STORED_CHARS) {
		memcpy(item, text, MIN(length, field->size - 1));
		return true;
	}
	if (!definition->label)
		definition->label = g_ref_string_new_len(text, (gssize)length);
	if (field->kind == STORED_INTERNED && !definition->interned)
		definition->interned = g_intern_string(definition->label);
	*(const char **)item =
		field->kind == STORED_LABEL ? label_ref(definition->label) : definition->interned;
	/* Whoever uses the text may copy it. */
	return spend(reader, length);
}

static bool take_number(struct message_reader *reader, const struct stored_field *field,
			uint64_t number, void *item)
{
	switch (field->kind) {
	case STORED_UNSIGNED:
		if (field->limit && number >= field->limit)
			return false;
		break;
	case STORED_SIGNED:
		number = number & 1 ? ~(number >> 1) : number >> 1;
		break;
	case STORED_MOMENT:
		number = rebase_moment(&reader->rebase, number);
		break;
	case STORED_SERIAL:
		number = rebase_serial(&reader->rebase, number, field->size);
		break;
	case STORED_COMPUTED:
		return field->set(item, number);
	default:
		return take_defined(reader, field, number, item);
	}
	store(item, field->size, number);
	return true;
}

static bool take_item(struct message_reader *reader, struct wire_input *input,
		      const struct stored_field *field, void *item)
{
	struct wire_input bytes;
	uint64_t number;

	switch (stored_wire_type(field)) {
	case WIRE_BYTES:
		return wire_take_bytes(input, &bytes) && spend(reader, 8 * wire_left(&bytes)) &&
		       field->unpack(item, bytes);
	case WIRE_MESSAGE:
		return field->kind == STORED_POINTER
			       ? take_allocated(reader, input, field->type, item)
			       : take_message(reader, input, field->type, &item);
	default:
		return wire_take(input, &number) && take_number(reader, field, number, item);
	}
}

/* Makes room for one more item of zeroes. The room doubles when `index` is a power of two. */
static void *add_item(const struct stored_field *field, void **object, size_t index)
{
	size_t room = index & (index - 1) ? 0 : MAX(2 * index, 1) * field->size;

	if (field->shape == SHAPE_FLEXIBLE && room)
		*object = g_realloc(*object, field->offset + room);

	char *items = (char *)*object + field->offset;

	if (field->shape == SHAPE_ALLOCATED) {
		char **pointer = (char **)items;

		items = *pointer = room ? g_realloc(*pointer, room) : *pointer;
	}
	if (field->count_size)
		store((char *)*object + field->count_offset, field->count_size, index + 1);
	return memset(items + index * field->size, 0, field->size);
}

/* `index` is how often the field has come before in this message. */
static bool take_field(struct message_reader *reader, struct wire_input *input,
		       const struct stored_field *field, void **object, size_t index)
{
	void *member = (char *)*object + field->offset;

	if (field->shape == SHAPE_ONE)
		return !index && take_item(reader, input, field, member);
	/* An array that an enum indexes may be longer in a later release. */
	if (field->capacity && index >= field->capacity)
		return !field->count_size && skip_value(input, stored_wire_type(field), 0);
	if (!spend(reader, field->size))
		return false;
	if (field->shape != SHAPE_COLLECTION)
		return take_item(reader, input, field, add_item(field, object, index));

	g_autofree void *item = g_malloc0(field->size);
	bool valid = take_item(reader, input, field, item);

	field->insert(*(void **)member, item);
	return valid;
}

static void fill_in_missing_text(const struct stored_type *type, char *object)
{
	for (const struct stored_field *field = type->fields; field->number; field++) {
		if (!field->never_null)
			continue;

		const char **text = (const char **)(object + field->offset);

		if (!*text)
			*text = field->kind == STORED_LABEL ? label_new("") : g_intern_string("");
	}
}

static bool take_message(struct message_reader *reader, struct wire_input *input,
			 const struct stored_type *type, void **object)
{
	const struct stored_field *field = type->fields;
	uint64_t tag, previous = 0;
	size_t index = 0;

	while (wire_take(input, &tag)) {
		uint64_t number = tag >> WIRE_BITS;

		if (tag == WIRE_END) {
			fill_in_missing_text(type, *object);
			return !type->finish || type->finish(*object, &reader->rebase);
		}
		if (!number || number < previous)
			return false;
		index = number == previous ? index + 1 : 0;
		previous = number;
		while (field->number && field->number < number)
			field++;
		if (field->number != number || (field->applies && !field->applies(*object))) {
			if (!skip_value(input, tag, 0))
				return false;
		} else if (tag % (1 << WIRE_BITS) != stored_wire_type(field) ||
			   !take_field(reader, input, field, object, index)) {
			return false;
		}
	}
	return false;
}

size_t message_read(struct message_reader *reader, uint32_t index, const struct stored_type *type,
		    void *object)
{
	struct wire_input input = g_array_index(reader->messages, struct wire_input, index);

	reader->spent = type->size;
	return take_message(reader, &input, type, &object) ? reader->spent : 0;
}

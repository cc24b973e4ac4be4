/* SPDX-License-Identifier: MIT */
#include "history/message_writer.h"

#include <string.h>

#include "base/hash.h"
#include "base/intmap.h"
#include "history/stored_type.h"

struct definition_key {
	const char *bytes;
	size_t size;
};

/* It holds a reference, so that no other object can come to have the same address. */
struct written_object {
	void *object;
	void (*unref)(void *object);
	uint32_t definition;
};

struct message_writer {
	GHashTable *definitions; /* their numbers from 1, by struct definition_key */
	struct intmap objects; /* struct written_object, by address */
	uint32_t new_count;
	GString *new_definitions;
	GString *out;
};

static guint hash_key(const void *pointer)
{
	const struct definition_key *key = pointer;

	return hash_bytes(key->bytes, key->size);
}

static gboolean keys_equal(const void *a, const void *b)
{
	const struct definition_key *x = a, *y = b;

	return x->size == y->size && !memcmp(x->bytes, y->bytes, x->size);
}

struct message_writer *message_writer_new(void)
{
	struct message_writer *writer = g_new0(struct message_writer, 1);

	writer->definitions = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
	writer->new_definitions = g_string_new(NULL);
	writer->out = g_string_new(NULL);
	return writer;
}

static void forget_object(void *pointer)
{
	struct written_object *written = pointer;

	written->unref(written->object);
	g_free(written);
}

void message_writer_free(struct message_writer *writer)
{
	g_hash_table_unref(writer->definitions);
	intmap_clear(&writer->objects, forget_object);
	g_string_free(writer->new_definitions, true);
	g_string_free(writer->out, true);
	g_free(writer);
}

static uint32_t define(struct message_writer *writer, const char *bytes, size_t size)
{
	uint32_t number = GPOINTER_TO_UINT(
		g_hash_table_lookup(writer->definitions, &(struct definition_key){ bytes, size }));

	if (number)
		return number;

	struct definition_key *key = g_malloc(sizeof(*key) + size);

	*key = (struct definition_key){ memcpy(key + 1, bytes, size), size };
	number = g_hash_table_size(writer->definitions) + 1;
	g_hash_table_insert(writer->definitions, key, GUINT_TO_POINTER(number));
	wire_put_bytes(writer->new_definitions, bytes, size);
	writer->new_count++;
	return number;
}

static void put_message(struct message_writer *writer, const struct stored_type *type,
			const void *object);

static uint32_t define_object(struct message_writer *writer, const struct stored_type *type,
			      const void *object)
{
	struct written_object *written =
		type->unref ? intmap_get(&writer->objects, (uintptr_t)object) : NULL;
	size_t start = writer->out->len;

	if (written)
		return written->definition;
	put_message(writer, type, object);

	uint32_t number = define(writer, writer->out->str + start, writer->out->len - start);

	g_string_truncate(writer->out, start);
	if (type->unref) {
		written = g_new(struct written_object, 1);
		*written = (struct written_object){ g_atomic_rc_box_acquire((void *)object),
						    type->unref, number };
		intmap_put(&writer->objects, (uintptr_t)object, written);
	}
	return number;
}

static uint64_t load(const void *place, size_t size)
{
	uint64_t wide;

	if (size == 1)
		return *(const uint8_t *)place;
	if (size == 2)
		return *(const uint16_t *)place;
	if (size == 4)
		return *(const uint32_t *)place;
	memcpy(&wide, place, sizeof(wide));
	return wide;
}

/* 0, -1, 1 and -2 become 0, 1, 2 and 3. */
static uint64_t zigzag(uint64_t bits, size_t size)
{
	uint64_t sign = UINT64_C(1) << (8 * size - 1);

	return bits & sign ? (~bits & (sign - 1)) << 1 | 1 : bits << 1;
}

/* The value of an item whose wire type is WIRE_NUMBER. */
static uint64_t number_of(struct message_writer *writer, const struct stored_field *field,
			  const void *item)
{
	const void *target;

	switch (field->kind) {
	case STORED_SIGNED:
		return zigzag(load(item, field->size), field->size);
	case STORED_CHARS:
		return *(const char *)item ? define(writer, item, strnlen(item, field->size)) : 0;
	case STORED_LABEL:
	case STORED_INTERNED:
		target = *(const void *const *)item;
		return target ? define(writer, target, strlen(target)) : 0;
	case STORED_STRUCT:
		return define_object(writer, field->type, item);
	case STORED_POINTER:
		target = *(const void *const *)item;
		return target ? define_object(writer, field->type, target) : 0;
	case STORED_COMPUTED:
		return field->get(item);
	default:
		return load(item, field->size);
	}
}

static void put_tag(struct message_writer *writer, const struct stored_field *field)
{
	wire_put(writer->out, field->number << WIRE_BITS | stored_wire_type(field));
}

static void put_packed(struct message_writer *writer, const struct stored_field *field,
		       const void *object)
{
	g_autoptr(GString) bytes = g_string_new(NULL);

	field->pack(object, bytes);
	if (bytes->len) {
		put_tag(writer, field);
		wire_put_bytes(writer->out, bytes->str, bytes->len);
	}
}

static void put_nested(struct message_writer *writer, const struct stored_field *field,
		       const void *object)
{
	size_t start = writer->out->len;

	if (!object)
		return;
	put_tag(writer, field);

	size_t empty_end = writer->out->len + 1;

	put_message(writer, field->type, object);
	if (writer->out->len == empty_end && field->kind == STORED_STRUCT &&
	    field->shape == SHAPE_ONE)
		g_string_truncate(writer->out, start);
}

/* Only the items of a list are written if they are 0. */
static void put_item(struct message_writer *writer, const struct stored_field *field,
		     const void *item)
{
	uint64_t number;

	switch (stored_wire_type(field)) {
	case WIRE_BYTES:
		put_packed(writer, field, item);
		break;
	case WIRE_MESSAGE:
		put_nested(writer, field,
			   field->kind == STORED_POINTER ? *(const void *const *)item : item);
		break;
	default:
		number = number_of(writer, field, item);
		if (number || field->shape != SHAPE_ONE) {
			put_tag(writer, field);
			wire_put(writer->out, number);
		}
	}
}

static void put_list(struct message_writer *writer, const struct stored_field *field,
		     const char *object)
{
	const char *items = object + field->offset;
	uint64_t count = field->count_size ? load(object + field->count_offset, field->count_size)
					   : field->capacity;
	g_autoptr(GArray) collected = NULL;

	if (field->shape == SHAPE_ALLOCATED || field->shape == SHAPE_COLLECTION)
		items = *(const char *const *)items;
	if (field->shape == SHAPE_COLLECTION && items) {
		collected = g_array_new(false, false, field->size);
		field->collect(items, collected);
		items = collected->data;
		count = collected->len;
	}
	for (uint64_t i = 0; items && i < count; i++)
		put_item(writer, field, items + i * field->size);
}

static void put_message(struct message_writer *writer, const struct stored_type *type,
			const void *object)
{
	for (const struct stored_field *field = type->fields; field->number; field++) {
		if (field->applies && !field->applies(object))
			continue;
		if (field->shape == SHAPE_ONE)
			put_item(writer, field, (const char *)object + field->offset);
		else
			put_list(writer, field, object);
	}
	wire_put(writer->out, WIRE_END);
}

void message_write(struct message_writer *writer, const struct stored_type *type,
		   const void *object, GString *out)
{
	put_message(writer, type, object);
	wire_put(out, writer->new_count);
	g_string_append_len(out, writer->new_definitions->str,
			    (gssize)writer->new_definitions->len);
	g_string_append_len(out, writer->out->str, (gssize)writer->out->len);
	writer->new_count = 0;
	g_string_truncate(writer->new_definitions, 0);
	g_string_truncate(writer->out, 0);
}

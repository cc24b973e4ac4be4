/* SPDX-License-Identifier: MIT */
#include "state/public/payload_copy.h"

#include <string.h>

static const char *enum_label_of(const struct field *field)
{
	bool is_integer = field->type == FIELD_SIGNED || field->type == FIELD_UNSIGNED;

	return is_integer ? field->enum_label : NULL;
}

static size_t name_size(const char *name)
{
	return name ? strlen(name) + 1 : 0;
}

static const char *copy_text(char **room, const char *text, size_t length)
{
	char *copy = *room;

	if (length)
		memcpy(copy, text, length);
	copy[length] = '\0';
	*room += length + 1;
	return copy;
}

static const char *copy_name(char **room, const char *name)
{
	return name ? copy_text(room, name, strlen(name)) : NULL;
}

size_t payload_copy_size(const struct field *fields, uint32_t count)
{
	size_t size = count * sizeof(*fields);

	for (uint32_t i = 0; i < count; i++)
		size += name_size(fields[i].name) + name_size(enum_label_of(&fields[i])) +
			(fields[i].type == FIELD_STRING ? fields[i].length + 1 : 0);
	return size;
}

struct field *payload_copy(const struct field *fields, uint32_t count)
{
	if (!count)
		return NULL;

	struct field *copy = g_malloc(payload_copy_size(fields, count));
	char *room = (char *)(copy + count);

	for (uint32_t i = 0; i < count; i++) {
		struct field field = fields[i];

		field.name = copy_name(&room, field.name);
		field.enum_label = copy_name(&room, enum_label_of(&field));
		if (field.type == FIELD_STRING)
			field.as_string = copy_text(&room, field.as_string, field.length);
		copy[i] = field;
	}
	return copy;
}

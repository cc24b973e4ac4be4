/* SPDX-License-Identifier: MIT */
#include "event/payload_schema.h"

#include <string.h>

#include "event/recording_format.h"

/*
 * A schema is a list of nodes: a code, then a name and a NUL. The codes are these, and 'i' or 'u'
 * for an integer, in capitals if it reads best in hex.
 */
#define CODE_REAL 'f'
#define CODE_STRING 's'
#define CODE_LABELLED 'e' /* before the code of an integer that is followed by its label */
#define CODE_VECTOR 'v' /* before the code of the elements, which follow their 16-bit count */
#define CODE_STRUCT '{'
#define CODE_ARRAY '[' /* one whose elements differ or nest; other readers see a struct */
#define CODE_END '}'

#define NAME_LIMIT 255

static char code_of(const struct field *field)
{
	switch (field->type) {
	case FIELD_SIGNED:
		return field->hex ? 'I' : 'i';
	case FIELD_UNSIGNED:
		return field->hex ? 'U' : 'u';
	case FIELD_REAL:
		return CODE_REAL;
	case FIELD_STRING:
		return CODE_STRING;
	case FIELD_STRUCT:
		return CODE_STRUCT;
	case FIELD_ARRAY:
		return CODE_ARRAY;
	default:
		return CODE_END;
	}
}

static bool has_label(const struct field *field)
{
	return field->type <= FIELD_UNSIGNED && field->enum_label;
}

static void append_text(GString *out, const char *text, size_t length)
{
	length = MIN(length, PAYLOAD_LIMIT_BYTES - MIN(out->len, PAYLOAD_LIMIT_BYTES));
	if (text)
		g_string_append_len(out, text, (gssize)strnlen(text, length));
	g_string_append_c(out, 0);
}

static void append_value(GString *values, const struct field *field)
{
	if (field->type == FIELD_STRING)
		append_text(values, field->as_string, field->length);
	else if (field->type <= FIELD_REAL)
		g_string_append_len(values, (const char *)&field->as_unsigned, sizeof(uint64_t));
	if (has_label(field))
		append_text(values, field->enum_label, TEXT_LIMIT);
}

/* How many like scalars make up the array that starts at `array`, or -1 if it is not so simple. */
static int vector_length(const struct field *array, const struct field *end)
{
	const struct field *element = array + 1;

	if (array->type != FIELD_ARRAY)
		return -1;
	while (element < end && element->type <= FIELD_STRING && !has_label(element) &&
	       code_of(element) == code_of(array + 1))
		element++;
	return element < end && element->type == FIELD_END ? (int)(element - array - 1) : -1;
}

void payload_schema_split(const struct field *fields, uint32_t count, GString *schema,
			  GString *values)
{
	for (const struct field *field = fields; field < fields + count; field++) {
		int length = vector_length(field, fields + count);
		const char *name = field->type == FIELD_END ? NULL : field->name;
		uint16_t stored = length;

		if (length >= 0) {
			g_string_append_c(schema, CODE_VECTOR);
			g_string_append_c(schema, length ? code_of(field + 1) : 'u');
			g_string_append_len(values, (const char *)&stored, sizeof(stored));
			while (length--)
				append_value(values, ++field);
			field++;
		} else {
			if (has_label(field))
				g_string_append_c(schema, CODE_LABELLED);
			g_string_append_c(schema, code_of(field));
			append_value(values, field);
		}
		append_text(schema, name, NAME_LIMIT);
	}
}

struct node {
	char prefix;
	char code;
	const char *name; /* NULL if empty */
};

static bool next_node(const char **at, const char *end, struct node *node)
{
	if (end - *at < 2)
		return false;
	node->prefix = 0;
	if (**at == CODE_LABELLED || **at == CODE_VECTOR)
		node->prefix = *(*at)++;
	node->code = *(*at)++;
	node->name = **at ? *at : NULL;
	*at += strlen(*at) + 1;
	return true;
}

void tsdl_append_word(GString *out, const char *text, const char *also)
{
	for (size_t i = 0; text[i] && i < NAME_LIMIT; i++)
		g_string_append_c(out, g_ascii_isalnum(text[i]) || strchr(also, text[i]) ? text[i]
											 : '_');
}

static const char *type_of(char code)
{
	switch (code) {
	case 'i':
		return "int64_t";
	case 'u':
		return "uint64_t";
	case CODE_REAL:
		return "double_t";
	case CODE_STRING:
		return "string";
	default:
		return "hex64_t";
	}
}

/* Readers refuse a struct in which two members share a name. The set owns the result. */
static const char *unique_name(GHashTable *taken, const char *name, const char *suffix)
{
	GString *word = g_string_new("_");
	char *result;

	tsdl_append_word(word, name ? name : "item", "");
	g_string_append(word, suffix);
	if (!name)
		g_string_append_printf(word, "%u", g_hash_table_size(taken));
	while (g_hash_table_contains(taken, word->str))
		g_string_append_printf(word, "_%u", g_hash_table_size(taken));
	result = g_string_free(word, FALSE);
	g_hash_table_add(taken, result);
	return result;
}

static void declare_members(const char **at, const char *end, GString *out)
{
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (struct node node; next_node(at, end, &node) && node.code != CODE_END;) {
		const char *name = unique_name(taken, node.name, "");
		const char *type = type_of(node.code);

		if (node.prefix == CODE_VECTOR) {
			const char *count = unique_name(taken, node.name, "_count");

			g_string_append_printf(out, "\t\tuint16_t %s;\n\t\t%s %s[%s];\n", count,
					       type, name, count);
		} else if (node.prefix == CODE_LABELLED) {
			g_string_append_printf(
				out, "\t\tstruct { %s _value; string _label; } %s;\n", type, name);
		} else if (node.code == CODE_STRUCT || node.code == CODE_ARRAY) {
			g_string_append(out, "\t\tstruct {\n");
			declare_members(at, end, out);
			g_string_append_printf(out, "\t\t} %s;\n", name);
		} else {
			g_string_append_printf(out, "\t\t%s %s;\n", type, name);
		}
	}
}

void payload_schema_declare(const char *schema, size_t size, GString *out)
{
	declare_members(&schema, schema + size, out);
}

struct join {
	const char *at;
	const char *end;
	struct field *fields;
	uint32_t count;
	uint32_t depth;
};

static bool take_bytes(struct join *join, void *into, size_t size)
{
	if ((size_t)(join->end - join->at) < size)
		return false;
	memcpy(into, join->at, size);
	join->at += size;
	return true;
}

static bool take_text(struct join *join, const char **text)
{
	const char *nul = join->at < join->end ? memchr(join->at, 0, join->end - join->at) : NULL;

	if (!nul)
		return false;
	*text = join->at;
	join->at = nul + 1;
	return true;
}

/* Both leave room to close all that is open. */
static bool open_group(struct join *join, enum field_type type, const char *name)
{
	if (join->count + join->depth + 2 > FIELD_LIMIT)
		return false;
	join->fields[join->count++] = (struct field){ .name = name, .type = type };
	join->depth++;
	return true;
}

static bool take_scalar(struct join *join, char code, const char *name, bool labelled)
{
	struct field field = { .name = name, .hex = code == 'I' || code == 'U' };

	if (join->count + join->depth >= FIELD_LIMIT)
		return false;
	if (code == CODE_STRING) {
		if (!take_text(join, &field.as_string))
			return false;
		field.type = FIELD_STRING;
		field.length = join->at - field.as_string - 1;
	} else {
		if (!take_bytes(join, &field.as_unsigned, sizeof(uint64_t)) ||
		    (labelled && !take_text(join, &field.enum_label)))
			return false;
		field.type = code == 'i' || code == 'I' ? FIELD_SIGNED : FIELD_UNSIGNED;
		if (code == CODE_REAL)
			field.type = FIELD_REAL;
	}
	join->fields[join->count++] = field;
	return true;
}

static bool close_group(struct join *join)
{
	if (!join->depth)
		return false;
	join->depth--;
	join->fields[join->count++] = (struct field){ .type = FIELD_END };
	return true;
}

static bool in_array(const struct join *join)
{
	uint32_t closed = 0;

	for (uint32_t i = join->count; join->depth && i-- > 0;) {
		uint8_t type = join->fields[i].type;

		if (type == FIELD_END)
			closed++;
		else if (type >= FIELD_STRUCT && !closed--)
			return type == FIELD_ARRAY;
	}
	return false;
}

static bool take_node(struct join *join, struct node node)
{
	uint16_t length;

	if (node.code == CODE_END)
		return close_group(join);
	if (!node.name && !in_array(join))
		node.name = "";
	if (node.code == CODE_STRUCT || node.code == CODE_ARRAY)
		return open_group(join, node.code == CODE_ARRAY ? FIELD_ARRAY : FIELD_STRUCT,
				  node.name);
	if (node.prefix != CODE_VECTOR)
		return take_scalar(join, node.code, node.name, node.prefix == CODE_LABELLED);
	if (!take_bytes(join, &length, sizeof(length)) || !open_group(join, FIELD_ARRAY, node.name))
		return false;
	while (length--)
		if (!take_scalar(join, node.code, NULL, false))
			return false;
	return close_group(join);
}

static uint32_t decode(const struct payload_decoder *decoder, const void *data, uint32_t size,
		       struct field *fields)
{
	const struct payload_schema *self = (const struct payload_schema *)decoder;
	const char *values = size ? data : "", *at = self->text;
	struct join join = { .at = values, .end = values + size, .fields = fields };
	struct node node;

	while (next_node(&at, self->text + self->size, &node) && take_node(&join, node))
		continue;
	while (close_group(&join))
		continue;
	return join.count;
}

struct payload_schema payload_schema_of(const char *schema, size_t size)
{
	return (struct payload_schema){ { decode }, schema, size };
}

/* SPDX-License-Identifier: MIT */
#include "base/fields.h"

#include <inttypes.h>

void fields_append_real(GString *out, double number)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	g_string_append(out, g_ascii_formatd(text, sizeof(text), "%.7g", number));
}

static void append_field(GString *out, const struct field *field, enum charset charset)
{
	if (field->type == FIELD_STRUCT || field->type == FIELD_ARRAY) {
		g_string_append_c(out, field->type == FIELD_STRUCT ? '{' : '[');
	} else if (field->type == FIELD_STRING) {
		g_string_append_c(out, '"');
		text_append(out, field->as_string, field->length, charset);
		g_string_append_c(out, '"');
	} else if (field->type == FIELD_REAL) {
		fields_append_real(out, field->as_real);
	} else if (field->enum_label) {
		text_append(out, field->enum_label, -1, charset);
	} else if (field->hex) {
		g_string_append_printf(out, "0x%" PRIx64, field->as_unsigned);
	} else if (field->type == FIELD_SIGNED) {
		g_string_append_printf(out, "%" PRId64, field->as_signed);
	} else {
		g_string_append_printf(out, "%" PRIu64, field->as_unsigned);
	}
}

/* Returns what follows the FIELD_END of these members. */
static const struct field *append_members(GString *out, const struct field *field,
					  const struct field *end, enum charset charset)
{
	for (const struct field *first = field; field < end && field->type != FIELD_END;) {
		uint8_t type = field->type;

		if (field != first)
			g_string_append_c(out, ' ');
		if (field->name) {
			text_append(out, field->name, -1, charset);
			g_string_append_c(out, '=');
		}
		append_field(out, field++, charset);
		if (type == FIELD_STRUCT || type == FIELD_ARRAY) {
			field = append_members(out, field, end, charset);
			g_string_append_c(out, type == FIELD_STRUCT ? '}' : ']');
		}
	}
	return field < end ? field + 1 : end;
}

void fields_append_text(GString *out, const struct field *fields, uint32_t count,
			enum charset charset)
{
	if (count)
		append_members(out, fields, fields + count, charset);
}

/* SPDX-License-Identifier: MIT */
#include <math.h>
#include <string.h>

#include "views/builder.h"
#include "views/compare/baseline.h"
#include "views/report/format.h"

#define SCHEMA 1
#define MILLION 1000000

/*
 * A report has 100,000 numbers for 2,000 threads: printf, and even GString's calls, are too slow.
 */
static inline void append(GString *out, const char *text, size_t length)
{
	if (G_UNLIKELY(out->len + length >= out->allocated_len)) {
		g_string_append_len(out, text, (gssize)length);
		return;
	}
	memcpy(out->str + out->len, text, length);
	out->str[out->len += length] = 0;
}

static void append_unsigned(GString *out, uint64_t number)
{
	char digits[20], *at = digits + sizeof(digits);

	do {
		*--at = (char)('0' + number % 10);
	} while (number /= 10);
	append(out, at, digits + sizeof(digits) - at);
}

static void append_signed(GString *out, int64_t number)
{
	if (number < 0)
		g_string_append_c(out, '-');
	append_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void json_append_real(GString *out, double number)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	if (!isfinite(number))
		g_string_append(out, "null");
	else if (fabs(number) < 0x1p53 && number == rint(number))
		append_signed(out, (int64_t)number);
	else if (g_ascii_strtod(g_ascii_formatd(text, sizeof(text), "%.15g", number), NULL) ==
		 number)
		g_string_append(out, text);
	else
		g_string_append(out, g_ascii_dtostr(text, sizeof(text), number));
}

/* Rounds to six decimals. */
static void append_quotient(GString *out, double number)
{
	double millionths = rint(number * MILLION);

	/* Outside this range a number is written with an exponent, or has more than 15 digits. */
	if (!(millionths >= 100 && millionths < 1e15)) {
		json_append_real(out, millionths / MILLION);
		return;
	}
	append_unsigned(out, (uint64_t)millionths / MILLION);

	uint64_t rest = (uint64_t)millionths % MILLION;

	if (rest)
		g_string_append_c(out, '.');
	for (; rest; rest = rest * 10 % MILLION)
		g_string_append_c(out, (char)('0' + rest * 10 / MILLION));
}

static void begin_item(GString *out)
{
	char last = out->str[out->len - 1];

	if (last != '{' && last != '[')
		append(out, ", ", 2);
}

/* For our own keys, which need no escapes. */
static void begin_member(GString *out, const char *key)
{
	begin_item(out);
	g_string_append_c(out, '"');
	append(out, key, strlen(key));
	append(out, "\": ", 3);
}

/* Returns what follows the FIELD_END of these members. */
static const struct field *append_fields(GString *out, const struct field *field,
					 const struct field *end, bool object)
{
	g_string_append_c(out, object ? '{' : '[');
	while (field != end && field->type != FIELD_END) {
		const struct field *member = field++;

		begin_item(out);
		if (object) {
			text_append_json(out, member->name, -1);
			g_string_append(out, ": ");
		}
		if (member->type == FIELD_STRUCT || member->type == FIELD_ARRAY)
			field = append_fields(out, field, end, member->type == FIELD_STRUCT);
		else if (member->type == FIELD_STRING)
			text_append_json(out, member->as_string, member->length);
		else if (member->enum_label)
			text_append_json(out, member->enum_label, -1);
		else
			json_append_value(out, value_of_field(member), UNIT_NUMBER);
	}
	g_string_append_c(out, object ? '}' : ']');
	return field != end ? field + 1 : end;
}

static void append_row(GString *out, struct rows *rows, const struct row *row)
{
	g_string_append_c(out, '{');
	for (const struct column *const *set = rows->table->columns; *set; set++) {
		for (const struct column *column = *set; column->key; column++) {
			begin_member(out, column->key);
			json_append_value(out, rows_value(rows, row, column), column->unit);
		}
	}
	g_string_append_c(out, '}');
}

static void append_rows(GString *out, struct rows *rows)
{
	if (rows->table->single) {
		if (rows->count)
			append_row(out, rows, rows->row);
		else
			append(out, "null", 4);
		return;
	}
	g_string_append_c(out, '[');
	for (uint32_t i = 0; i < rows->count; i++) {
		begin_item(out);
		append_row(out, rows, &rows->row[i]);
	}
	g_string_append_c(out, ']');
}

void json_append_value(GString *out, struct value value, enum column_unit unit)
{
	switch (value.certainty == PARTIAL ? VALUE_UNKNOWN : value.type) {
	case VALUE_UNSIGNED:
		if (unit == UNIT_FLAG)
			g_string_append(out, value.as_unsigned ? "true" : "false");
		else
			append_unsigned(out, value.as_unsigned);
		break;
	case VALUE_SIGNED:
		append_signed(out, value.as_signed);
		break;
	case VALUE_REAL:
		/* Our own quotients are rounded; an application's numbers are not. */
		if (unit == UNIT_NUMBER)
			json_append_real(out, value.as_real);
		else
			append_quotient(out, value.as_real);
		break;
	case VALUE_TEXT:
		text_append_json(out, value.as_text, -1);
		break;
	case VALUE_FIELDS:
		append_fields(out, value.as_fields,
			      value.field_count ? value.as_fields + value.field_count
						: value.as_fields,
			      true);
		break;
	case VALUE_ROWS:
		append_rows(out, value.as_rows);
		break;
	default:
		append(out, "null", 4);
	}
}

static void append_member(GString *out, const char *key, struct value value, enum column_unit unit)
{
	begin_member(out, key);
	json_append_value(out, value, unit);
}

static void append_header(GString *out, const struct snapshot *snapshot)
{
	int64_t wall_offset_ns = snapshot->wall_offset_ns;
	bool has_overhead = snapshot->capabilities & CAPABILITY_OVERHEAD;

	append_member(out, "schema", value_unsigned(SCHEMA), UNIT_ID);
	append_member(out, "source", value_text(snapshot->source), UNIT_TEXT);
	append_member(out, "host", value_text(snapshot->host), UNIT_TEXT);
	append_member(out, "start_ns", value_unsigned(snapshot->start_ns), UNIT_MOMENT);
	append_member(out, "end_ns", value_unsigned(snapshot->end_ns), UNIT_MOMENT);
	append_member(out, "wall_offset_ns",
		      wall_offset_ns ? value_signed(wall_offset_ns) : value_unknown(), UNIT_NS);
	append_member(out, "sequence", value_unsigned(snapshot->sequence), UNIT_ID);
	append_member(out, "cumulative", value_unsigned(snapshot->cumulative), UNIT_FLAG);
	append_member(out, "events", value_unsigned(snapshot->events), UNIT_COUNT);
	append_member(out, "lost_events", value_unsigned(snapshot->lost_events), UNIT_COUNT);
	append_member(out, "incomplete", value_unsigned(snapshot->incomplete), UNIT_FLAG);
	append_member(out, "overhead_percent",
		      has_overhead ? value_real(snapshot->overhead * 100) : value_unknown(),
		      UNIT_PERCENT);
	append_member(out, "counters_left_out",
		      value_unsigned(table_left_out(&table_counters, snapshot)), UNIT_COUNT);
	begin_member(out, "shed");
	g_string_append_c(out, '[');
	for (uint32_t shed = snapshot->shed; shed; shed &= shed - 1) {
		begin_item(out);
		text_append_json(out, capability_name(shed & -shed), -1);
	}
	g_string_append_c(out, ']');
	begin_member(out, "left_out");
	g_string_append_c(out, '{');
	for (enum left_out_kind kind = 0; kind < LEFT_OUT_KIND_COUNT; kind++)
		append_member(out, left_out_name(kind), value_unsigned(snapshot->left_out[kind]),
			      UNIT_COUNT);
	g_string_append_c(out, '}');
}

static void append_baseline(GString *out, const struct baseline *baseline)
{
	begin_member(out, "baseline");
	g_string_append_c(out, '{');
	append_member(out, "name", value_text(baseline->name), UNIT_TEXT);
	append_header(out, baseline->totals);
	g_string_append_c(out, '}');
}

static void print(struct printer *printer, struct snapshot *snapshot, GString *out)
{
	uint32_t left_out[TABLE_LIMIT] = { 0 };

	g_string_append_c(out, '{');
	append_header(out, snapshot);
	if (printer->baseline)
		append_baseline(out, printer->baseline);
	begin_member(out, "tables");
	g_string_append_c(out, '{');
	for (size_t i = 0; printer->tables[i]; i++) {
		struct rows *rows =
			printer_rows(printer, printer->tables[i], snapshot, &left_out[i]);

		begin_member(out, rows->table->name);
		append_rows(out, rows);
		rows_free(rows);
	}
	g_string_append_c(out, '}');
	begin_member(out, "rows_over_limit");
	g_string_append_c(out, '{');
	for (size_t i = 0; printer->tables[i]; i++)
		if (left_out[i])
			append_member(out, printer->tables[i]->name, value_unsigned(left_out[i]),
				      UNIT_COUNT);
	g_string_append(out, "}}\n");
}

const struct report_format format_json = { .name = "json", .print = print };

/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <string.h>

#include "views/report/format.h"

static void append_quoted(GString *out, const char *clean)
{
	if (!strpbrk(clean, ",;\"")) {
		g_string_append(out, clean);
		return;
	}
	g_string_append_c(out, '"');
	for (; *clean; clean++) {
		if (*clean == '"')
			g_string_append_c(out, '"');
		g_string_append_c(out, *clean);
	}
	g_string_append_c(out, '"');
}

static void append_cell(GString *out, GString *cell, struct value value, enum column_unit unit)
{
	if (value.type == VALUE_UNKNOWN || value.certainty == PARTIAL)
		return;
	g_string_truncate(cell, 0);
	if (value.type == VALUE_TEXT) {
		text_append(cell, value.as_text, -1, CHARSET_UTF8);

		char first = cell->str[strspn(cell->str, " ")];

		/* A spreadsheet would run it as a formula. */
		if (first && strchr("=+-@", first))
			g_string_prepend_c(cell, '\'');
	} else {
		json_append_value(cell, value, unit);
	}
	append_quoted(out, cell->str);
}

static void print(struct printer *printer, struct snapshot *snapshot, GString *out)
{
	uint32_t left_out;
	struct rows *rows = printer_rows(printer, printer->tables[0], snapshot, &left_out);
	g_autoptr(GPtrArray) columns = g_ptr_array_new();
	g_autoptr(GString) cell = g_string_new(NULL);
	g_autofree char *ending =
		g_strdup_printf("%" PRIu64 ",%" PRIu64 ",%s\n", snapshot->start_ns,
				snapshot->end_ns, snapshot->incomplete ? "true" : "false");
	const struct column *column;

	while ((column = table_column_at(rows->table, columns->len))) {
		g_ptr_array_add(columns, (void *)column);
		if (!printer->printed)
			g_string_append_printf(out, "%s,", column->key);
	}
	if (!printer->printed)
		g_string_append(out, "report_start_ns,report_end_ns,report_incomplete\n");
	for (uint32_t i = 0; i < rows->count; i++) {
		for (guint c = 0; c < columns->len; c++) {
			column = columns->pdata[c];
			append_cell(out, cell, rows_value(rows, &rows->row[i], column),
				    column->unit);
			g_string_append_c(out, ',');
		}
		g_string_append(out, ending);
	}
	printer->unreported_rows += left_out;
	rows_free(rows);
}

const struct report_format format_csv = { .name = "csv", .one_table = true, .print = print };

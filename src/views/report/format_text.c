/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "findings/findings.h"
#include "views/cell.h"
#include "views/compare/baseline.h"
#include "views/report/format.h"

#define LINE_WIDTH 100
/* One long name should not push every row's figures away. The last column is never cut. */
#define NAME_WIDTH_LIMIT 32

struct text_column {
	const struct column *column;
	int width;
};

static void append_header(GString *out, const struct snapshot *snapshot, enum charset charset)
{
	g_string_append(out, "tracetop  ");
	if (snapshot->host) {
		text_append(out, snapshot->host, -1, charset);
		g_string_append(out, "  ");
	}
	g_string_append_printf(out, "%s  %s  ", cell_moment(snapshot, snapshot->end_ns).text,
			       snapshot->source);
	text_append(out, units_time(snapshot->end_ns - snapshot->start_ns).text, -1, charset);
	g_string_append_printf(out, "%s  %" PRIu64 " events  lost %" PRIu64,
			       snapshot->cumulative ? " in all" : "", snapshot->events,
			       snapshot->lost_events);
	if (snapshot->capabilities & CAPABILITY_OVERHEAD)
		g_string_append_printf(
			out, "  overhead %s%%",
			cell_number(UNIT_PERCENT, snapshot->overhead * 100, charset).text);
	g_string_append_c(out, '\n');

	const char *mark = charset == CHARSET_UTF8 ? "≥" : ">";
	g_autofree char *left_out = cell_left_out(snapshot);

	if (left_out)
		g_string_append_printf(out, "%s\n", left_out);
	if (snapshot->incomplete)
		g_string_append_printf(
			out,
			"Incomplete: events were lost, so figures marked %s are lower bounds.\n",
			mark);
	for (uint32_t shed = snapshot->shed; shed; shed &= shed - 1)
		g_string_append_printf(
			out,
			"Shed for overhead: %s. Figures that this touches are unknown, or lower bounds marked %s.\n",
			capability_name(shed & -shed), mark);
}

/* Inserts it before the last column if that is text, because only the last may overflow. */
static void add_column(GArray *columns, const struct column *column)
{
	const struct text_column added = { .column = column };
	guint place = columns->len;

	if (!column)
		return;
	for (guint i = 0; i < columns->len; i++)
		if (g_array_index(columns, struct text_column, i).column == column)
			return;
	if (column_fit(g_array_index(columns, struct text_column, place - 1).column) != FIT_RIGHT)
		place--;
	g_array_insert_val(columns, place, added);
}

/* The table's brief columns, the perf counters, and the sort column. */
static GArray *choose_columns(const struct printer *printer, struct rows *rows)
{
	GArray *columns = g_array_new(false, false, sizeof(struct text_column));
	g_auto(GStrv) keys = g_strsplit(rows->table->brief, " ", -1);

	for (char **key = keys; *key; key++) {
		const struct text_column usual = { .column = rows_column(rows, *key) };

		g_array_append_val(columns, usual);
	}
	for (uint32_t i = 0; i < rows->snapshot->perf_count; i++) {
		g_autofree char *key =
			g_strconcat(PERF_KEY_PREFIX, rows->snapshot->perf_names[i], NULL);

		add_column(columns, rows_column(rows, key));
	}
	if (printer->sort)
		add_column(columns, rows_column(rows, printer->sort));
	return columns;
}

/* Without a row it is the heading. */
static void set_cell(GString *cell, struct rows *rows, const struct row *row,
		     const struct column *column, enum charset charset)
{
	g_string_assign(cell, row ? "" : column->heading);
	if (row)
		cell_append(cell, rows, row, column, charset);
}

/* Returns the width of a line, as far as the last column's heading. */
static int measure(GArray *columns, struct rows *rows, enum charset charset)
{
	g_autoptr(GString) cell = g_string_new(NULL);
	int total = 0;

	for (guint c = 0; c < columns->len; c++) {
		struct text_column *shown = &g_array_index(columns, struct text_column, c);

		shown->width = text_width(shown->column->heading);
		for (uint32_t i = 0; i < rows->count; i++) {
			set_cell(cell, rows, &rows->row[i], shown->column, charset);
			shown->width =
				MAX(shown->width, MIN(text_width(cell->str), NAME_WIDTH_LIMIT));
		}
		total += c + 1 < columns->len ? shown->width : MIN(shown->width, COMM_SIZE);
	}
	return total;
}

static void append_line(GString *out, const GArray *columns, struct rows *rows,
			const struct row *row, const char *gap, enum charset charset)
{
	g_autoptr(GString) cell = g_string_new(NULL);

	for (guint c = 0; c < columns->len; c++) {
		const struct text_column *shown = &g_array_index(columns, struct text_column, c);
		enum text_fit fit = column_fit(shown->column);

		set_cell(cell, rows, row, shown->column, charset);
		g_string_append(out, c ? gap : "");
		if (c + 1 == columns->len && fit != FIT_RIGHT)
			g_string_append(out, cell->str);
		else
			text_append_fitted(out, cell->str, shown->width, fit, charset);
	}
	g_string_append_c(out, '\n');
}

static void append_grid(GString *out, const struct printer *printer, struct rows *rows)
{
	g_autoptr(GArray) columns = choose_columns(printer, rows);
	int width = measure(columns, rows, printer->charset) + 2 * ((int)columns->len - 1);
	const char *gap = width <= LINE_WIDTH ? "  " : " ";

	append_line(out, columns, rows, NULL, gap, printer->charset);
	for (uint32_t i = 0; i < rows->count; i++)
		append_line(out, columns, rows, &rows->row[i], gap, printer->charset);
}

static void append_sentences(GString *out, const struct printer *printer, const struct rows *rows)
{
	for (uint32_t i = 0; i < rows->count; i++) {
		g_string_append(out, "! ");
		text_append(out, rows->row[i].finding->text, -1, printer->charset);
		g_string_append_c(out, '\n');
		if (!rows->row[i].finding->hint)
			continue;
		g_string_append(out, "  ");
		text_append(out, rows->row[i].finding->hint, -1, printer->charset);
		g_string_append_c(out, '\n');
	}
}

static void append_coverage(GString *out, const struct snapshot *snapshot)
{
	g_autofree char *coverage = findings_coverage_text(snapshot);
	g_auto(GStrv) words = g_strsplit(coverage, " ", -1);
	size_t line_start = out->len;

	for (char **word = words; *word; word++) {
		if (out->len - line_start + 1 + strlen(*word) > LINE_WIDTH) {
			g_string_append_c(out, '\n');
			line_start = out->len;
		}
		g_string_append(out, out->len == line_start ? "  " : " ");
		g_string_append(out, *word);
	}
	g_string_append_c(out, '\n');
}

/* Without scheduler events, "no stalls" and "no findings" would be a guess. */
static bool is_traced(const struct table *table, const struct snapshot *snapshot)
{
	uint32_t needs = table->needs || table->application ? table->needs : CAPABILITY_SCHED;

	return !(needs & ~snapshot->capabilities);
}

static void append_table(GString *out, const struct printer *printer, const struct table *table,
			 struct snapshot *snapshot)
{
	uint32_t left_out;
	struct rows *rows = printer_rows(printer, table, snapshot, &left_out);

	g_string_append_printf(out, "\n%s", table->name);
	if (left_out)
		g_string_append_printf(out, ", the top %u of %u", rows->count,
				       rows->count + left_out);
	if (!rows->count)
		g_string_append(out, is_traced(table, snapshot) ? ": none" : ": not traced");
	g_string_append_c(out, '\n');
	if (table == &table_findings || table == &table_new_findings)
		append_sentences(out, printer, rows);
	else if (rows->count)
		append_grid(out, printer, rows);
	/* Once is enough for a report that goes on. */
	if (table == &table_findings && !rows->count && !printer->printed &&
	    is_traced(table, snapshot))
		append_coverage(out, snapshot);
	if (table_left_out(table, snapshot))
		g_string_append_printf(out, "There was no room for %" PRIu64 " more.\n",
				       table_left_out(table, snapshot));
	rows_free(rows);
}

static void print(struct printer *printer, struct snapshot *snapshot, GString *out)
{
	if (printer->printed)
		g_string_append_c(out, '\n');
	append_header(out, snapshot, printer->charset);
	if (printer->baseline) {
		g_autofree char *about = baseline_describe(printer->baseline);

		text_append(out, about, -1, printer->charset);
		g_string_append_c(out, '\n');
	}
	for (const struct table **table = printer->tables; *table; table++)
		append_table(out, printer, *table, snapshot);
}

const struct report_format format_text = { .name = "text", .limit = 20, .print = print };

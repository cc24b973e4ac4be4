/* SPDX-License-Identifier: MIT */
/*
 * The stacks table in the folded format of flamegraph.pl, inferno and speedscope. A line is a
 * process's name and its frames, outermost first and with ';' between, and then microseconds.
 */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "views/report/format.h"
#include "views/profile/stack_tables.h"

static void append_name(GString *line, const char *raw)
{
	size_t start = line->len;

	text_append(line, raw, -1, CHARSET_UTF8);
	g_strdelimit(line->str + start, ";", ':');
}

static char *fold(const struct row *row, bool mixed)
{
	const struct stack_time *time = stack_time_of(row);
	GString *line = g_string_new(NULL);

	append_name(line, row->name && *row->name ? row->name : "[unknown]");
	if (mixed && time->kind == PROFILE_SLEEP)
		g_string_append(line, ";[asleep]");
	for (uint32_t i = shown_depth(time->stack); i--;) {
		const struct callframe *frame = shown_frame(time->stack, i);

		append_name(g_string_append_c(line, ';'), frame->function);
		if (frame->kernel)
			g_string_append(line, "_[k]");
	}
	return g_string_free(line, false);
}

static int compare_lines(const void *a, const void *b, void *context G_GNUC_UNUSED)
{
	return strcmp(a, b);
}

static gboolean append_line(void *line, void *ns, void *out)
{
	uint64_t us = (GPOINTER_TO_SIZE(ns) + NS_PER_US / 2) / NS_PER_US;

	if (us)
		g_string_append_printf(out, "%s %" PRIu64 "\n", (char *)line, us);
	return false;
}

static void print(struct printer *printer, struct snapshot *snapshot, GString *out)
{
	uint32_t left_out;
	struct rows *rows = printer_rows(printer, &table_stacks, snapshot, &left_out);
	/* Rows that differ only in their pids or their source lines make one line. */
	g_autoptr(GTree) lines = g_tree_new_full(compare_lines, NULL, g_free, NULL);

	for (uint32_t i = 0; i < rows->count; i++) {
		char *line = fold(&rows->row[i], printer->stack_kinds == PROFILE_KINDS_ALL);
		size_t ns = GPOINTER_TO_SIZE(g_tree_lookup(lines, line));

		g_tree_insert(lines, line, GSIZE_TO_POINTER(ns + stack_time_of(&rows->row[i])->ns));
	}
	g_tree_foreach(lines, append_line, out);
	printer->unreported_rows += left_out;
	rows_free(rows);
}

const struct report_format format_folded = { .name = "folded",
					     .stacks_only = true,
					     .print = print };

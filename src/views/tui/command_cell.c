/* SPDX-License-Identifier: MIT */
#include "views/tui/command_cell.h"

#include "views/tui/process_tree.h"

const char *command_line_past_directory(const char *cmdline)
{
	size_t length = strcspn(cmdline, " :");
	const char *slash = memrchr(cmdline, '/', length);

	return slash && slash + 1 < cmdline + length ? slash + 1 : cmdline;
}

/* The end of a title such as "postgres: shop orders 10.0.0.7 UPDATE waiting" has the state. */
void command_line_draw(struct line_writer *writer, enum style style, const char *line)
{
	const char *rest = line + strcspn(line, " ");

	if (rest == line || rest[-1] != ':' || !*rest ||
	    line_measure(writer, line) <= line_room(writer)) {
		line_text(writer, style, line);
		return;
	}

	g_autofree char *name = g_strndup(line, rest + 1 - line);

	line_text(writer, style, name);
	line_cell(writer, style, rest + 1, line_room(writer), FIT_PATH);
}

void command_cell_draw(struct line_writer *writer, struct rows *rows, const struct row *row,
		       const struct column *name, bool cmdline)
{
	const struct process_node *node = row->group->node;
	const struct process_details *details = cmdline ? row_details(row) : NULL;
	enum style style = row->exited ? STYLE_FAINT : STYLE_PLAIN;
	g_autoptr(GString) text = g_string_new(NULL);

	if (node)
		line_text(writer, STYLE_FAINT, node->branches);
	if (node && node->collapsed)
		line_printf(writer, STYLE_KEY, "+%u ", node->descendants);
	cell_append(text, rows, row, name, writer->theme->charset);
	if (!details || !details->cmdline) {
		line_text(writer, style, text->str);
		return;
	}

	const char *line = command_line_past_directory(details->cmdline);
	const char *comm = process_name(row->group->representative->process);

	/* Findings call a process by its name, so that always shows. A login shell has a '-'. */
	if (g_str_has_prefix(line + (*line == '-'), comm)) {
		command_line_draw(writer, style, line);
		return;
	}
	line_text(writer, style, text->str);
	if (line_room(writer) > 3)
		line_printf(writer, STYLE_FAINT, " (%s)", line);
}

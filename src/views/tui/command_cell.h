/* SPDX-License-Identifier: MIT */
/* Draws the last column of a list of processes: the tree's branches, and a command line. */
#pragma once

#include "views/table.h"
#include "views/tui/line_writer.h"

/* `name` is the column of the process's name, which is all that shows without `cmdline`. */
void command_cell_draw(struct line_writer *writer, struct rows *rows, const struct row *row,
		       const struct column *name, bool cmdline);
/* Draws a command line in the rest of the line. A title that does not fit keeps its end. */
void command_line_draw(struct line_writer *writer, enum style style, const char *line);
/* Where the program's own name begins in a command line, past its directory. */
const char *command_line_past_directory(const char *cmdline);

/* SPDX-License-Identifier: MIT */
/*
 * Fits a list's columns to a width, and draws its heading and rows in them. A grid borrows its rows
 * and trend from the list pane or widget that holds it. Main thread only.
 */
#pragma once

#include "views/tui/choices.h"

#define GRID_LIMIT 96
#define SPARKLINE_LIMIT 60

struct grid_column {
	const struct column *column; /* NULL for the sparkline */
	int x; /* from the start of the line */
	int width;
	int wanted; /* by its longest value */
	bool optional;
	bool sorted;
	bool subtotal; /* of the column before it, in a tree */
	int command_width; /* not 0 for the column of command lines: its preferred width */
};

/* Valid as long as its rows. */
struct grid {
	struct screen *screen;
	const struct list_spec *spec;
	struct rows *rows;
	struct trend *trend; /* NULL leaves the sparkline out */
	int count;
	struct grid_column columns[GRID_LIMIT];
};

/* The list's rows, filtered and in the user's order. The caller frees them. */
struct rows *grid_rows(const struct screen *screen, const struct list_spec *spec,
		       struct snapshot *snapshot, struct scope scope, const char *filter);
/* The first column that a key stands for, or NULL. The key may be NULL too. */
const struct column *grid_first_column(struct rows *rows, const char *key);
/* Sets the columns, as suits `count` rows from `first` on. */
void grid_fit(struct grid *grid, int width, uint32_t first, uint32_t count);

void grid_draw_heading(const struct grid *grid, struct line_writer *writer);
/* Completes a line that starts with a title: a rule, and the headings that still fit. */
void grid_draw_caption(const struct grid *grid, struct line_writer *writer, int line_start);
void grid_draw_row(const struct grid *grid, struct line_writer *writer, const struct row *row);

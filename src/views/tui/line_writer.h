/* SPDX-License-Identifier: MIT */
/*
 * A pen writes along one line of the screen and never past its end. It cleans all text, so raw
 * bytes from the traced system are safe to give it.
 */
#pragma once

#include <stdint.h>

#include "views/cell.h"
#include "views/tui/theme.h"

struct area {
	int y;
	int x;
	int height;
	int width;
};

struct pen {
	const struct theme *theme;
	int y; /* negative for a line that is scrolled out of sight */
	int x;
	int end;
	enum style over; /* unless plain, it replaces every style, as the cursor does */
};

static inline struct pen pen_at(const struct theme *theme, int y, int x, int width)
{
	return (struct pen){ .theme = theme, .y = y, .x = x, .end = x + width };
}

static inline int pen_room(const struct pen *pen)
{
	return MAX(pen->end - pen->x, 0);
}

/* Returns a pen for the next `width` cells, which this one skips. */
struct pen pen_split(struct pen *pen, int width);
/* Paints the rest of the line in a style that everything written on it then has. */
void pen_highlight(struct pen *pen, enum style style);

void pen_text(struct pen *pen, enum style style, const char *raw);
void pen_printf(struct pen *pen, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Padded or cut to exactly `width`. */
void pen_cell(struct pen *pen, enum style style, const char *raw, int width, enum text_fit fit);
void pen_repeat(struct pen *pen, enum style style, const char *glyph, int count);
/* Writes the words of clean text that fit, and returns the rest. */
const char *pen_words(struct pen *pen, enum style style, const char *clean);
/* "label value", after a gap, or nothing if that does not fit. */
void pen_fact(struct pen *pen, const char *label, enum style style, const char *raw);
/* How many cells raw text takes. */
int pen_measure(const struct pen *pen, const char *raw);

static inline struct cell_text pen_number(const struct pen *pen, enum unit unit, double number)
{
	return cell_number(unit, number, pen->theme->charset);
}

/* A bar in `width` cells. Anything above 0 shows. */
void pen_bar(struct pen *pen, enum style style, double fraction, int width);
/* One cell, as high as the fraction. */
void pen_level(struct pen *pen, enum style style, double fraction);
/* A cell for each value, blank for NAN. Full height is the highest value, or `floor` if higher. */
void pen_sparkline(struct pen *pen, const double *values, int count, double floor);

struct slice {
	uint64_t amount;
	enum style style;
	const char *glyph;
};

/* Slices side by side, which fill `width` cells in proportion. */
void pen_slices(struct pen *pen, const struct slice *slices, size_t count, int width);

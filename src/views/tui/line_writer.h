/* SPDX-License-Identifier: MIT */
/*
 * A line writer draws along one line of the screen and clips at its end. It escapes all text, so it
 * can be given raw bytes from the traced system. It is a small value that owns nothing. Main thread
 * only.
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

struct line_writer {
	const struct theme *theme;
	int y; /* negative for a line that is scrolled out of sight */
	int x;
	int end;
	enum style
		override; /* unless STYLE_PLAIN, it replaces every style, as on the cursor's row */
};

static inline struct line_writer line_writer_at(const struct theme *theme, int y, int x, int width)
{
	return (struct line_writer){ .theme = theme, .y = y, .x = x, .end = x + width };
}

static inline int line_room(const struct line_writer *writer)
{
	return MAX(writer->end - writer->x, 0);
}

/* Returns a writer for the next `width` cells, and moves this one past them. */
struct line_writer line_split(struct line_writer *writer, int width);
/* Paints the rest of the line in a style that everything written on it then has. */
void line_highlight(struct line_writer *writer, enum style style);

void line_text(struct line_writer *writer, enum style style, const char *raw);
void line_printf(struct line_writer *writer, enum style style, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Padded or cut to exactly `width`. */
void line_cell(struct line_writer *writer, enum style style, const char *raw, int width,
	       enum text_fit fit);
void line_repeat(struct line_writer *writer, enum style style, const char *glyph, int count);
/* Writes the words of clean text that fit, and returns the rest. */
const char *line_words(struct line_writer *writer, enum style style, const char *clean);
/* "label value", after a gap, or nothing if that does not fit. */
void line_labeled(struct line_writer *writer, const char *label, enum style style, const char *raw);
/* How many cells raw text takes. */
int line_measure(const struct line_writer *writer, const char *raw);

static inline struct cell_text line_number(const struct line_writer *writer, enum column_unit unit,
					   double number)
{
	return cell_number(unit, number, writer->theme->charset);
}

/* A bar in `width` cells. Anything above 0 shows. */
void line_bar(struct line_writer *writer, enum style style, double fraction, int width);
/* One cell, as high as the fraction. */
void line_level(struct line_writer *writer, enum style style, double fraction);
/* A cell for each value, blank for NAN. Full height is the highest value, or `floor` if higher. */
void line_sparkline(struct line_writer *writer, const double *values, int count, double floor);

struct bar_slice {
	uint64_t amount;
	enum style style;
	const char *glyph;
};

/* Slices side by side, which fill `width` cells in proportion. */
void line_slices(struct line_writer *writer, const struct bar_slice *slices, size_t count,
		 int width);

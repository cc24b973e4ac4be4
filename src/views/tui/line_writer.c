/* SPDX-License-Identifier: MIT */
#include "views/tui/line_writer.h"

#include <math.h>
#include <string.h>

#define CELL_BATCH 128
/* Less than a whole cell, so that the sparklines of adjacent rows do not touch. */
#define SPARKLINE_HEIGHT ((GLYPH_LEVELS - 2.0) / (GLYPH_LEVELS - 1))

static attr_t attributes_of(const struct line_writer *writer, enum style style)
{
	return writer->theme->styles[writer->override ? writer->override : style];
}

/* Most text is ASCII, which curses takes as cells at a fraction of the cost of decoding it. */
static void put(struct line_writer *writer, enum style style, const GString *clean, int width)
{
	attr_t attributes = attributes_of(writer, style);
	chtype cells[CELL_BATCH];

	if (clean->len <= CELL_BATCH && g_str_is_ascii(clean->str)) {
		for (size_t i = 0; i < clean->len; i++)
			cells[i] = (chtype)clean->str[i] | attributes;
		mvaddchnstr(writer->y, writer->x, cells, (int)clean->len);
	} else {
		attrset(attributes);
		mvaddstr(writer->y, writer->x, clean->str);
		attrset(A_NORMAL);
	}
	writer->x += width;
}

struct line_writer line_split(struct line_writer *writer, int width)
{
	struct line_writer part = *writer;

	writer->x += CLAMP(width, 0, line_room(writer));
	part.end = writer->x;
	return part;
}

void line_highlight(struct line_writer *writer, enum style style)
{
	writer->override = style;

	struct line_writer background = *writer;

	line_repeat(&background, style, " ", line_room(writer));
}

void line_cell(struct line_writer *writer, enum style style, const char *raw, int width,
	       enum text_fit fit)
{
	width = CLAMP(width, 0, line_room(writer));
	if (writer->y < 0 || !width) {
		writer->x += width;
		return;
	}

	g_autoptr(GString) clean = g_string_new(NULL);

	text_append_fitted(clean, raw, width, fit, writer->theme->charset);
	put(writer, style, clean, width);
}

int line_measure(const struct line_writer *writer, const char *raw)
{
	g_autofree char *clean = text_clean(raw, writer->theme->charset);

	return text_width(clean);
}

void line_text(struct line_writer *writer, enum style style, const char *raw)
{
	line_cell(writer, style, raw, line_measure(writer, raw), FIT_LEFT);
}

void line_printf(struct line_writer *writer, enum style style, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *raw = g_strdup_vprintf(format, args);
	va_end(args);
	line_text(writer, style, raw);
}

void line_repeat(struct line_writer *writer, enum style style, const char *glyph, int count)
{
	attr_t attributes = attributes_of(writer, style);
	cchar_t cell;

	count = CLAMP(count, 0, line_room(writer));
	if (writer->y >= 0 && count) {
		setcchar(&cell, (wchar_t[]){ g_utf8_get_char(glyph), 0 }, attributes & ~A_COLOR,
			 PAIR_NUMBER(attributes), NULL);
		mvhline_set(writer->y, writer->x, &cell, count);
	}
	writer->x += count;
}

const char *line_words(struct line_writer *writer, enum style style, const char *clean)
{
	size_t length = text_prefix(clean, line_room(writer));
	const char *space = clean[length] ? memrchr(clean, ' ', length + 1) : NULL;

	if (space && space > clean)
		length = space - clean;
	/* Even with no room, the caller's loop must get to the end. */
	if (!length && *clean)
		return g_utf8_next_char(clean);

	g_autofree char *line = g_strndup(clean, length);

	line_text(writer, style, line);
	return clean + length + strspn(clean + length, " ");
}

void line_labeled(struct line_writer *writer, const char *label, enum style style, const char *raw)
{
	if (!raw || 3 + line_measure(writer, label) + line_measure(writer, raw) > line_room(writer))
		return;
	line_printf(writer, STYLE_FAINT, "  %s%s", label, *label ? " " : "");
	line_text(writer, style, raw);
}

void line_bar(struct line_writer *writer, enum style style, double fraction, int width)
{
	const struct glyphs *glyphs = writer->theme->glyphs;
	struct line_writer bar = line_split(writer, width);
	int eighths =
		fraction > 0 ? (int)ceil(MIN(fraction, 1) * line_room(&bar) * GLYPH_LEVELS) : 0;

	line_repeat(&bar, style, glyphs->solid, eighths / GLYPH_LEVELS);
	if (eighths % GLYPH_LEVELS)
		line_repeat(&bar, style, glyphs->eighths[eighths % GLYPH_LEVELS - 1], 1);
}

static const char *level_glyph(const struct line_writer *writer, double fraction)
{
	int level = fraction > 0 ? (int)lround(MIN(fraction, 1) * (GLYPH_LEVELS - 1)) : 0;

	return isnan(fraction) ? " " : writer->theme->glyphs->levels[level];
}

void line_level(struct line_writer *writer, enum style style, double fraction)
{
	line_repeat(writer, style, level_glyph(writer, fraction), 1);
}

void line_sparkline(struct line_writer *writer, const double *values, int count, double floor)
{
	double low = 0, high = floor;

	for (int i = 0; i < count; i++) {
		low = fmin(low, values[i]);
		high = fmax(high, values[i]);
	}
	for (int start = 0, end = 1; start < count; start = end++) {
		double fraction = (values[start] - low) / (high > low ? high - low : 1);

		while (end < count && values[end] == values[start])
			end++;
		line_repeat(writer, values[start] ? STYLE_CHART : STYLE_FAINT,
			    level_glyph(writer, fraction * SPARKLINE_HEIGHT), end - start);
	}
}

void line_slices(struct line_writer *writer, const struct bar_slice *slices, size_t count,
		 int width)
{
	struct line_writer bar = line_split(writer, width);
	double total = 0, so_far = 0;
	int start = bar.x;

	width = line_room(&bar);
	for (size_t i = 0; i < count; i++)
		total += slices[i].amount;
	for (size_t i = 0; total > 0 && i < count; i++) {
		so_far += slices[i].amount;
		line_repeat(&bar, slices[i].style, slices[i].glyph,
			    start + (int)lround(so_far / total * width) - bar.x);
	}
}

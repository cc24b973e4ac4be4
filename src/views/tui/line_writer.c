/* SPDX-License-Identifier: MIT */
#include "views/tui/line_writer.h"

#include <math.h>
#include <string.h>

#define CELL_BATCH 128
/* Short of a whole cell, or those of neighbouring rows would run together. */
#define SPARKLINE_HEIGHT ((GLYPH_LEVELS - 2.0) / (GLYPH_LEVELS - 1))

static attr_t attributes_of(const struct pen *pen, enum style style)
{
	return pen->theme->styles[pen->over ? pen->over : style];
}

/* Most text is ASCII, which curses takes as cells at a fraction of the cost of decoding it. */
static void put(struct pen *pen, enum style style, const GString *clean, int width)
{
	attr_t attributes = attributes_of(pen, style);
	chtype cells[CELL_BATCH];

	if (clean->len <= CELL_BATCH && g_str_is_ascii(clean->str)) {
		for (size_t i = 0; i < clean->len; i++)
			cells[i] = (chtype)clean->str[i] | attributes;
		mvaddchnstr(pen->y, pen->x, cells, (int)clean->len);
	} else {
		attrset(attributes);
		mvaddstr(pen->y, pen->x, clean->str);
		attrset(A_NORMAL);
	}
	pen->x += width;
}

struct pen pen_split(struct pen *pen, int width)
{
	struct pen part = *pen;

	pen->x += CLAMP(width, 0, pen_room(pen));
	part.end = pen->x;
	return part;
}

void pen_highlight(struct pen *pen, enum style style)
{
	pen->over = style;

	struct pen background = *pen;

	pen_repeat(&background, style, " ", pen_room(pen));
}

void pen_cell(struct pen *pen, enum style style, const char *raw, int width, enum text_fit fit)
{
	width = CLAMP(width, 0, pen_room(pen));
	if (pen->y < 0 || !width) {
		pen->x += width;
		return;
	}

	g_autoptr(GString) clean = g_string_new(NULL);

	text_append_fitted(clean, raw, width, fit, pen->theme->charset);
	put(pen, style, clean, width);
}

int pen_measure(const struct pen *pen, const char *raw)
{
	g_autofree char *clean = text_clean(raw, pen->theme->charset);

	return text_width(clean);
}

void pen_text(struct pen *pen, enum style style, const char *raw)
{
	pen_cell(pen, style, raw, pen_measure(pen, raw), FIT_LEFT);
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *raw = g_strdup_vprintf(format, args);
	va_end(args);
	pen_text(pen, style, raw);
}

void pen_repeat(struct pen *pen, enum style style, const char *glyph, int count)
{
	attr_t attributes = attributes_of(pen, style);
	cchar_t cell;

	count = CLAMP(count, 0, pen_room(pen));
	if (pen->y >= 0 && count) {
		setcchar(&cell, (wchar_t[]){ g_utf8_get_char(glyph), 0 }, attributes & ~A_COLOR,
			 PAIR_NUMBER(attributes), NULL);
		mvhline_set(pen->y, pen->x, &cell, count);
	}
	pen->x += count;
}

const char *pen_words(struct pen *pen, enum style style, const char *clean)
{
	size_t length = text_prefix(clean, pen_room(pen));
	const char *space = clean[length] ? memrchr(clean, ' ', length + 1) : NULL;

	if (space && space > clean)
		length = space - clean;
	/* Even with no room, the caller's loop must get to the end. */
	if (!length && *clean)
		return g_utf8_next_char(clean);

	g_autofree char *line = g_strndup(clean, length);

	pen_text(pen, style, line);
	return clean + length + strspn(clean + length, " ");
}

void pen_fact(struct pen *pen, const char *label, enum style style, const char *raw)
{
	if (!raw || 3 + pen_measure(pen, label) + pen_measure(pen, raw) > pen_room(pen))
		return;
	pen_printf(pen, STYLE_FAINT, "  %s%s", label, *label ? " " : "");
	pen_text(pen, style, raw);
}

void pen_bar(struct pen *pen, enum style style, double fraction, int width)
{
	const struct glyphs *glyphs = pen->theme->glyphs;
	struct pen bar = pen_split(pen, width);
	int slivers =
		fraction > 0 ? (int)ceil(MIN(fraction, 1) * pen_room(&bar) * GLYPH_LEVELS) : 0;

	pen_repeat(&bar, style, glyphs->solid, slivers / GLYPH_LEVELS);
	if (slivers % GLYPH_LEVELS)
		pen_repeat(&bar, style, glyphs->slivers[slivers % GLYPH_LEVELS - 1], 1);
}

static const char *level_glyph(const struct pen *pen, double fraction)
{
	int level = fraction > 0 ? (int)lround(MIN(fraction, 1) * (GLYPH_LEVELS - 1)) : 0;

	return isnan(fraction) ? " " : pen->theme->glyphs->levels[level];
}

void pen_level(struct pen *pen, enum style style, double fraction)
{
	pen_repeat(pen, style, level_glyph(pen, fraction), 1);
}

void pen_sparkline(struct pen *pen, const double *values, int count, double floor)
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
		pen_repeat(pen, values[start] ? STYLE_CHART : STYLE_FAINT,
			   level_glyph(pen, fraction * SPARKLINE_HEIGHT), end - start);
	}
}

void pen_slices(struct pen *pen, const struct slice *slices, size_t count, int width)
{
	struct pen bar = pen_split(pen, width);
	double total = 0, so_far = 0;
	int start = bar.x;

	width = pen_room(&bar);
	for (size_t i = 0; i < count; i++)
		total += slices[i].amount;
	for (size_t i = 0; total > 0 && i < count; i++) {
		so_far += slices[i].amount;
		pen_repeat(&bar, slices[i].style, slices[i].glyph,
			   start + (int)lround(so_far / total * width) - bar.x);
	}
}

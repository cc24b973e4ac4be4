/* SPDX-License-Identifier: MIT */
#include "views/tui/parts.h"

#include <math.h>

#include "base/clock.h"
#include "views/tui/grid.h"

#define LABEL_WIDTH 7
#define NUMBER_WIDTH 7
#define BUDGET_PART_LIMIT 8

struct item item_by_id(struct sheet *sheet, const struct table *table, uint64_t row_id)
{
	struct rows *rows = sheet_rows(sheet, table, scope_of(SCOPE_ALL, 0));
	int index = rows_find(rows, row_id);

	return (struct item){ rows, index >= 0 ? &rows->row[index] : NULL };
}

struct item item_of_subject(struct sheet *sheet, const struct table *table, struct scope scope)
{
	struct item item = { sheet_rows(sheet, table, scope), NULL };

	for (uint32_t i = 0; !item.row && i < item.rows->count; i++) {
		if (scope_equal(item.rows->row[i].subject, sheet->subject))
			item.row = &item.rows->row[i];
	}
	return item;
}

double item_number(struct item item, const char *key)
{
	return value_number(rows_get(item.rows, item.row, key));
}

char *item_text(struct item item, const char *key, enum charset charset)
{
	if (rows_get(item.rows, item.row, key).type == VALUE_UNKNOWN)
		return NULL;

	GString *text = g_string_new(NULL);

	cell_append(text, item.rows, item.row, rows_column(item.rows, key), charset);
	return g_string_free(text, false);
}

struct pen *part_heading(struct sheet *sheet, struct item item, const char *name)
{
	sheet_section(sheet, BREADTH_FULL);

	struct pen *pen = sheet_line(sheet);

	pen_text(pen, STYLE_STRONG, name ? name : sheet->page.title);
	if (item.row)
		return pen;
	sheet_paragraph(
		sheet, STYLE_FAINT,
		sheet->snapshot->cumulative
			? "The totals have no row for it: it may have been folded into its command."
			: "There is nothing of it in this interval. Press c for everything since the start, or Left for earlier intervals.");
	return NULL;
}

/* The current line if it has room for `width` more cells, or else a new one. */
static struct pen *make_room(struct sheet *sheet, int width)
{
	if (sheet->pen.x > sheet->box.x + 1 && width + 2 > pen_room(&sheet->pen))
		sheet_line(sheet);
	if (sheet->pen.x > sheet->box.x + 1)
		pen_split(&sheet->pen, 2);
	return &sheet->pen;
}

void part_facts(struct sheet *sheet, struct item item, const struct fact *facts)
{
	for (; facts->key; facts++) {
		g_autofree char *text = item_text(item, facts->key, sheet->pen.theme->charset);

		if (!text)
			continue;

		struct pen *pen =
			make_room(sheet, strlen(facts->label) + !!*facts->label + text_width(text));

		if (*facts->label)
			pen_printf(pen, STYLE_FAINT, "%s ", facts->label);
		pen_text(pen, STYLE_PLAIN, text);
	}
}

/* Shades keep the parts apart where there are no colours. */
static const char *shade(const struct theme *theme, enum style style)
{
	switch (style) {
	case STYLE_WAIT:
		return theme->colored ? theme->glyphs->solid : theme->glyphs->dense;
	case STYLE_BLOCKED:
		return theme->colored ? theme->glyphs->solid : theme->glyphs->medium;
	case STYLE_SLEEP:
		return theme->glyphs->light;
	case STYLE_UNKNOWN:
		return "?";
	default:
		return theme->glyphs->solid;
	}
}

void part_budget(struct sheet *sheet, struct item item, const struct budget_part *parts)
{
	struct pen *pen = sheet_line(sheet);
	struct slice slices[BUDGET_PART_LIMIT] = { 0 };
	size_t count = 0;
	double total = 0;

	for (; parts[count].key && count < BUDGET_PART_LIMIT; count++) {
		slices[count] = (struct slice){
			.amount = (uint64_t)fmax(item_number(item, parts[count].key), 0),
			.style = parts[count].style,
			.glyph = shade(pen->theme, parts[count].style),
		};
		total += slices[count].amount;
	}
	pen_text(pen, STYLE_TITLE, "Time ");
	pen_slices(pen, slices, count, pen_room(pen));
	sheet_line(sheet);
	for (size_t i = 0; i < count; i++) {
		g_autofree char *time = item_text(item, parts[i].key, pen->theme->charset);
		g_autofree char *text = NULL;

		if (parts[i].rare && !slices[i].amount)
			continue;
		if (time && slices[i].amount)
			text = g_strdup_printf(" %s %s %.1f%%", parts[i].label, time,
					       slices[i].amount / total * 100);
		else
			text = g_strdup_printf(" %s %s", parts[i].label, time ? "0" : "-");
		pen = make_room(sheet, 1 + text_width(text));
		pen_text(pen, slices[i].style, slices[i].glyph);
		pen_text(pen, slices[i].amount ? STYLE_PLAIN : STYLE_FAINT, text);
	}
}

struct bin {
	const char *label;
	uint64_t below_ns;
	bool fine; /* only where there are lines to spare */
};

static const struct bin bins[] = {
	{ "<1µs", NS_PER_US, true },	      { "<3µs", 3 * NS_PER_US, true },
	{ "<10µs", 10 * NS_PER_US, false },   { "<30µs", 30 * NS_PER_US, true },
	{ "<100µs", 100 * NS_PER_US, false }, { "<300µs", 300 * NS_PER_US, true },
	{ "<1ms", NS_PER_MS, false },	      { "<3ms", 3 * NS_PER_MS, true },
	{ "<10ms", 10 * NS_PER_MS, false },   { "<30ms", 30 * NS_PER_MS, true },
	{ "<100ms", 100 * NS_PER_MS, false }, { "<300ms", 300 * NS_PER_MS, true },
	{ "<1s", NS_PER_S, false },	      { "longer", UINT64_MAX, false },
};

void part_histogram(struct sheet *sheet, const char *title, const struct hist *hist)
{
	uint64_t counts[G_N_ELEMENTS(bins)] = { 0 }, counted = 0, most = 0;
	bool roomy = sheet_is_roomy(sheet);

	sheet_titled(sheet, BREADTH_NARROW, title);
	if (!hist->count)
		sheet_paragraph(sheet, STYLE_FAINT, "No samples.");
	for (size_t i = 0; i < G_N_ELEMENTS(bins); i++) {
		if (bins[i].fine && !roomy)
			continue;
		counts[i] =
			(bins[i].below_ns > hist->max_ns
				 ? hist->count
				 : MIN(hist_count_below(hist, bins[i].below_ns), hist->count - 1)) -
			counted;
		counted += counts[i];
		most = MAX(most, counts[i]);
	}
	for (size_t i = 0, drawn = 0; drawn < hist->count; drawn += counts[i++]) {
		if (!counts[i] && !(roomy && drawn))
			continue;

		struct pen *pen = sheet_line(sheet);

		pen_cell(pen, STYLE_FAINT, bins[i].label, LABEL_WIDTH - 1, FIT_RIGHT);
		pen_split(pen, 1);
		pen_bar(pen, bins[i].below_ns > 10 * NS_PER_MS ? STYLE_WARNING : STYLE_CHART,
			(double)counts[i] / most, pen_room(pen) - NUMBER_WIDTH);
		pen_cell(pen, counts[i] ? STYLE_PLAIN : STYLE_FAINT,
			 pen_number(pen, UNIT_COUNT, counts[i]).text, NUMBER_WIDTH, FIT_RIGHT);
	}
}

void part_history(struct sheet *sheet, struct item item, struct fact fact)
{
	const struct column *column = rows_column(item.rows, fact.key);
	struct pen *pen = sheet_line(sheet);
	int count = CLAMP(pen_room(pen) - LABEL_WIDTH - NUMBER_WIDTH, 0, HISTORY_LIMIT);
	double values[HISTORY_LIMIT], peak = NAN;

	if (pen->y < 0 || !column)
		return;
	playhead_history(&sheet->page.screen->playhead,
			 sheet_trend(sheet, item.rows->table, item.rows->scope, fact.key),
			 item.row->id, values, count);
	for (int i = 0; i < count; i++)
		peak = fmax(peak, values[i]);
	pen_cell(pen, STYLE_FAINT, fact.label, LABEL_WIDTH - 1, FIT_RIGHT);
	pen_split(pen, 1);
	pen_sparkline(pen, values, count, 0);
	pen_cell(pen, STYLE_PLAIN, isnan(peak) ? "-" : pen_number(pen, column->unit, peak).text,
		 NUMBER_WIDTH, FIT_RIGHT);
}

void part_histories(struct sheet *sheet, enum breadth breadth, struct item item,
		    const struct fact *facts)
{
	sheet_titled(sheet, breadth, "History, and its peak");
	for (; facts->key; facts++)
		part_history(sheet, item, *facts);
}

uint32_t part_row_limit(const struct sheet *sheet)
{
	return CLAMP(sheet->area.height / 6, 4, 12);
}

void part_more(struct sheet *sheet, const struct list_spec *spec, const struct rows *rows,
	       uint32_t shown)
{
	if (shown >= rows->count)
		return;

	struct pen *pen = sheet_stop(
		sheet, (struct stop){ .id = UINT64_MAX, .list = spec, .scope = rows->scope });

	pen_printf(pen, STYLE_FAINT, "and %u more %s", rows->count - shown,
		   pen->theme->glyphs->deeper);
}

void part_list(struct sheet *sheet, enum breadth breadth, const struct list_spec *spec,
	       struct scope scope)
{
	struct screen *screen = sheet->page.screen;
	struct rows *rows =
		sheet_keep(sheet, grid_rows(screen, spec, sheet->snapshot, scope, NULL));
	struct grid grid = { .screen = screen, .spec = spec, .rows = rows };
	/* The parts of one row are few, and may be of a snapshot that no list can show. */
	uint32_t limit = scope.kind == SCOPE_ROW ? UINT32_MAX - 1 : part_row_limit(sheet);
	uint32_t shown = rows->count > limit + 1 ? limit : rows->count;

	if (!rows->count) {
		g_autofree char *why = list_why_empty(screen, spec);

		sheet_titled(sheet, breadth, spec->title);
		sheet_paragraph(sheet, STYLE_FAINT, why);
		return;
	}
	sheet_section(sheet, breadth);
	if (spec->trend && breadth != BREADTH_NARROW && sheet_is_roomy(sheet))
		grid.trend = sheet_trend(sheet, rows->table, scope, spec->trend);
	grid_fit(&grid, sheet->box.width, 0, shown);

	struct pen *pen = sheet_line(sheet);

	pen_printf(pen, STYLE_TITLE, "%s ", spec->title);
	grid_draw_caption(&grid, pen, sheet->box.x);
	for (const struct row *row = rows->row; row < rows->row + shown; row++) {
		pen = sheet_stop(
			sheet,
			(struct stop){ .id = row->id, .list = spec, .rows = rows, .row = row });
		pen->x = sheet->box.x;
		grid_draw_row(&grid, pen, row);
	}
	part_more(sheet, spec, rows, shown);
}

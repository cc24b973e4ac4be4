/* SPDX-License-Identifier: MIT */
#include "views/tui/widgets.h"

#include <math.h>

#include "base/clock.h"
#include "views/tui/grid.h"

#define LABEL_WIDTH 7
#define NUMBER_WIDTH 7
#define TIME_PART_LIMIT 8

struct row_ref row_ref_by_id(struct detail_page *detail, const struct table *table, uint64_t row_id)
{
	struct rows *rows = detail_rows(detail, table, scope_of(SCOPE_ALL, 0));
	int index = rows_find(rows, row_id);

	return (struct row_ref){ rows, index >= 0 ? &rows->row[index] : NULL };
}

struct row_ref row_ref_of_subject(struct detail_page *detail, const struct table *table,
				  struct scope scope)
{
	struct row_ref item = { detail_rows(detail, table, scope), NULL };

	for (uint32_t i = 0; !item.row && i < item.rows->count; i++) {
		if (scope_equal(item.rows->row[i].subject, detail->subject))
			item.row = &item.rows->row[i];
	}
	return item;
}

double row_ref_number(struct row_ref item, const char *key)
{
	return value_number(rows_get(item.rows, item.row, key));
}

char *row_ref_text(struct row_ref item, const char *key, enum charset charset)
{
	if (rows_get(item.rows, item.row, key).type == VALUE_UNKNOWN)
		return NULL;

	GString *text = g_string_new(NULL);

	cell_append(text, item.rows, item.row, rows_column(item.rows, key), charset);
	return g_string_free(text, false);
}

bool widget_heading(struct detail_page *detail, struct row_ref item, const char *name)
{
	detail_section(detail, SECTION_FULL);
	line_text(detail_line(detail), STYLE_STRONG, name ? name : detail->page.title);
	if (item.row)
		return true;
	detail_paragraph(
		detail, STYLE_FAINT,
		detail->snapshot->cumulative
			? "The totals have no row for it: it may have been folded into its command."
			: "There is nothing of it in this interval. Press c for everything since the start, or Left for earlier intervals.");
	return false;
}

/* The current line if it has room for `width` more cells, or else a new one. */
static struct line_writer *make_room(struct detail_page *detail, int width)
{
	if (detail->writer.x > detail->box.x + 1 && width + 2 > line_room(&detail->writer))
		detail_line(detail);
	if (detail->writer.x > detail->box.x + 1)
		line_split(&detail->writer, 2);
	return &detail->writer;
}

void widget_values(struct detail_page *detail, struct row_ref item,
		   const struct labeled_key *values)
{
	for (; values->key; values++) {
		g_autofree char *text =
			row_ref_text(item, values->key, detail->writer.theme->charset);

		if (!text)
			continue;

		struct line_writer *writer = make_room(
			detail, strlen(values->label) + !!*values->label + text_width(text));

		if (*values->label)
			line_printf(writer, STYLE_FAINT, "%s ", values->label);
		line_text(writer, STYLE_PLAIN, text);
	}
}

void widget_note(struct detail_page *detail, const char *note)
{
	line_text(make_room(detail, (int)strlen(note)), STYLE_FAINT, note);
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

void widget_time_breakdown(struct detail_page *detail, struct row_ref item,
			   const struct time_part *parts)
{
	struct line_writer *writer = detail_line(detail);
	struct bar_slice slices[TIME_PART_LIMIT] = { 0 };
	size_t count = 0;
	double total = 0;

	for (; parts[count].key && count < TIME_PART_LIMIT; count++) {
		slices[count] = (struct bar_slice){
			.amount = (uint64_t)fmax(row_ref_number(item, parts[count].key), 0),
			.style = parts[count].style,
			.glyph = shade(writer->theme, parts[count].style),
		};
		total += slices[count].amount;
	}
	line_text(writer, STYLE_TITLE, "Time ");
	line_slices(writer, slices, count, line_room(writer));
	detail_line(detail);
	for (size_t i = 0; i < count; i++) {
		g_autofree char *time = row_ref_text(item, parts[i].key, writer->theme->charset);
		g_autofree char *text = NULL;

		if (parts[i].hidden_at_zero && !slices[i].amount)
			continue;
		if (time && slices[i].amount)
			text = g_strdup_printf(" %s %s %.1f%%", parts[i].label, time,
					       slices[i].amount / total * 100);
		else
			text = g_strdup_printf(" %s %s", parts[i].label, time ? "0" : "-");
		writer = make_room(detail, 1 + text_width(text));
		line_text(writer, slices[i].style, slices[i].glyph);
		line_text(writer, slices[i].amount ? STYLE_PLAIN : STYLE_FAINT, text);
	}
}

struct histogram_bin {
	const char *label;
	uint64_t below_ns;
	bool fine; /* only on a tall page */
};

static const struct histogram_bin bins[] = {
	{ "<1µs", NS_PER_US, true },	      { "<3µs", 3 * NS_PER_US, true },
	{ "<10µs", 10 * NS_PER_US, false },   { "<30µs", 30 * NS_PER_US, true },
	{ "<100µs", 100 * NS_PER_US, false }, { "<300µs", 300 * NS_PER_US, true },
	{ "<1ms", NS_PER_MS, false },	      { "<3ms", 3 * NS_PER_MS, true },
	{ "<10ms", 10 * NS_PER_MS, false },   { "<30ms", 30 * NS_PER_MS, true },
	{ "<100ms", 100 * NS_PER_MS, false }, { "<300ms", 300 * NS_PER_MS, true },
	{ "<1s", NS_PER_S, false },	      { "longer", UINT64_MAX, false },
};

void widget_histogram(struct detail_page *detail, const char *title, const struct hist *hist)
{
	uint64_t counts[G_N_ELEMENTS(bins)] = { 0 }, counted = 0, most = 0;
	bool tall = detail_is_tall(detail);

	detail_titled_section(detail, SECTION_NARROW, title);
	if (!hist->count)
		detail_paragraph(detail, STYLE_FAINT, "No samples.");
	for (size_t i = 0; i < G_N_ELEMENTS(bins); i++) {
		if (bins[i].fine && !tall)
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
		if (!counts[i] && !(tall && drawn))
			continue;

		struct line_writer *writer = detail_line(detail);

		line_cell(writer, STYLE_FAINT, bins[i].label, LABEL_WIDTH - 1, FIT_RIGHT);
		line_split(writer, 1);
		line_bar(writer, bins[i].below_ns > 10 * NS_PER_MS ? STYLE_WARNING : STYLE_CHART,
			 (double)counts[i] / most, line_room(writer) - NUMBER_WIDTH);
		line_cell(writer, counts[i] ? STYLE_PLAIN : STYLE_FAINT,
			  line_number(writer, UNIT_COUNT, counts[i]).text, NUMBER_WIDTH, FIT_RIGHT);
	}
}

void widget_history(struct detail_page *detail, struct row_ref item, struct labeled_key figure)
{
	const struct column *column = rows_column(item.rows, figure.key);
	struct line_writer *writer = detail_line(detail);
	int count = CLAMP(line_room(writer) - LABEL_WIDTH - NUMBER_WIDTH, 0, HISTORY_LIMIT);
	double values[HISTORY_LIMIT], peak = NAN;

	if (writer->y < 0 || !column)
		return;
	time_cursor_history(&detail->page.screen->time_cursor,
			    detail_trend(detail, item.rows->table, item.rows->scope, figure.key),
			    item.row->id, values, count);
	for (int i = 0; i < count; i++)
		peak = fmax(peak, values[i]);
	line_cell(writer, STYLE_FAINT, figure.label, LABEL_WIDTH - 1, FIT_RIGHT);
	line_split(writer, 1);
	line_sparkline(writer, values, count, 0);
	line_cell(writer, STYLE_PLAIN,
		  isnan(peak) ? "-" : line_number(writer, column->unit, peak).text, NUMBER_WIDTH,
		  FIT_RIGHT);
}

void widget_histories(struct detail_page *detail, enum section_width size, struct row_ref item,
		      const struct labeled_key *values)
{
	detail_titled_section(detail, size, "History, and its peak");
	for (; values->key; values++)
		widget_history(detail, item, *values);
}

uint32_t widget_row_limit(const struct detail_page *detail)
{
	return CLAMP(detail->area.height / 6, 4, 12);
}

void widget_more(struct detail_page *detail, const struct list_spec *spec, const struct rows *rows,
		 uint32_t shown)
{
	if (shown >= rows->count)
		return;

	struct line_writer *writer = detail_focus_line(
		detail,
		(struct focus_item){ .id = UINT64_MAX, .list = spec, .scope = rows->scope });

	line_printf(writer, STYLE_FAINT, "and %u more %s", rows->count - shown,
		    writer->theme->glyphs->deeper);
}

static void draw_list(struct detail_page *detail, enum section_width size,
		      const struct list_spec *spec, struct scope scope, bool explains)
{
	struct screen *screen = detail->page.screen;
	struct rows *rows =
		detail_keep(detail, grid_rows(screen, spec, detail->snapshot, scope, NULL));
	struct grid grid = { .screen = screen, .spec = spec, .rows = rows };
	/* The parts of one row are few, and may be of a snapshot that no list can show. */
	uint32_t limit = scope.kind == SCOPE_ROW ? UINT32_MAX - 1 : widget_row_limit(detail);
	uint32_t shown = rows->count > limit + 1 ? limit : rows->count;

	screen->page_needs |= rows->table->needs;
	if (!rows->count && !explains) {
		detail->section++;
		return;
	}
	if (!rows->count) {
		g_autofree char *why = list_why_empty(screen, spec);

		detail_titled_section(detail, size, spec->title);
		detail_paragraph(detail, STYLE_FAINT, why);
		return;
	}
	detail_section(detail, size);
	if (spec->trend && size != SECTION_NARROW && detail_is_tall(detail))
		grid.trend = detail_trend(detail, rows->table, scope, spec->trend);
	grid_fit(&grid, detail->box.width, 0, shown);

	struct line_writer *writer = detail_line(detail);

	line_printf(writer, STYLE_TITLE, "%s ", spec->title);
	grid_draw_caption(&grid, writer, detail->box.x);
	for (const struct row *row = rows->row; row < rows->row + shown; row++) {
		writer = detail_focus_line(
			detail, (struct focus_item){
					.id = row->id, .list = spec, .rows = rows, .row = row });
		writer->x = detail->box.x;
		grid_draw_row(&grid, writer, row);
	}
	widget_more(detail, spec, rows, shown);
}

void widget_list(struct detail_page *detail, enum section_width size, const struct list_spec *spec,
		 struct scope scope)
{
	draw_list(detail, size, spec, scope, true);
}

void widget_list_if_any(struct detail_page *detail, enum section_width size,
			const struct list_spec *spec, struct scope scope)
{
	draw_list(detail, size, spec, scope, false);
}

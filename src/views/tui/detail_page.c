/* SPDX-License-Identifier: MIT */
#include "views/tui/detail_page.h"

#include "views/tui/marks.h"

#define NARROW_WIDTH 39
#define SECTION_GAP 1

/* ---- Layout ---- */

static int slot_count(const struct sheet *sheet)
{
	int fit = sheet->area.width / NARROW_WIDTH;

	return fit >= 4 ? 4 : fit >= 2 ? 2 : 1;
}

bool sheet_is_broad(const struct sheet *sheet)
{
	return slot_count(sheet) > 2;
}

void sheet_section(struct sheet *sheet, enum breadth breadth)
{
	int slots = slot_count(sheet);
	int wanted = breadth == BREADTH_FULL ? slots : MIN(breadth == BREADTH_WIDE ? 2 : 1, slots);

	if (sheet->band_used + wanted > slots) {
		sheet->band_top = sheet->length + (sheet->length && sheet_is_roomy(sheet));
		sheet->band_used = 0;
	}

	int left = sheet->area.width * sheet->band_used / slots;

	sheet->band_used += wanted;
	sheet->section++;
	sheet->box = (struct area){
		.y = sheet->band_top,
		.x = sheet->area.x + left,
		.width = sheet->area.width * sheet->band_used / slots - left - SECTION_GAP,
	};
}

static bool is_visible(const struct sheet *sheet, int line)
{
	return line >= sheet->scroll && line < sheet->scroll + sheet->area.height;
}

static struct pen *begin_line(struct sheet *sheet)
{
	int line = sheet->box.y++;

	sheet->length = MAX(sheet->length, line + 1);
	sheet->pen = pen_at(&sheet->page.screen->theme,
			    is_visible(sheet, line) ? sheet->area.y + line - sheet->scroll : -1,
			    sheet->box.x, sheet->box.width);
	return &sheet->pen;
}

struct pen *sheet_line(struct sheet *sheet)
{
	pen_split(begin_line(sheet), 1);
	return &sheet->pen;
}

static bool is_same(const struct stop *a, const struct stop *b)
{
	return a->section == b->section && a->id == b->id;
}

struct pen *sheet_stop(struct sheet *sheet, struct stop stop)
{
	stop.section = sheet->section;
	stop.line = sheet->box.y;
	stop.x = sheet->box.x;
	stop.width = sheet->box.width;
	begin_line(sheet);
	if (sheet->cursor < 0 && is_same(&stop, &sheet->cursor_stop)) {
		sheet->cursor = sheet->stops->len;
		pen_highlight(&sheet->pen, STYLE_CURSOR);
	}
	g_array_append_val(sheet->stops, stop);
	pen_split(&sheet->pen, 1);
	return &sheet->pen;
}

void sheet_titled(struct sheet *sheet, enum breadth breadth, const char *title)
{
	sheet_section(sheet, breadth);

	struct pen *pen = sheet_line(sheet);

	pen_printf(pen, STYLE_TITLE, "%s ", title);
	pen_repeat(pen, STYLE_FAINT, pen->theme->glyphs->rule, pen_room(pen));
}

void sheet_hang(struct sheet *sheet, enum style style, const char *raw)
{
	g_autofree char *clean = text_clean(raw, sheet->pen.theme->charset);
	int indent = MIN(sheet->pen.x - sheet->box.x, sheet->box.width / 2);
	const char *rest = pen_words(&sheet->pen, style, clean);

	while (*rest) {
		pen_split(begin_line(sheet), indent);
		rest = pen_words(&sheet->pen, style, rest);
	}
}

void sheet_paragraph(struct sheet *sheet, enum style style, const char *raw)
{
	sheet_line(sheet);
	sheet_hang(sheet, style, raw);
}

struct rows *sheet_keep(struct sheet *sheet, struct rows *rows)
{
	g_ptr_array_add(sheet->rows, rows);
	return rows;
}

struct rows *sheet_rows(struct sheet *sheet, const struct table *table, struct scope scope)
{
	return sheet_keep(sheet, screen_rows(sheet->page.screen, table, sheet->snapshot, scope));
}

struct trend *sheet_trend(struct sheet *sheet, const struct table *table, struct scope scope,
			  const char *key)
{
	g_autofree char *name = g_strdup_printf("%s %d %s", table->name, scope.kind, key);
	struct trend *trend = g_hash_table_lookup(sheet->trends, name);

	if (!trend) {
		trend = trend_new(table, scope, key);
		g_hash_table_insert(sheet->trends, g_steal_pointer(&name), trend);
	}
	return trend;
}

/* ---- The page ---- */

static struct stop *stop_at(const struct sheet *sheet, int index)
{
	return &g_array_index(sheet->stops, struct stop, index);
}

const struct stop *sheet_cursor(const struct sheet *sheet)
{
	return sheet->cursor >= 0 ? stop_at(sheet, sheet->cursor) : NULL;
}

static void put_cursor(struct sheet *sheet, int index)
{
	sheet->cursor = index;
	sheet->cursor_stop = *stop_at(sheet, index);
}

static void scroll_to(struct sheet *sheet, int line)
{
	sheet->scroll = CLAMP(line, 0, MAX(sheet->length - sheet->area.height, 0));
}

static void reveal(struct sheet *sheet, int line)
{
	scroll_to(sheet, CLAMP(sheet->scroll, line - sheet->area.height + 1, line));
}

static void describe(struct sheet *sheet)
{
	g_array_set_size(sheet->stops, 0);
	g_ptr_array_set_size(sheet->rows, 0);
	sheet->snapshot = sheet->page.screen->playhead.shown;
	sheet->section = sheet->band_top = sheet->band_used = sheet->length = 0;
	sheet->cursor = -1;
	for (int line = 0; line < sheet->area.height; line++)
		mvhline(sheet->area.y + line, sheet->area.x, ' ', sheet->area.width);
	sheet->ops->draw(sheet);
}

static void sheet_draw(struct page *page, struct area area)
{
	struct sheet *sheet = (struct sheet *)page;
	int index = MAX(sheet->cursor, 0), scroll = sheet->scroll;

	sheet->area = area;
	describe(sheet);

	/*
	 * Only now is it known whether the cursor's line is still there, and how long the sheet is.
	 */
	bool lost = sheet->cursor < 0 && sheet->stops->len;

	if (lost)
		put_cursor(sheet, MIN(index, (int)sheet->stops->len - 1));
	scroll_to(sheet, scroll);
	if (lost || sheet->scroll != scroll)
		describe(sheet);
	page->list = sheet->cursor >= 0 ? sheet_cursor(sheet)->list : NULL;
}

/* Lines without stops must come into sight too, so the sheet scrolls towards a distant stop. */
static void move_by_one(struct sheet *sheet, int step)
{
	int edge = step > 0 ? sheet->scroll + sheet->area.height - 1 : sheet->scroll;
	const struct stop *cursor = sheet_cursor(sheet);
	int target = sheet->cursor + (cursor && (cursor->line - edge) * step > 0 ? 0 : step);

	if (!cursor || target < 0 || target >= (int)sheet->stops->len) {
		scroll_to(sheet, sheet->scroll + step);
		return;
	}

	int line = stop_at(sheet, target)->line;

	if ((line - edge) * step > 1) {
		scroll_to(sheet, sheet->scroll + step);
		return;
	}
	put_cursor(sheet, target);
	reveal(sheet, line);
}

static void move_by_lines(struct sheet *sheet, int lines)
{
	int before = sheet->scroll;

	scroll_to(sheet, sheet->scroll + lines);

	bool last = (lines > 0) == (abs(sheet->scroll - before) < abs(lines));

	for (int i = 0; i < (int)sheet->stops->len; i++) {
		int index = last ? i : (int)sheet->stops->len - 1 - i;

		if (is_visible(sheet, stop_at(sheet, index)->line))
			put_cursor(sheet, index);
	}
}

static void next_section(struct sheet *sheet)
{
	int index = sheet->cursor;

	while (index < (int)sheet->stops->len &&
	       stop_at(sheet, index)->section == sheet->cursor_stop.section)
		index++;
	put_cursor(sheet, index % sheet->stops->len);
	reveal(sheet, sheet->cursor_stop.line + sheet->area.height / 3);
	reveal(sheet, sheet->cursor_stop.line);
}

static void follow(struct sheet *sheet, const struct stop *stop)
{
	struct screen *screen = sheet->page.screen;

	if (!is_visible(sheet, stop->line))
		reveal(sheet, stop->line);
	else if (stop->row && stop->list->itemizes)
		open_list(screen, stop->list, stop->rows->scope, stop->list->title);
	else if (stop->row)
		list_open_row(screen, stop->list, stop->rows, stop->row);
	else if (stop->list)
		open_list(screen, stop->list, stop->scope, stop->list->title);
	else
		open_subject(screen, stop->scope, stop->name);
}

static void sheet_act(struct page *page, struct command command)
{
	struct sheet *sheet = (struct sheet *)page;
	const struct stop *stop = sheet_cursor(sheet);

	if (sheet->ops->act && sheet->ops->act(sheet, command))
		return;
	if (command.action == ACTION_MOVE)
		move_by_one(sheet, command.argument);
	else if (command.action == ACTION_MOVE_PAGE)
		move_by_lines(sheet, command.argument * MAX(sheet->area.height - 1, 1));
	else if (command.action == ACTION_MOVE_END)
		move_by_lines(sheet, command.argument * (sheet->length + 1));
	else if (command.action == ACTION_FILTER)
		move_by_lines(sheet, -sheet->length - 1);
	else if (stop && command.action == ACTION_LIST_STEP)
		next_section(sheet);
	else if (stop && command.action == ACTION_OPEN)
		follow(sheet, stop);
	else if (stop && stop->row && command.action == ACTION_MARK)
		marks_toggle(page->screen->marks, stop->row);
}

static void sheet_click(struct page *page, int y, int x)
{
	struct sheet *sheet = (struct sheet *)page;

	for (int i = 0; i < (int)sheet->stops->len; i++) {
		const struct stop *stop = stop_at(sheet, i);

		if (stop->line != y - sheet->area.y + sheet->scroll || x < stop->x ||
		    x >= stop->x + stop->width)
			continue;
		if (i == sheet->cursor)
			sheet_act(page, (struct command){ ACTION_OPEN, 0 });
		else
			put_cursor(sheet, i);
		return;
	}
}

static void sheet_release(struct page *page)
{
	struct sheet *sheet = (struct sheet *)page;

	g_array_unref(sheet->stops);
	g_ptr_array_unref(sheet->rows);
	g_hash_table_unref(sheet->trends);
	g_clear_pointer(&sheet->pinned, snapshot_unref);
	if (page->filter)
		g_string_free(page->filter, true);
}

struct sheet *sheet_open(struct screen *screen, const struct sheet_ops *ops, struct scope subject,
			 const char *title)
{
	static const struct page_ops page_ops = {
		.draw = sheet_draw,
		.act = sheet_act,
		.click = sheet_click,
		.release = sheet_release,
	};
	struct sheet *sheet = g_new(struct sheet, 1);

	*sheet = (struct sheet){
		.page.ops = &page_ops,
		.page.screen = screen,
		.page.title = g_strdup(title && *title ? title : "unnamed"),
		.page.hints =
			ops->hints ? ops->hints : "Esc back|Enter open|v next part|" TIME_HINTS,
		.subject = subject,
		.ops = ops,
		.stops = g_array_new(false, false, sizeof(struct stop)),
		.rows = g_ptr_array_new_with_free_func((GDestroyNotify)rows_free),
		.trends = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						(GDestroyNotify)trend_free),
		.cursor = -1,
	};
	screen_push(screen, &sheet->page);
	return sheet;
}

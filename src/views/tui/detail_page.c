/* SPDX-License-Identifier: MIT */
#include "views/tui/detail_page.h"

#include "views/tui/marks.h"

#define NARROW_WIDTH 39
#define SECTION_GAP 1

/* ---- Layout ---- */

static int slot_count(const struct detail_page *detail)
{
	int fit = detail->area.width / NARROW_WIDTH;

	return fit >= 4 ? 4 : fit >= 2 ? 2 : 1;
}

bool detail_is_wide(const struct detail_page *detail)
{
	return slot_count(detail) > 2;
}

void detail_section(struct detail_page *detail, enum section_width size)
{
	int slots = slot_count(detail);
	int wanted = size == SECTION_FULL ? slots : MIN(size == SECTION_WIDE ? 2 : 1, slots);

	if (detail->section_row_used + wanted > slots) {
		detail->section_row_top =
			detail->length + (detail->length && detail_is_tall(detail));
		detail->section_row_used = 0;
	}

	int left = detail->area.width * detail->section_row_used / slots;

	detail->section_row_used += wanted;
	detail->section++;
	detail->box = (struct area){
		.y = detail->section_row_top,
		.x = detail->area.x + left,
		.width = detail->area.width * detail->section_row_used / slots - left - SECTION_GAP,
	};
}

static bool is_visible(const struct detail_page *detail, int line)
{
	return line >= detail->scroll && line < detail->scroll + detail->area.height;
}

static struct line_writer *begin_line(struct detail_page *detail)
{
	int line = detail->box.y++;

	detail->length = MAX(detail->length, line + 1);
	detail->writer = line_writer_at(
		&detail->page.screen->theme,
		is_visible(detail, line) ? detail->area.y + line - detail->scroll : -1,
		detail->box.x, detail->box.width);
	return &detail->writer;
}

struct line_writer *detail_line(struct detail_page *detail)
{
	line_split(begin_line(detail), 1);
	return &detail->writer;
}

static bool is_same(const struct focus_item *a, const struct focus_item *b)
{
	return a->section == b->section && a->id == b->id;
}

struct line_writer *detail_focus_line(struct detail_page *detail, struct focus_item focus)
{
	focus.section = detail->section;
	focus.line = detail->box.y;
	focus.x = detail->box.x;
	focus.width = detail->box.width;
	begin_line(detail);
	if (detail->cursor < 0 && is_same(&focus, &detail->cursor_item)) {
		detail->cursor = detail->focus_items->len;
		line_highlight(&detail->writer, STYLE_CURSOR);
	}
	g_array_append_val(detail->focus_items, focus);
	line_split(&detail->writer, 1);
	return &detail->writer;
}

void detail_titled_section(struct detail_page *detail, enum section_width size, const char *title)
{
	detail_section(detail, size);

	struct line_writer *writer = detail_line(detail);

	line_printf(writer, STYLE_TITLE, "%s ", title);
	line_repeat(writer, STYLE_FAINT, writer->theme->glyphs->rule, line_room(writer));
}

void detail_wrap(struct detail_page *detail, enum style style, const char *raw)
{
	g_autofree char *clean = text_clean(raw, detail->writer.theme->charset);
	int indent = MIN(detail->writer.x - detail->box.x, detail->box.width / 2);
	const char *rest = line_words(&detail->writer, style, clean);

	while (*rest) {
		line_split(begin_line(detail), indent);
		rest = line_words(&detail->writer, style, rest);
	}
}

void detail_paragraph(struct detail_page *detail, enum style style, const char *raw)
{
	detail_line(detail);
	detail_wrap(detail, style, raw);
}

struct rows *detail_keep(struct detail_page *detail, struct rows *rows)
{
	g_ptr_array_add(detail->rows, rows);
	return rows;
}

struct rows *detail_rows(struct detail_page *detail, const struct table *table, struct scope scope)
{
	return detail_keep(detail,
			   screen_rows(detail->page.screen, table, detail->snapshot, scope));
}

struct trend *detail_trend(struct detail_page *detail, const struct table *table,
			   struct scope scope, const char *key)
{
	g_autofree char *name = g_strdup_printf("%s %d %s", table->name, scope.kind, key);
	struct trend *trend = g_hash_table_lookup(detail->trends, name);

	if (!trend) {
		trend = trend_new(table, scope, key);
		g_hash_table_insert(detail->trends, g_steal_pointer(&name), trend);
	}
	return trend;
}

/* ---- The page ---- */

static struct focus_item *focus_item_at(const struct detail_page *detail, int index)
{
	return &g_array_index(detail->focus_items, struct focus_item, index);
}

const struct focus_item *detail_cursor(const struct detail_page *detail)
{
	return detail->cursor >= 0 ? focus_item_at(detail, detail->cursor) : NULL;
}

static void put_cursor(struct detail_page *detail, int index)
{
	detail->cursor = index;
	detail->cursor_item = *focus_item_at(detail, index);
}

static void scroll_to(struct detail_page *detail, int line)
{
	detail->scroll = CLAMP(line, 0, MAX(detail->length - detail->area.height, 0));
}

static void reveal(struct detail_page *detail, int line)
{
	scroll_to(detail, CLAMP(detail->scroll, line - detail->area.height + 1, line));
}

static void lay_out(struct detail_page *detail)
{
	g_array_set_size(detail->focus_items, 0);
	g_ptr_array_set_size(detail->rows, 0);
	detail->snapshot = detail->page.screen->time_cursor.shown;
	detail->section = detail->section_row_top = detail->section_row_used = detail->length = 0;
	detail->cursor = -1;
	detail->first_focus = 0;
	for (int line = 0; line < detail->area.height; line++)
		mvhline(detail->area.y + line, detail->area.x, ' ', detail->area.width);
	detail->ops->draw(detail);
}

static void detail_draw(struct tui_page *page, struct area area)
{
	struct detail_page *detail = (struct detail_page *)page;
	int index = detail->cursor, scroll = detail->scroll;

	detail->area = area;
	lay_out(detail);

	/* Only the layout shows whether the cursor's item still exists, and the page's length. */
	bool lost = detail->cursor < 0 && detail->focus_items->len;

	if (lost)
		put_cursor(detail, MIN(index < 0 ? detail->first_focus : index,
				       (int)detail->focus_items->len - 1));
	scroll_to(detail, scroll);
	if (lost || detail->scroll != scroll)
		lay_out(detail);
	page->lacks_cursor = detail->cursor < 0;
	page->has_other_part =
		!page->lacks_cursor &&
		focus_item_at(detail, 0)->section !=
			focus_item_at(detail, (int)detail->focus_items->len - 1)->section;
	page->scrolls = detail->length > area.height;
	page->list = page->lacks_cursor ? NULL : detail_cursor(detail)->list;
}

/* If the next focus item is far away, scrolls a line, so that the text between can be read. */
static void move_by_one(struct detail_page *detail, int step)
{
	int edge = step > 0 ? detail->scroll + detail->area.height - 1 : detail->scroll;
	const struct focus_item *cursor = detail_cursor(detail);
	int target = detail->cursor + (cursor && (cursor->line - edge) * step > 0 ? 0 : step);

	if (!cursor || target < 0 || target >= (int)detail->focus_items->len) {
		scroll_to(detail, detail->scroll + step);
		return;
	}

	int line = focus_item_at(detail, target)->line;

	if ((line - edge) * step > 1) {
		scroll_to(detail, detail->scroll + step);
		return;
	}
	put_cursor(detail, target);
	reveal(detail, line);
}

static void move_by_lines(struct detail_page *detail, int lines)
{
	int before = detail->scroll;

	scroll_to(detail, detail->scroll + lines);

	bool last = (lines > 0) == (abs(detail->scroll - before) < abs(lines));

	for (int i = 0; i < (int)detail->focus_items->len; i++) {
		int index = last ? i : (int)detail->focus_items->len - 1 - i;

		if (is_visible(detail, focus_item_at(detail, index)->line))
			put_cursor(detail, index);
	}
}

static void next_section(struct detail_page *detail)
{
	int index = detail->cursor;

	while (index < (int)detail->focus_items->len &&
	       focus_item_at(detail, index)->section == detail->cursor_item.section)
		index++;
	put_cursor(detail, index % detail->focus_items->len);
	reveal(detail, detail->cursor_item.line + detail->area.height / 3);
	reveal(detail, detail->cursor_item.line);
}

static void follow(struct detail_page *detail, const struct focus_item *focus)
{
	struct screen *screen = detail->page.screen;

	if (!is_visible(detail, focus->line))
		reveal(detail, focus->line);
	else if (focus->row && focus->list->opens_whole_list)
		open_list(screen, focus->list, focus->rows->scope, focus->list->title);
	else if (focus->row)
		list_open_row(screen, focus->list, focus->rows, focus->row);
	else if (focus->list)
		open_list(screen, focus->list, focus->scope, focus->list->title);
	else
		open_subject(screen, focus->scope, focus->name);
}

/* On the page of a task, the rows of its lists are only wakers, culprits and the like. */
static struct scope task_to_act_on(const struct detail_page *detail)
{
	const struct focus_item *focus = detail_cursor(detail);
	enum scope_kind kind = detail->subject.kind;

	if (focus && !focus->list && focus->scope.kind != SCOPE_NONE)
		return focus->scope;
	if (focus && focus->row && kind != SCOPE_THREAD && kind != SCOPE_PROCESS)
		return row_task(focus->row);
	return detail->subject;
}

static void detail_act(struct tui_page *page, struct key_command command)
{
	struct detail_page *detail = (struct detail_page *)page;
	const struct focus_item *focus = detail_cursor(detail);

	if (detail->ops->act && detail->ops->act(detail, command))
		return;
	if (command.action == ACTION_MOVE)
		move_by_one(detail, command.argument);
	else if (command.action == ACTION_MOVE_PAGE)
		move_by_lines(detail, command.argument * MAX(detail->area.height - 1, 1));
	else if (command.action == ACTION_MOVE_END)
		move_by_lines(detail, command.argument * (detail->length + 1));
	else if (command.action == ACTION_FILTER)
		move_by_lines(detail, -detail->length - 1);
	else if (command.action == ACTION_SIGNAL)
		open_signal(page->screen, task_to_act_on(detail));
	else if (command.action == ACTION_RENICE)
		open_renice(page->screen, task_to_act_on(detail), command.argument);
	else if (focus && command.action == ACTION_LIST_STEP)
		next_section(detail);
	else if (focus && command.action == ACTION_OPEN)
		follow(detail, focus);
	else if (focus && focus->row && command.action == ACTION_MARK)
		marks_toggle(page->screen->marks, focus->row);
}

static bool detail_take_key(struct tui_page *page, int key)
{
	struct detail_page *detail = (struct detail_page *)page;

	return detail->ops->take_key && detail->ops->take_key(detail, key);
}

static void detail_click(struct tui_page *page, int y, int x)
{
	struct detail_page *detail = (struct detail_page *)page;

	for (int i = 0; i < (int)detail->focus_items->len; i++) {
		const struct focus_item *focus = focus_item_at(detail, i);

		if (focus->line != y - detail->area.y + detail->scroll || x < focus->x ||
		    x >= focus->x + focus->width)
			continue;
		if (i == detail->cursor)
			detail_act(page, (struct key_command){ ACTION_OPEN, 0 });
		else
			put_cursor(detail, i);
		return;
	}
}

static void detail_release(struct tui_page *page)
{
	struct detail_page *detail = (struct detail_page *)page;

	if (detail->ops->release)
		detail->ops->release(detail);
	g_array_unref(detail->focus_items);
	g_ptr_array_unref(detail->rows);
	g_hash_table_unref(detail->trends);
	g_clear_pointer(&detail->pinned, snapshot_unref);
	if (page->filter && page->filter != page->screen->filter)
		g_string_free(page->filter, true);
}

struct detail_page *detail_new(struct screen *screen, const struct detail_ops *ops,
			       struct scope subject)
{
	static const struct page_ops page_ops = {
		.draw = detail_draw,
		.act = detail_act,
		.take_key = detail_take_key,
		.click = detail_click,
		.release = detail_release,
	};
	struct detail_page *detail = g_new(struct detail_page, 1);

	*detail = (struct detail_page){
		.page.ops = &page_ops,
		.page.screen = screen,
		.page.hints =
			ops->hints ? ops->hints : "Esc back|Enter open|v next part|" TIME_HINTS,
		.subject = subject,
		.ops = ops,
		.focus_items = g_array_new(false, false, sizeof(struct focus_item)),
		.rows = g_ptr_array_new_with_free_func((GDestroyNotify)rows_free),
		.trends = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						(GDestroyNotify)trend_free),
		.cursor = -1,
	};
	return detail;
}

struct detail_page *detail_open(struct screen *screen, const struct detail_ops *ops,
				struct scope subject, const char *title)
{
	struct detail_page *detail = detail_new(screen, ops, subject);

	detail->page.title = g_strdup(title && *title ? title : "unnamed");
	screen_push(screen, &detail->page);
	return detail;
}

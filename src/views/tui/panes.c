/* SPDX-License-Identifier: MIT */
/* The page of a view: its lists one above the other, of which one has the cursor. */
#include "views/tui/list.h"

/* Below this, only the list with the cursor is drawn. */
#define LINES_FOR_EACH_LIST 5
#define EXPLANATION_WIDTH 76

struct panes {
	struct tui_page page;
	char *(*banner)(struct screen *screen);
	int count;
	int focus;
	bool focus_chosen; /* until then it is on the first list that has rows */
	int title_y[VIEW_LIST_LIMIT];
	struct list_pane lists[VIEW_LIST_LIMIT];
};

static char *why_empty(const struct panes *panes, const struct list_pane *list)
{
	const struct screen *screen = panes->page.screen;

	if (panes->page.filter->len)
		return g_strdup_printf(
			"No row matches '%s'. Esc clears the filter%s.", panes->page.filter->str,
			screen->time_cursor.totals ? "" : ", and c brings in what has exited");
	if (screen->marked_only && list->scope.kind == SCOPE_SELECTED)
		return g_strdup("No row here is marked. Press m to see all rows.");
	return list_why_empty(screen, list->spec);
}

static void explain(const struct panes *panes, const struct list_pane *list, struct area area)
{
	const struct theme *theme = &panes->page.screen->theme;
	g_autofree char *raw = why_empty(panes, list);
	g_autofree char *clean = text_clean(raw, theme->charset);
	const char *rest = clean;

	for (int line = 0; *rest && line < area.height; line++) {
		struct line_writer writer = line_writer_at(theme, area.y + line, area.x + 2,
							   MIN(area.width - 3, EXPLANATION_WIDTH));

		rest = line_words(&writer, STYLE_FAINT, rest);
	}
}

static void draw_title(const struct panes *panes, int index, struct area area)
{
	const struct list_pane *list = &panes->lists[index];
	const struct theme *theme = &panes->page.screen->theme;
	struct line_writer writer = line_writer_at(theme, area.y, area.x, area.width);
	g_autofree char *title =
		g_strdup(list->spec->table ? list->spec->title : list->grid.rows->table->name);

	title[0] = g_ascii_toupper(title[0]);
	line_printf(&writer, index == panes->focus ? STYLE_TITLE : STYLE_STRONG, " %s ", title);
	line_printf(&writer, STYLE_FAINT, "(%u) ", list_count(list));
	line_repeat(&writer, STYLE_FAINT, theme->glyphs->rule, line_room(&writer));
}

/* Gives lines in turn to the lists that can use them, two at a time to the focused one. */
static void share_lines(const struct panes *panes, int spare, int *heights)
{
	for (int before = -1; spare > 0 && spare != before;) {
		before = spare;
		for (int i = 0; i < panes->count; i++) {
			uint32_t rows = list_count(&panes->lists[i]);
			int64_t wanted = rows ? (int64_t)rows + 3
					      : 3; /* a title, a heading and a last line */
			int turn = i == panes->focus && heights[i] > 3 ? 2 : 1;

			turn = MIN(MIN(turn, spare), wanted - heights[i]);
			heights[i] += turn;
			spare -= turn;
		}
	}
}

/* Why a list lacks some of its rows, or NULL. The caller frees it. */
static char *list_footnote(const struct list_pane *list)
{
	const struct rows *rows = list->grid.rows;
	uint64_t left_out = table_left_out(rows->table, rows->snapshot);

	if (left_out && list->scope.kind == SCOPE_SELECTED)
		return g_strdup_printf("There was no room for %" G_GUINT64_FORMAT " more.",
				       left_out);
	if (rows->count && rows->table->needs & rows->snapshot->shed & CAPABILITY_SYSCALLS)
		return g_strdup(
			"Syscall tracing was off for part of this time. --syscalls=on keeps it on.");
	return NULL;
}

static void draw_pane(struct panes *panes, int index, struct area area)
{
	struct list_pane *list = &panes->lists[index];

	panes->title_y[index] = area.y;
	panes->page.screen->page_needs |= list->grid.rows->table->needs;
	if (panes->count > 1) {
		draw_title(panes, index, area);
		area.y++;
		area.height--;
	}

	g_autofree char *note = list_footnote(list);

	if (note && area.height > 2) {
		struct line_writer writer =
			line_writer_at(&panes->page.screen->theme, area.y + --area.height,
				       area.x + 1, area.width - 1);

		line_text(&writer, STYLE_NOTICE, note);
	}
	if (list_count(list)) {
		list_draw(list, area, index == panes->focus);
		return;
	}
	if (panes->count == 1) {
		list_draw(list, area, true);
		area.y += 2;
		area.height -= 2;
	}
	explain(panes, list, area);
}

static void draw_banner(const struct panes *panes, struct area *area)
{
	g_autofree char *text = panes->banner ? panes->banner(panes->page.screen) : NULL;

	if (!text || area->height < LINES_FOR_EACH_LIST)
		return;

	struct line_writer writer =
		line_writer_at(&panes->page.screen->theme, area->y++, area->x + 1, area->width - 1);

	area->height--;
	line_text(&writer, STYLE_NOTICE, text);
}

static int32_t cursor_pid(const struct list_pane *list)
{
	return list->cursor < list_count(list) ? MAX(list->grid.rows->row[list->cursor].pid, 0) : 0;
}

/* Skips an empty list unless it is off the screen. */
static int next_list(const struct panes *panes)
{
	for (int step = 1; step < panes->count; step++) {
		int index = (panes->focus + step) % panes->count;

		if (list_count(&panes->lists[index]) || panes->title_y[index] < 0)
			return index;
	}
	return panes->focus;
}

static void draw_panes(struct panes *panes, struct area area)
{
	int heights[VIEW_LIST_LIMIT] = { 0 };

	if (panes->count == 1 || area.height < panes->count * LINES_FOR_EACH_LIST) {
		draw_pane(panes, panes->focus, area);
		return;
	}
	share_lines(panes, area.height, heights);
	for (int i = 0; i < panes->count; i++) {
		area.height = heights[i];
		draw_pane(panes, i, area);
		area.y += heights[i];
	}
}

static void panes_draw(struct tui_page *page, struct area area)
{
	struct panes *panes = (struct panes *)page;

	for (int i = panes->count - 1; i >= 0; i--) {
		list_refresh(&panes->lists[i], page->filter->str);
		panes->lists[i].area = (struct area){ 0 };
		panes->title_y[i] = -1;
		if (!panes->focus_chosen && list_count(&panes->lists[i]))
			panes->focus = i;
	}
	page->lacks_cursor = !list_count(&panes->lists[panes->focus]);
	page->list = panes->lists[panes->focus].spec;
	page->cursor_pid = cursor_pid(&panes->lists[panes->focus]);
	draw_banner(panes, &area);
	draw_panes(panes, area);
	page->has_other_part = next_list(panes) != panes->focus;
}

/* Moving off either end of a list leads into the next one that has rows. */
static bool move_to_adjacent_list(struct panes *panes, int step)
{
	const struct list_pane *list = &panes->lists[panes->focus];
	int64_t target = (int64_t)list->cursor + step;

	if (target >= 0 && target < list_count(list))
		return false;
	for (int i = panes->focus + step; i >= 0 && i < panes->count; i += step) {
		if (list_count(&panes->lists[i])) {
			panes->focus = i;
			list_move_to(&panes->lists[i], step > 0 ? 0 : INT64_MAX);
			return true;
		}
	}
	return false;
}

static void panes_act(struct tui_page *page, struct key_command command)
{
	struct panes *panes = (struct panes *)page;

	panes->focus_chosen = command.action != ACTION_FILTER;
	if (command.action == ACTION_LIST_STEP) {
		panes->focus = next_list(panes);
	} else if (command.action == ACTION_FILTER) {
		for (int i = 0; i < panes->count; i++)
			list_act(&panes->lists[i], command);
	} else if (command.action != ACTION_MOVE ||
		   !move_to_adjacent_list(panes, command.argument)) {
		list_act(&panes->lists[panes->focus], command);
	}
}

static void panes_click(struct tui_page *page, int y, int x)
{
	struct panes *panes = (struct panes *)page;

	for (int i = 0; i < panes->count; i++) {
		struct list_pane *list = &panes->lists[i];
		bool inside = y >= list->area.y && y < list->area.y + list->area.height;
		bool focused = i == panes->focus;

		if (inside || y == panes->title_y[i]) {
			panes->focus = i;
			panes->focus_chosen = true;
		}
		if (inside)
			list_click(list, y, x, focused);
	}
}

static void panes_hide(struct tui_page *page)
{
	struct panes *panes = (struct panes *)page;

	for (int i = 0; i < panes->count; i++)
		g_clear_pointer(&panes->lists[i].grid.rows, rows_free);
}

static void panes_release(struct tui_page *page)
{
	struct panes *panes = (struct panes *)page;

	for (int i = 0; i < panes->count; i++)
		list_clear(&panes->lists[i]);
	if (page->filter != page->screen->filter)
		g_string_free(page->filter, true);
}

static struct tui_page *panes_new(struct screen *screen, const struct view *view,
				  struct scope scope)
{
	static const struct page_ops ops = {
		.draw = panes_draw,
		.act = panes_act,
		.click = panes_click,
		.hide = panes_hide,
		.release = panes_release,
	};
	struct panes *panes = g_new0(struct panes, 1);

	panes->page = (struct tui_page){
		.ops = &ops,
		.screen = screen,
		.title = g_strdup(view->title),
		.list = view->lists[0],
	};
	panes->banner = view->banner;
	for (; panes->count < VIEW_LIST_LIMIT && view->lists[panes->count]; panes->count++) {
		struct list_pane *list = &panes->lists[panes->count];

		list->screen = screen;
		list->spec = view->lists[panes->count];
		list->scope = scope;
	}
	return &panes->page;
}

struct tui_page *view_page_new(struct screen *screen, const struct view *view)
{
	struct tui_page *page = view->new_page
					? view->new_page(screen)
					: panes_new(screen, view, scope_of(SCOPE_SELECTED, 0));

	page->filter = screen->filter;
	page->hints = view->hints;
	return page;
}

void open_list(struct screen *screen, const struct list_spec *spec, struct scope scope,
	       const char *title)
{
	struct tui_page *page =
		panes_new(screen, &(struct view){ .title = title, .lists = { spec } }, scope);

	page->filter = g_string_new(NULL);
	page->hints = "Esc back|" LIST_HINTS;
	screen_push(screen, page);
}

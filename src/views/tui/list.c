/* SPDX-License-Identifier: MIT */
#include "views/tui/list.h"

#include "views/tui/marks.h"
#include "views/tui/process_tree.h"

void list_clear(struct list_pane *list)
{
	g_clear_pointer(&list->grid.rows, rows_free);
	g_clear_pointer(&list->grid.trend, trend_free);
	g_clear_pointer(&list->cache_key, g_free);
	list->grid.count = 0;
}

static void replace_rows(struct list_pane *list, struct rows *rows)
{
	struct grid *grid = &list->grid;
	const struct column *trended = grid_first_column(rows, list->spec->trend);

	if (list->table != rows->table) {
		g_clear_pointer(&grid->trend, trend_free);
		list->anchored = false;
	}
	list->table = rows->table;
	if (trended && !grid->trend)
		grid->trend = trend_new(rows->table, list->scope, trended->key);
	rows_free(grid->rows);
	grid->screen = list->screen;
	grid->spec = list->spec;
	grid->rows = rows;
	grid->count = 0;
}

void list_refresh(struct list_pane *list, const char *filter)
{
	struct screen *screen = list->screen;
	struct snapshot *snapshot = screen->time_cursor.shown;
	const struct choice *choice = choice_of(screen, list->spec);
	g_autofree char *cache_key = g_strdup_printf(
		"%d %s %d %d %d %u %u %s", screen->grouping, choice->sort ? choice->sort : "",
		choice->reverse, choice->tree, screen->hides_kernel_threads, screen->fold_count,
		screen->marked_only ? screen->marks->len + 1 : 0, filter);

	if (list->grid.rows && list->grid.rows->snapshot == snapshot &&
	    !strcmp(cache_key, list->cache_key))
		return;
	g_free(list->cache_key);
	list->cache_key = g_steal_pointer(&cache_key);
	replace_rows(list, grid_rows(screen, list->spec, snapshot, list->scope, filter));

	/* A row that has gone keeps the anchor, as it may be back in the next interval. */
	int found = list->anchored ? rows_find(list->grid.rows, list->cursor_id) : 0;

	list->cursor =
		found >= 0 ? (uint32_t)found : MIN(list->cursor, MAX(list_count(list), 1) - 1);
}

void list_draw(struct list_pane *list, struct area area, bool focused)
{
	const struct theme *theme = &list->screen->theme;
	uint32_t lines = MAX(area.height - 1, 1), count = list_count(list);
	struct line_writer writer = line_writer_at(theme, area.y, area.x, area.width);

	list->area = area;
	list->top = CLAMP(list->top, list->cursor - MIN(list->cursor, lines - 1), list->cursor);
	list->top = MIN(list->top, count - MIN(count, lines));
	grid_fit(&list->grid, area.width, list->top, lines);
	grid_draw_heading(&list->grid, &writer);
	for (int line = 1; line < area.height && list->top + line - 1 < count; line++) {
		uint32_t index = list->top + line - 1;

		writer = line_writer_at(theme, area.y + line, area.x, area.width);
		if (focused && index == list->cursor)
			line_highlight(&writer, STYLE_CURSOR);
		grid_draw_row(&list->grid, &writer, &list->grid.rows->row[index]);
	}
}

void list_move_to(struct list_pane *list, int64_t index)
{
	if (!list_count(list))
		return;
	list->cursor = CLAMP(index, 0, list_count(list) - 1);
	list->cursor_id = list->grid.rows->row[list->cursor].id;
	list->anchored = true;
}

static void step_sort(struct list_pane *list, int step)
{
	const struct grid *grid = &list->grid;
	int at = step > 0 ? -1 : 0;

	for (int i = 0; i < grid->count; i++)
		at = grid->columns[i].sorted ? i : at;
	for (int tries = 0; tries < grid->count; tries++) {
		at = (at + step + grid->count) % grid->count;
		if (grid->columns[at].column && !grid->columns[at].subtotal) {
			choice_sort_by(choice_of(list->screen, list->spec),
				       grid->columns[at].column->key);
			return;
		}
	}
}

static void act_on_row(struct list_pane *list, enum key_action action)
{
	if (!list_count(list))
		return;
	list_move_to(list, list->cursor);

	const struct row *row = &list->grid.rows->row[list->cursor];

	if (action == ACTION_MARK)
		marks_toggle(list->screen->marks, row);
	else
		list_open_row(list->screen, list->spec, list->grid.rows, row);
}

static void fold(struct list_pane *list, bool collapse)
{
	if (!choice_is_tree(list->screen, list->spec)) {
		screen_set_message(list->screen,
				   "- and + fold the tree of processes, which T shows.");
	} else if (list_count(list)) {
		list->cursor_id = process_tree_fold(list->screen,
						    &list->grid.rows->row[list->cursor], collapse);
		list->anchored = true;
	}
}

static struct scope cursor_task(struct list_pane *list)
{
	if (!list_count(list))
		return scope_of(SCOPE_NONE, 0);
	list_move_to(list, list->cursor);
	return row_task(&list->grid.rows->row[list->cursor]);
}

void list_act(struct list_pane *list, struct key_command command)
{
	struct choice *choice = choice_of(list->screen, list->spec);
	int64_t page = (int64_t)command.argument * MAX(list->area.height - 1, 1);

	switch (command.action) {
	case ACTION_MOVE:
		list_move_to(list, (int64_t)list->cursor + command.argument);
		break;
	case ACTION_MOVE_PAGE:
		list->top = MAX(list->top + page, 0);
		list_move_to(list, list->cursor + page);
		break;
	case ACTION_MOVE_END:
		list_move_to(list, command.argument < 0 ? 0 : INT64_MAX);
		break;
	case ACTION_FILTER:
		list->anchored = false;
		list->cursor = 0;
		break;
	case ACTION_SORT_STEP:
		step_sort(list, command.argument);
		break;
	case ACTION_REVERSE:
		choice->reverse = !choice->reverse;
		break;
	case ACTION_SORT_CPU:
		if (choice_can_sort_by(list->spec, "cpu_percent"))
			choice_sort_by(choice, "cpu_percent");
		break;
	case ACTION_FOLD:
		fold(list, command.argument < 0);
		break;
	case ACTION_SIGNAL:
		open_signal(list->screen, cursor_task(list));
		break;
	case ACTION_RENICE:
		open_renice(list->screen, cursor_task(list), command.argument);
		break;
	case ACTION_MARK:
	case ACTION_OPEN:
		act_on_row(list, command.action);
		break;
	default:
		break;
	}
}

static void click_heading(struct list_pane *list, int x)
{
	struct choice *choice = choice_of(list->screen, list->spec);

	for (int i = 0; i < list->grid.count; i++) {
		const struct grid_column *slot = &list->grid.columns[i];

		if (!slot->column || x < slot->x || x >= slot->x + slot->width)
			continue;
		if (slot->sorted)
			choice->reverse = !choice->reverse;
		else
			choice_sort_by(choice, slot->column->key);
	}
}

void list_click(struct list_pane *list, int y, int x, bool focused)
{
	uint32_t index = list->top + y - list->area.y - 1;

	if (y == list->area.y)
		click_heading(list, x - list->area.x);
	else if (index == list->cursor && focused && list->anchored)
		act_on_row(list, ACTION_OPEN);
	else if (index < list_count(list))
		list_move_to(list, index);
}

/* SPDX-License-Identifier: MIT */
/* The tab bar. A view keeps its tab once it has had something to show, so the tabs stay in place.
 */
#include "views/tui/frame.h"

#include "views/tui/view.h"

/* " 1 ", and then "CPU " */
#define KEY_WIDTH 3

/* Of views with the same `drop`, the rightmost loses its title first. */
static int drop_order(int index)
{
	return all_views[index]->drop * view_count + index;
}

static int tab_width(const struct screen *screen, int index, int dropped_from)
{
	const struct view *view = all_views[index];

	if (index != screen->view && !(screen->views_with_tabs & 1U << index))
		return 0;
	if (index != screen->view && drop_order(index) >= dropped_from)
		return KEY_WIDTH;
	return KEY_WIDTH + (int)strlen(view->title) + 1;
}

/* The least drop_order() of the views that have no room for their titles. The open view keeps its
 * own. */
static int first_dropped(const struct screen *screen)
{
	int dropped_from = 0;

	for (int i = 0; i < view_count; i++)
		dropped_from = MAX(dropped_from, drop_order(i) + 1);
	for (; dropped_from > 0; dropped_from--) {
		int width = -1; /* the last space may be cut */

		for (int i = 0; i < view_count; i++)
			width += tab_width(screen, i, dropped_from);
		if (width <= screen->tabs.width)
			break;
	}
	return dropped_from;
}

int tabs_view_at(const struct screen *screen, int x)
{
	int dropped_from = first_dropped(screen);

	for (int i = 0; i < view_count; i++) {
		x -= tab_width(screen, i, dropped_from);
		if (x < 0)
			return i;
	}
	return -1;
}

static void add_tabs(struct screen *screen)
{
	const struct snapshot *shown = screen->time_cursor.shown;

	for (int i = 0; i < view_count; i++) {
		if (screen->views_with_tabs & 1U << i)
			continue;
		if (!all_views[i]->has_content || (shown && all_views[i]->has_content(shown)))
			screen->views_with_tabs |= 1U << i;
	}
}

void tabs_draw(struct screen *screen, struct line_writer *writer)
{
	const struct list_spec *list = screen_page(screen)->list;

	add_tabs(screen);
	for (int i = 0, dropped_from = first_dropped(screen); i < view_count; i++) {
		int width = tab_width(screen, i, dropped_from);
		struct line_writer tab = line_split(writer, width);

		if (i == screen->view)
			line_highlight(&tab, STYLE_TAB_OPEN);
		line_printf(&tab, STYLE_KEY, " %c", all_views[i]->key);
		if (width > KEY_WIDTH)
			line_printf(&tab, STYLE_PLAIN, " %s", all_views[i]->title);
	}
	if (list && !list->table)
		line_labeled(writer, "rows are", STYLE_PLAIN,
			     list_table(list, screen->grouping)->name);
}

/* SPDX-License-Identifier: MIT */
#include "views/tui/frame.h"

#include "views/tui/view.h"

#define LEAST_WIDTH 20
#define LEAST_HEIGHT 5
#define TAB_SIZE 24

/* The lines that the header may take, by the terminal's height. */
static const struct {
	int height;
	int cpus;
	int messages;
} allowances[] = {
	{ 60, 4, 3 }, { 40, 3, 2 }, { 22, 2, 2 }, { 14, 1, 1 }, { 10, 0, 1 }, { 0, 0, 0 },
};

static bool tabs_fit(int width)
{
	for (int i = 0; i < VIEW_COUNT; i++)
		width -= strlen(all_views[i]->title) + 4;
	return width >= -1;
}

/* On a narrow screen, only the open view has its name. */
static int format_tab(const struct screen *screen, int index, char text[TAB_SIZE])
{
	if (index == screen->view || tabs_fit(screen->tabs.width))
		return g_snprintf(text, TAB_SIZE, " %d %s ", index + 1, all_views[index]->title);
	return g_snprintf(text, TAB_SIZE, " %d ", index + 1);
}

int frame_tab_at(const struct screen *screen, int x)
{
	char text[TAB_SIZE];

	for (int i = 0; i < VIEW_COUNT; i++) {
		x -= format_tab(screen, i, text);
		if (x < 0)
			return i;
	}
	return -1;
}

static void draw_tabs(const struct screen *screen, struct pen *pen)
{
	char text[TAB_SIZE];

	for (int i = 0; i < VIEW_COUNT; i++) {
		struct pen tab = pen_split(pen, format_tab(screen, i, text));

		if (i == screen->view)
			pen_highlight(&tab, STYLE_TAB_OPEN);
		pen_printf(&tab, STYLE_KEY, "%.2s", text);
		pen_text(&tab, STYLE_PLAIN, g_strchomp(text + 2));
	}
	pen_fact(pen, "rows are", STYLE_PLAIN,
		 screen_page(screen)->list->table
			 ? NULL
			 : list_table(screen_page(screen)->list, screen->grouping)->name);
}

/* "2 Latency › audio › backup", which loses its middle if it must. */
static void draw_trail(const struct screen *screen, struct pen *pen)
{
	const struct glyphs *glyphs = pen->theme->glyphs;
	struct page **pages = (struct page **)screen->stack->pdata;
	guint first = screen->stack->len - 1;

	pen_printf(pen, STYLE_TAB_OPEN, " %d %s ", screen->view + 1,
		   all_views[screen->view]->title);
	for (int room = pen_room(pen) - 7 - pen_measure(pen, pages[first]->title); first; first--) {
		room -= 3 + pen_measure(pen, pages[first - 1]->title);
		if (room < 0)
			break;
	}
	if (first)
		pen_printf(pen, STYLE_FAINT, " %s %s", glyphs->deeper, glyphs->more);
	for (guint i = first; i < screen->stack->len; i++) {
		pen_printf(pen, STYLE_FAINT, " %s ", glyphs->deeper);
		pen_text(pen, i + 1 == screen->stack->len ? STYLE_TITLE : STYLE_PLAIN,
			 pages[i]->title);
	}
}

/* As many of "key what|key what" as fit. */
static void draw_hints(struct pen *pen, const char *hints)
{
	g_auto(GStrv) items = g_strsplit(hints, "|", -1);

	for (char **item = items; *item && (int)strlen(*item) + 2 <= pen_room(pen); item++) {
		int key_length = strcspn(*item, " ");

		pen_printf(pen, STYLE_KEY, " %.*s", key_length, *item);
		pen_printf(pen, STYLE_FAINT, "%s ", *item + key_length);
	}
}

static void draw_prompt(struct pen *pen, const char *label, const char *typed, const char *hints)
{
	pen_printf(pen, STYLE_KEY, " %s", label);
	pen_cell(pen, STYLE_STRONG, typed, MIN(pen_measure(pen, typed), pen_room(pen) - 1),
		 FIT_PATH);
	pen_text(pen, STYLE_CURSOR, " ");
	pen_split(pen, 2);
	draw_hints(pen, hints);
}

static void draw_footer(const struct screen *screen, struct pen *pen)
{
	static const char always[] = "? help|q quit";
	const struct page *page = screen_page(screen);

	if (screen->prompt == PROMPT_FILTER) {
		draw_prompt(pen, "Filter: ", page->filter->str, "Enter keep|Esc clear");
	} else if (screen->prompt == PROMPT_TIME) {
		draw_prompt(pen, "Go to: ", screen->typed_time->str,
			    "14:02:10 a time|90s from the start|-2m from the end|50% of the way");
	} else if (screen->message) {
		pen_printf(pen, STYLE_STRONG, " %s", screen->message);
	} else {
		struct pen left = pen_split(pen, pen_room(pen) - (int)sizeof(always) - 2);

		if (page->filter && page->filter->len)
			pen_printf(&left, STYLE_BADGE, " /%s ", page->filter->str);
		if (screen->marked_only)
			pen_text(&left, STYLE_BADGE, " marked only ");
		draw_hints(&left, page->hints);
		draw_hints(pen, always);
	}
}

static void take(struct area *area, int lines)
{
	area->y += lines;
	area->height -= lines;
}

static struct area top_of(struct area area, int lines)
{
	area.height = lines;
	return area;
}

static void draw_header(struct screen *screen, struct area *rest)
{
	size_t size = 0;

	while (LINES < allowances[size].height)
		size++;
	take(rest, header_draw_status(screen, top_of(*rest, 1)));
	take(rest, header_draw_cpus(screen, top_of(*rest, allowances[size].cpus)));
	take(rest, header_draw_messages(screen, top_of(*rest, allowances[size].messages)));
	screen->tabs = top_of(*rest, 1);
	take(rest, 1);

	struct pen pen = pen_at(&screen->theme, screen->tabs.y, 0, COLS);

	if (screen->stack->len)
		draw_trail(screen, &pen);
	else
		draw_tabs(screen, &pen);
}

void frame_draw(struct screen *screen)
{
	struct area rest = { .height = LINES - 1, .width = COLS };
	struct page *page = screen_page(screen);
	struct pen pen = pen_at(&screen->theme, 0, 0, COLS);

	erase();
	screen->unfinished = false;
	screen->body = screen->tabs = (struct area){ 0 };
	if (COLS < LEAST_WIDTH || LINES < LEAST_HEIGHT) {
		pen_text(&pen, STYLE_PLAIN, "too small");
		return;
	}
	draw_header(screen, &rest);
	if (screen->playhead.shown) {
		screen->body = rest;
		page->ops->draw(page, rest);
		screen->unfinished = !playhead_forget_history(&screen->playhead);
	} else {
		pen = pen_at(&screen->theme, rest.y + 1, 2, COLS - 2);
		pen_text(&pen, STYLE_FAINT,
			 screen->playhead.status.ended ? "No event came."
						       : "Waiting for the first interval...");
	}
	pen = pen_at(&screen->theme, LINES - 1, 0, COLS);
	draw_footer(screen, &pen);
}

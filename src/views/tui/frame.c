/* SPDX-License-Identifier: MIT */
#include "views/tui/frame.h"

#include "views/tui/view.h"

#define MIN_WIDTH 20
#define MIN_HEIGHT 5

/* The lines that the header may take, by the terminal's height. */
static const struct {
	int height;
	int cpus;
	int machine;
	int messages;
} header_heights[] = {
	{ 60, 4, 1, 3 }, { 40, 3, 1, 2 }, { 22, 2, 1, 2 }, { 16, 1, 1, 1 },
	{ 14, 1, 0, 1 }, { 10, 0, 0, 1 }, { 0, 0, 0, 0 },
};

/* "2 Latency › audio › backup". The middle is left out if it does not fit. */
static void draw_breadcrumbs(const struct screen *screen, struct line_writer *writer)
{
	const struct glyphs *glyphs = writer->theme->glyphs;
	struct tui_page **pages = (struct tui_page **)screen->stack->pdata;
	guint first = screen->stack->len - 1;

	line_printf(writer, STYLE_TAB_OPEN, " %c %s ", all_views[screen->view]->key,
		    all_views[screen->view]->title);
	for (int room = line_room(writer) - 7 - line_measure(writer, pages[first]->title); first;
	     first--) {
		room -= 3 + line_measure(writer, pages[first - 1]->title);
		if (room < 0)
			break;
	}
	if (first)
		line_printf(writer, STYLE_FAINT, " %s %s", glyphs->deeper, glyphs->more);
	for (guint i = first; i < screen->stack->len; i++) {
		line_printf(writer, STYLE_FAINT, " %s ", glyphs->deeper);
		line_text(writer, i + 1 == screen->stack->len ? STYLE_TITLE : STYLE_PLAIN,
			  pages[i]->title);
	}
}

static void consume_lines(struct area *area, int lines)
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

	while (LINES < header_heights[size].height)
		size++;
	consume_lines(rest, header_draw_status(screen, top_of(*rest, 1)));
	consume_lines(rest, header_draw_cpus(screen, top_of(*rest, header_heights[size].cpus)));
	consume_lines(rest,
		      header_draw_machine(screen, top_of(*rest, header_heights[size].machine)));
	consume_lines(rest,
		      header_draw_messages(screen, top_of(*rest, header_heights[size].messages)));
	screen->tabs = top_of(*rest, 1);
	consume_lines(rest, 1);

	struct line_writer writer = line_writer_at(&screen->theme, screen->tabs.y, 0, COLS);

	if (screen->stack->len)
		draw_breadcrumbs(screen, &writer);
	else
		tabs_draw(screen, &writer);
}

void frame_draw(struct screen *screen)
{
	struct area rest = { .height = LINES - 1, .width = COLS };
	struct tui_page *page = screen_page(screen);
	struct line_writer writer = line_writer_at(&screen->theme, 0, 0, COLS);

	erase();
	screen->unfinished = false;
	screen->page_needs = 0;
	screen->body = screen->tabs = (struct area){ 0 };
	if (COLS < MIN_WIDTH || LINES < MIN_HEIGHT) {
		line_text(&writer, STYLE_PLAIN, "too small");
		return;
	}
	draw_header(screen, &rest);
	if (screen->time_cursor.shown) {
		screen->body = rest;
		page->ops->draw(page, rest);
		screen->unfinished = !time_cursor_end_draw(&screen->time_cursor);
	} else {
		writer = line_writer_at(&screen->theme, rest.y + 1, 2, COLS - 2);
		line_text(&writer, STYLE_FAINT,
			  screen->time_cursor.status.ended ? "No event came."
							   : "Waiting for the first interval...");
	}
	writer = line_writer_at(&screen->theme, LINES - 1, 0, COLS);
	footer_draw(screen, &writer);
}

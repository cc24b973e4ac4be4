/* SPDX-License-Identifier: MIT */
/* The last line: a prompt, a message, or the keys that would do something now. */
#include "views/tui/frame.h"

#include "views/tui/choices.h"

static bool is_live(const struct screen *screen)
{
	return !screen->config->recorded && !screen->time_cursor.status.ended;
}

/* Whether the key of a hint would do something on the page as it was last drawn. */
static bool hint_applies(const struct tui_page *page, const char *hint)
{
	const struct time_cursor *cursor = &page->screen->time_cursor;
	const bool runs = is_live(page->screen) && !cursor->paused;
	const struct {
		const char *prefix;
		bool applies;
	} conditions[] = {
		{ "F9 ", runs && !(page->list && page->lacks_cursor) },
		{ "p ", runs },
		{ "e ", is_live(page->screen) },
		{ "w ", !cursor->status.seekable && !cursor->log },
		{ "Enter ", !page->lacks_cursor },
		{ "Space ", !page->lacks_cursor },
		{ "<> ", !page->lacks_cursor },
		{ "Up/Down/<> ", !page->lacks_cursor },
		{ "n ", !page->lacks_cursor && page->filter && page->filter->len },
		{ "v next ", page->has_other_part },
		{ "Up/Down scroll", page->scrolls },
		{ "PgUp/PgDn ", page->scrolls },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(conditions); i++)
		if (g_str_has_prefix(hint, conditions[i].prefix))
			return conditions[i].applies;
	return true;
}

/* The hint of a key that toggles names the state that it leads to. */
static const char *current_wording(const struct tui_page *page, const char *hint)
{
	const struct choice *choice = page->list ? choice_of(page->screen, page->list) : NULL;

	if (!strcmp(hint, "c totals") && page->screen->time_cursor.totals)
		return "c interval";
	if (!strcmp(hint, "a names") && choice && !choice->cmdlines)
		return "a command lines";
	if (!strcmp(hint, "T tree") && choice && choice_is_tree(page->screen, page->list))
		return "T list";
	return hint;
}

/* As many of "key what|key what" as fit. With a `page`, only those that apply to it. */
static void draw_hints(struct line_writer *writer, const char *hints, const struct tui_page *page)
{
	g_auto(GStrv) items = g_strsplit(hints, "|", -1);

	for (char **item = items; *item; item++) {
		const char *hint = page ? current_wording(page, *item) : *item;
		int key_length = strcspn(hint, " ");

		if (page && !hint_applies(page, hint))
			continue;
		if ((int)strlen(hint) + 2 > line_room(writer))
			break;
		line_printf(writer, STYLE_KEY, " %.*s", key_length, hint);
		line_printf(writer, STYLE_FAINT, "%s ", hint + key_length);
	}
}

static void draw_prompt(struct line_writer *writer, const char *label, const char *typed,
			const char *hints)
{
	line_printf(writer, STYLE_KEY, " %s", label);
	line_cell(writer, STYLE_STRONG, typed,
		  MIN(line_measure(writer, typed), line_room(writer) - 1), FIT_PATH);
	line_text(writer, STYLE_CURSOR, " ");
	line_split(writer, 2);
	draw_hints(writer, hints, NULL);
}

void footer_draw(const struct screen *screen, struct line_writer *writer)
{
	static const char always[] = "? help|q quit";
	const struct tui_page *page = screen_page(screen);

	if (screen->prompt == PROMPT_FILTER) {
		draw_prompt(writer, "Filter: ", page->filter->str, "Enter keep|Esc clear");
	} else if (screen->prompt == PROMPT_TIME) {
		draw_prompt(writer, "Go to: ", screen->typed_time->str,
			    "14:02:10 a time|90s from the start|-2m from the end|50% of the way");
	} else if (screen->message) {
		line_printf(writer, STYLE_STRONG, " %s", screen->message);
	} else {
		struct line_writer left =
			line_split(writer, line_room(writer) - (int)sizeof(always) - 2);

		if (page->filter && page->filter->len)
			line_printf(&left, STYLE_BADGE, " /%s ", page->filter->str);
		if (screen->marked_only)
			line_text(&left, STYLE_BADGE, " marked only ");
		if (screen->hides_kernel_threads && page->list && !page->list->table)
			line_text(&left, STYLE_BADGE, " no kernel threads ");
		if (is_live(screen) && screen->time_cursor.paused)
			draw_hints(&left, "p resume", NULL);
		draw_hints(&left, page->hints, page);
		draw_hints(writer, always, NULL);
	}
}

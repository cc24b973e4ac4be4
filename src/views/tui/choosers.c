/* SPDX-License-Identifier: MIT */
/* Two pages of checkboxes: the columns of a list, and the events to capture. */
#include "base/patterns.h"
#include "views/tui/choices.h"
#include "views/tui/probe_chooser.h"

#define KEY_WIDTH 21
#define HEADING_WIDTH 13

static bool is_toggle(struct key_command command)
{
	return command.action == ACTION_MARK || command.action == ACTION_OPEN;
}

static bool matches_filter(const struct detail_page *detail, const char *text)
{
	return strcasestr(text, detail->page.filter->str);
}

/* ---- Columns ---- */

static void draw_column(struct detail_page *detail, const char *key, const char *box)
{
	const struct column *column = choice_column(detail->subject_list, key);
	const char *help = column ? column->help : "A sparkline of the last intervals";

	if (!matches_filter(detail, key))
		return;

	struct line_writer *writer = detail_focus_line(
		detail, (struct focus_item){ .id = g_str_hash(key), .name = key });

	line_printf(writer, STYLE_KEY, "%s ", box);
	line_cell(writer, STYLE_STRONG, column ? column->heading : "RECENT", HEADING_WIDTH,
		  FIT_LEFT);
	line_cell(writer, STYLE_FAINT, key, KEY_WIDTH - 1, FIT_LEFT);
	line_split(writer, 1);
	if (detail->cursor_item.id == g_str_hash(key))
		detail_wrap(detail, STYLE_PLAIN, help);
	else
		line_text(writer, STYLE_PLAIN, help);
}

static void draw_columns(struct detail_page *detail)
{
	const struct list_spec *spec = detail->subject_list;
	const struct choice *choice = choice_of(detail->page.screen, spec);
	g_autoptr(GPtrArray) keys = choice_candidates(spec);

	detail_titled_section(detail, SECTION_FULL,
			      "[x] shown   [~] shown where there is room   [ ] hidden");
	for (int place = 0; choice->columns[place]; place++) {
		for (guint i = 0; i < keys->len; i++) {
			if (choice_find(choice, keys->pdata[i]) == place)
				draw_column(detail, keys->pdata[i],
					    strchr(choice->columns[place], '?') ? "[~]" : "[x]");
		}
	}
	for (guint i = 0; i < keys->len; i++) {
		if (choice_find(choice, keys->pdata[i]) < 0)
			draw_column(detail, keys->pdata[i], "[ ]");
	}
}

static void append(char ***words, const char *word)
{
	guint count = *words ? g_strv_length(*words) : 0;

	*words = g_renew(char *, *words, count + 2);
	(*words)[count] = g_strdup(word);
	(*words)[count + 1] = NULL;
}

static void toggle_column(struct screen *screen, struct choice *choice, const char *key)
{
	int place = choice_find(choice, key);
	int count = g_strv_length(choice->columns);

	if (place < 0) {
		append(&choice->columns, key);
	} else if (strchr(choice->columns[place], '?')) {
		*strchr(choice->columns[place], '?') = '\0';
	} else if (count == 1) {
		screen_set_message(screen, "A list needs at least one column.");
	} else {
		g_free(choice->columns[place]);
		memmove(&choice->columns[place], &choice->columns[place + 1],
			(count - place) * sizeof(char *));
	}
}

static void shift_column(struct choice *choice, const char *key, int step)
{
	int place = choice_find(choice, key);

	if (place < 0 || place + step < 0 || !choice->columns[place + step])
		return;

	char *other = choice->columns[place + step];

	choice->columns[place + step] = choice->columns[place];
	choice->columns[place] = other;
}

static bool act_on_columns(struct detail_page *detail, struct key_command command)
{
	struct screen *screen = detail->page.screen;
	struct choice *choice = choice_of(screen, detail->subject_list);
	const struct focus_item *focus = detail_cursor(detail);

	if (command.action == ACTION_COLUMNS)
		screen_pop(screen);
	else if (command.action == ACTION_REVERSE)
		choice_reset(choice, detail->subject_list);
	else if (focus && is_toggle(command))
		toggle_column(screen, choice, focus->name);
	else if (focus && command.action == ACTION_SORT_STEP)
		shift_column(choice, focus->name, command.argument);
	else
		return false;
	return true;
}

void open_columns(struct screen *screen)
{
	static const struct detail_ops ops = {
		.draw = draw_columns,
		.act = act_on_columns,
		.hints = "Esc back|Space tick|<> move|R reset|S save|/ filter",
	};
	const struct list_spec *list = screen_page(screen)->list;

	if (!list) {
		screen_set_message(screen, "Move to a list first, to choose its columns.");
		return;
	}

	g_autofree char *title = g_strdup_printf("Columns of %s", list->title);
	struct detail_page *detail = detail_open(screen, &ops, scope_of(SCOPE_NONE, 0), title);

	detail->subject_list = list;
	detail->page.filter = g_string_new(NULL);
}

/* ---- Tracepoints ---- */

static bool is_captured(const struct settings *settings, const char *name)
{
	return patterns_choose(settings->ust_events, name);
}

static void draw_tracepoint(struct detail_page *detail, const char *name)
{
	struct line_writer *writer = detail_focus_line(
		detail, (struct focus_item){ .id = g_str_hash(name), .name = name });

	line_text(writer, STYLE_KEY,
		  is_captured(detail->page.screen->settings, name) ? "[x] " : "[ ] ");
	line_text(writer, STYLE_PLAIN, name);
}

static void draw_tracepoints(struct detail_page *detail)
{
	struct screen *screen = detail->page.screen;

	g_strfreev(screen->ust_tracepoints);
	screen->ust_tracepoints = snapshot_queue_offered_events(screen->snapshots);
	probe_chooser_draw_first(detail);
	detail_titled_section(detail, SECTION_FULL,
			      "LTTng-UST tracepoints of the programs that run now");
	if (!screen->ust_tracepoints)
		detail_paragraph(detail, STYLE_FAINT, "Asking the LTTng session daemon...");
	else if (!*screen->ust_tracepoints)
		detail_paragraph(
			detail, STYLE_FAINT,
			"None. Start a program that is built with LTTng-UST, then press e to ask again.");
	/* Every program has dozens of LTTng's own, which would bury those of the application. */
	for (int builtin = 0; builtin <= 1; builtin++) {
		for (char **name = screen->ust_tracepoints; name && *name; name++) {
			if (g_str_has_prefix(*name, "lttng_ust_") == builtin &&
			    matches_filter(detail, *name))
				draw_tracepoint(detail, *name);
		}
	}
	probe_chooser_draw_last(detail);
}

static void capture(struct screen *screen, const char *name)
{
	if (is_captured(screen->settings, name)) {
		screen_set_message(screen, "%s is captured until tracetop ends.", name);
		return;
	}
	snapshot_queue_request(screen->snapshots,
			       &(struct request){ .type = REQUEST_ENABLE_UST, .text = name });
	append(&screen->settings->ust_events, name);
	screen_set_message(screen, "Capturing %s. Esc goes back to the events.", name);
}

static void ask_for_events(struct screen *screen)
{
	screen_request(screen, REQUEST_LIST_EVENTS, 0);
	probe_chooser_ask(screen);
}

static bool act_on_tracepoints(struct detail_page *detail, struct key_command command)
{
	struct screen *screen = detail->page.screen;
	const struct focus_item *cursor = detail_cursor(detail);

	if (command.action == ACTION_TRACEPOINTS)
		ask_for_events(screen);
	else if (!is_toggle(command) || !cursor)
		return false;
	else if (!probe_chooser_choose(screen, cursor))
		capture(screen, cursor->name);
	return true;
}

void open_tracepoints(struct screen *screen)
{
	static const struct detail_ops ops = {
		.draw = draw_tracepoints,
		.act = act_on_tracepoints,
		.hints = "Esc back|Enter capture|/ filter|e ask again|S save",
	};

	ask_for_events(screen);
	detail_open(screen, &ops, scope_of(SCOPE_NONE, 0), "Tracepoints")->page.filter =
		g_string_new(NULL);
}

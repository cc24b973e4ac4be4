/* SPDX-License-Identifier: MIT */
/* Two lists to tick: the columns of a list, and the UST tracepoints to capture. */
#include "base/patterns.h"
#include "views/tui/choices.h"
#include "views/tui/detail_page.h"

#define KEY_WIDTH 20
#define HEADING_WIDTH 10

static bool is_tick(struct command command)
{
	return command.action == ACTION_MARK || command.action == ACTION_OPEN;
}

static bool passes(const struct sheet *sheet, const char *text)
{
	return strcasestr(text, sheet->page.filter->str);
}

/* ---- Columns ---- */

static void draw_column(struct sheet *sheet, const char *key, const char *box)
{
	const struct column *column = choice_column(sheet->topic, key);

	if (!passes(sheet, key))
		return;

	struct pen *pen = sheet_stop(sheet, (struct stop){ .id = g_str_hash(key), .name = key });

	pen_printf(pen, STYLE_KEY, "%s ", box);
	pen_cell(pen, STYLE_STRONG, column ? column->heading : "RECENT", HEADING_WIDTH, FIT_LEFT);
	pen_cell(pen, STYLE_FAINT, key, KEY_WIDTH, FIT_LEFT);
	pen_text(pen, STYLE_PLAIN, column ? column->help : "A sparkline of the last intervals");
}

static void draw_columns(struct sheet *sheet)
{
	const struct list_spec *spec = sheet->topic;
	const struct choice *choice = choice_of(sheet->page.screen, spec);
	g_autoptr(GPtrArray) keys = choice_candidates(spec);

	sheet_titled(sheet, BREADTH_FULL, "[x] shown   [~] shown where there is room   [ ] hidden");
	for (int place = 0; choice->columns[place]; place++) {
		for (guint i = 0; i < keys->len; i++) {
			if (choice_find(choice, keys->pdata[i]) == place)
				draw_column(sheet, keys->pdata[i],
					    strchr(choice->columns[place], '?') ? "[~]" : "[x]");
		}
	}
	for (guint i = 0; i < keys->len; i++) {
		if (choice_find(choice, keys->pdata[i]) < 0)
			draw_column(sheet, keys->pdata[i], "[ ]");
	}
}

static void append(char ***words, const char *word)
{
	guint count = *words ? g_strv_length(*words) : 0;

	*words = g_renew(char *, *words, count + 2);
	(*words)[count] = g_strdup(word);
	(*words)[count + 1] = NULL;
}

static void tick_column(struct screen *screen, struct choice *choice, const char *key)
{
	int place = choice_find(choice, key);
	int count = g_strv_length(choice->columns);

	if (place < 0) {
		append(&choice->columns, key);
	} else if (strchr(choice->columns[place], '?')) {
		*strchr(choice->columns[place], '?') = '\0';
	} else if (count == 1) {
		screen_say(screen, "A list needs at least one column.");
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

static bool act_on_columns(struct sheet *sheet, struct command command)
{
	struct screen *screen = sheet->page.screen;
	struct choice *choice = choice_of(screen, sheet->topic);
	const struct stop *stop = sheet_cursor(sheet);

	if (command.action == ACTION_COLUMNS)
		screen_pop(screen);
	else if (command.action == ACTION_REVERSE)
		choice_reset(choice, sheet->topic);
	else if (stop && is_tick(command))
		tick_column(screen, choice, stop->name);
	else if (stop && command.action == ACTION_SORT_STEP)
		shift_column(choice, stop->name, command.argument);
	else
		return false;
	return true;
}

void open_columns(struct screen *screen)
{
	static const struct sheet_ops ops = {
		.draw = draw_columns,
		.act = act_on_columns,
		.hints = "Esc back|Space tick|<> move|R reset|S save|/ filter",
	};
	const struct list_spec *list = screen_page(screen)->list;

	if (!list) {
		screen_say(screen, "Move to a list first, to choose its columns.");
		return;
	}

	g_autofree char *title = g_strdup_printf("Columns of %s", list->title);
	struct sheet *sheet = sheet_open(screen, &ops, scope_of(SCOPE_NONE, 0), title);

	sheet->topic = list;
	sheet->page.filter = g_string_new(NULL);
}

/* ---- Tracepoints ---- */

static bool is_captured(const struct settings *settings, const char *name)
{
	return patterns_choose(settings->ust_events, name);
}

static void draw_tracepoint(struct sheet *sheet, const char *name)
{
	struct pen *pen = sheet_stop(sheet, (struct stop){ .id = g_str_hash(name), .name = name });

	pen_text(pen, STYLE_KEY, is_captured(sheet->page.screen->settings, name) ? "[x] " : "[ ] ");
	pen_text(pen, STYLE_PLAIN, name);
}

static void draw_tracepoints(struct sheet *sheet)
{
	struct screen *screen = sheet->page.screen;

	g_strfreev(screen->offered);
	screen->offered = snapshot_queue_offered_events(screen->snapshots);
	sheet_titled(sheet, BREADTH_FULL, "LTTng-UST tracepoints of the programs that run now");
	if (!screen->offered)
		sheet_paragraph(sheet, STYLE_FAINT, "Asking the LTTng session daemon...");
	else if (!*screen->offered)
		sheet_paragraph(
			sheet, STYLE_FAINT,
			"None. Start a program that is built with LTTng-UST, then press e to ask again.");
	/* Every program has dozens of LTTng's own, which would bury those of the application. */
	for (int builtin = 0; builtin <= 1; builtin++) {
		for (char **name = screen->offered; name && *name; name++) {
			if (g_str_has_prefix(*name, "lttng_ust_") == builtin &&
			    passes(sheet, *name))
				draw_tracepoint(sheet, *name);
		}
	}
}

static void capture(struct screen *screen, const char *name)
{
	if (is_captured(screen->settings, name)) {
		screen_say(screen, "%s is captured until tracetop ends.", name);
		return;
	}
	snapshot_queue_request(screen->snapshots,
			       &(struct request){ .type = REQUEST_ENABLE_UST, .text = name });
	append(&screen->settings->ust_events, name);
	screen_say(screen, "Capturing %s. Esc goes back to the events.", name);
}

static bool act_on_tracepoints(struct sheet *sheet, struct command command)
{
	if (command.action == ACTION_TRACEPOINTS)
		screen_request(sheet->page.screen, REQUEST_LIST_EVENTS, 0);
	else if (is_tick(command) && sheet_cursor(sheet))
		capture(sheet->page.screen, sheet_cursor(sheet)->name);
	else
		return false;
	return true;
}

void open_tracepoints(struct screen *screen)
{
	static const struct sheet_ops ops = {
		.draw = draw_tracepoints,
		.act = act_on_tracepoints,
		.hints = "Esc back|Enter capture|/ filter|e ask again|S save",
	};

	screen_request(screen, REQUEST_LIST_EVENTS, 0);
	sheet_open(screen, &ops, scope_of(SCOPE_NONE, 0), "Tracepoints")->page.filter =
		g_string_new(NULL);
}

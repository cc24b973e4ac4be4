/* SPDX-License-Identifier: MIT */
#include "views/tui/dispatch.h"

#include "views/tui/choices.h"
#include "views/tui/frame.h"
#include "views/tui/screen_text.h"

#define TYPED_LIMIT 200
#define WHEEL_LINES 3
#define KILL_LINE 0x15

static void send_to_page(struct screen *screen, struct key_command command)
{
	struct tui_page *page = screen_page(screen);

	if (screen->body.height)
		page->ops->act(page, command);
}

static bool page_takes_key(struct screen *screen, int key)
{
	struct tui_page *page = screen_page(screen);

	return screen->body.height && page->ops->take_key && page->ops->take_key(page, key);
}

static void switch_view(struct screen *screen, int index)
{
	struct tui_page *left = screen->views[screen->view];

	g_ptr_array_set_size(screen->stack, 0);
	screen->view = (index + view_count) % view_count;
	if (screen->views[screen->view] != left && left->ops->hide)
		left->ops->hide(left);
}

static void go_back(struct screen *screen)
{
	GString *filter = screen_page(screen)->filter;

	if (filter && filter->len)
		g_string_truncate(filter, 0);
	else if (screen->stack->len)
		screen_pop(screen);
	else
		screen->marked_only = false;
}

static void regroup(struct screen *screen)
{
	const struct list_spec *list = screen_page(screen)->list;

	if (screen->stack->len || !list ||
	    (list->table && all_views[screen->view]->lists[0]->table)) {
		screen_set_message(
			screen,
			"t groups the rows of the CPU, Latency, I/O, Perf and Memory views.");
		return;
	}
	screen->grouping = (screen->grouping + 1) % GROUP_COUNT;
	screen_set_message(screen, "Rows are %s.",
			   list_table(all_views[screen->view]->lists[0], screen->grouping)->name);
}

/* The list of processes or threads that has the cursor, or else that of the CPU view. */
static struct choice *go_to_task_list(struct screen *screen)
{
	const struct list_spec *list = screen_page(screen)->list;

	if (screen->stack->len || !list || list->table) {
		switch_view(screen, view_index(&view_cpu));
		list = view_cpu.lists[0];
	}
	return choice_of(screen, list);
}

static void toggle_tree(struct screen *screen)
{
	const struct tui_page *before = screen_page(screen);
	struct choice *choice = go_to_task_list(screen);

	choice->tree = !choice->tree || screen->grouping != GROUP_PROCESSES ||
		       screen_page(screen) != before;
	screen->grouping = GROUP_PROCESSES;
	if (choice->tree)
		screen_set_message(
			screen,
			"TREE%% includes the descendants. - folds a branch, and + unfolds it.");
}

static void toggle_cmdlines(struct screen *screen)
{
	const struct list_spec *list = screen_page(screen)->list;
	const struct table *table = list ? list_table(list, screen->grouping) : NULL;

	if (table == &table_processes || table == &table_threads)
		choice_of(screen, list)->cmdlines = !choice_of(screen, list)->cmdlines;
	else
		screen_set_message(screen,
				   "a shows the command lines in a list of processes or threads.");
}

static void save_text(struct screen *screen)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *name = screen_text_save(screen, &error);

	screen_set_message(screen, "%s%s", name ? "Saved to " : "", name ? name : error->message);
}

static void save_settings(struct screen *screen)
{
	g_autoptr(GError) error = NULL;

	choices_store(screen->choices, screen->settings);
	if (settings_save(screen->settings, &error))
		screen_set_message(screen, "Saved to %s", screen->settings->path);
	else
		screen_set_message(screen, "%s", error->message);
}

/* Whether a live capture is running. If not, it tells the user so. */
static bool is_live(struct screen *screen)
{
	if (screen->config->recorded || screen->time_cursor.status.ended)
		screen_set_message(screen, "That needs a live capture on this machine.");
	return !screen->config->recorded && !screen->time_cursor.status.ended;
}

static void send_request(struct screen *screen, enum request_type type, const char *message)
{
	screen_request(screen, type, 0);
	screen_set_message(screen, "%s", message);
}

/* Opens a page. If that page is on top already, it gets the command instead. */
static void open_once(struct screen *screen, struct key_command command,
		      void (*open)(struct screen *))
{
	if (screen_page(screen)->opened_by == command.action) {
		send_to_page(screen, command);
		return;
	}

	struct tui_page *before = screen_page(screen);

	open(screen);
	if (screen_page(screen) != before)
		screen_page(screen)->opened_by = command.action;
}

/* At the start of a live capture's history, says how much of it has been dropped. */
static void explain_history_start(struct screen *screen)
{
	const struct time_cursor *cursor = &screen->time_cursor;
	uint64_t dropped = cursor->status.seekable || cursor->log ? 0 : cursor->status.first;

	if (dropped && cursor->paused && cursor->sequence <= dropped)
		screen_set_message(screen,
				   "%" G_GUINT64_FORMAT
				   " older %s dropped; see --history and --history-size.",
				   dropped, dropped == 1 ? "interval was" : "intervals were");
}

static bool dispatch_time(struct screen *screen, struct key_command command)
{
	struct time_cursor *cursor = &screen->time_cursor;

	switch (command.action) {
	case ACTION_PAUSE:
		time_cursor_toggle_pause(cursor);
		return true;
	case ACTION_TOTALS:
		time_cursor_toggle_totals(cursor);
		return true;
	case ACTION_TIME_STEP:
		if (!time_cursor_step(cursor, command.argument))
			screen_set_message(screen, "This is the %s interval.",
					   command.argument < 0 ? "oldest" : "newest");
		explain_history_start(screen);
		return true;
	case ACTION_TIME_END:
		time_cursor_go_to_end(cursor, command.argument);
		explain_history_start(screen);
		return true;
	case ACTION_GO_TO:
		g_string_truncate(screen->typed_time, 0);
		screen->prompt = PROMPT_TIME;
		return true;
	default:
		return false;
	}
}

static bool dispatch_capture(struct screen *screen, struct key_command command)
{
	switch (command.action) {
	case ACTION_RECORD:
		if (screen->time_cursor.status.seekable)
			screen_set_message(screen, "This is a recording already.");
		else if (screen->time_cursor.log)
			screen_set_message(screen, "This is a log, which has no events to save.");
		else
			send_request(screen, REQUEST_SAVE,
				     "Saving the last seconds; the header says where.");
		return true;
	case ACTION_RETRY:
		if (is_live(screen))
			send_request(screen, REQUEST_RETRY, "Trying any shed probes again.");
		return true;
	case ACTION_TRACEPOINTS:
		if (is_live(screen))
			open_once(screen, command, open_tracepoints);
		return true;
	default:
		return false;
	}
}

void dispatch_command(struct screen *screen, struct key_command command)
{
	if (dispatch_time(screen, command) || dispatch_capture(screen, command))
		return;
	switch (command.action) {
	case ACTION_NONE:
		break;
	case ACTION_VIEW:
		switch_view(screen, command.argument);
		break;
	case ACTION_VIEW_STEP:
		switch_view(screen, screen->view + command.argument);
		break;
	case ACTION_OPEN:
		screen->open_when_ready = screen->time_cursor.waiting;
		if (!screen->open_when_ready)
			send_to_page(screen, command);
		break;
	case ACTION_BACK:
		go_back(screen);
		break;
	case ACTION_GROUP:
		regroup(screen);
		break;
	case ACTION_TREE:
		toggle_tree(screen);
		break;
	case ACTION_CMDLINES:
		toggle_cmdlines(screen);
		break;
	case ACTION_KERNEL_THREADS:
		screen->hides_kernel_threads = !screen->hides_kernel_threads;
		screen_set_message(screen, "Kernel threads are %s.",
				   screen->hides_kernel_threads ? "hidden" : "shown");
		break;
	case ACTION_SAVE_TEXT:
		save_text(screen);
		break;
	case ACTION_FILTER:
		if (screen_page(screen)->filter) {
			g_string_truncate(screen_page(screen)->filter, 0);
			screen->prompt = PROMPT_FILTER;
		}
		break;
	case ACTION_MARKED_ONLY:
		screen->marked_only = !screen->marked_only;
		break;
	case ACTION_UNMARK:
		g_array_set_size(screen->marks, 0);
		screen->marked_only = false;
		break;
	case ACTION_FINDINGS:
		open_once(screen, command, open_findings);
		break;
	case ACTION_COLUMNS:
		open_once(screen, command, open_columns);
		break;
	case ACTION_HELP:
		open_once(screen, command, open_help);
		break;
	case ACTION_SAVE_SETTINGS:
		save_settings(screen);
		break;
	case ACTION_REDRAW:
		clearok(curscr, TRUE);
		break;
	case ACTION_QUIT:
		screen->quit = true;
		break;
	default:
		send_to_page(screen, command);
	}
}

/* ---- Typing at a prompt ---- */

static void go_to_time(struct screen *screen, const char *text)
{
	struct time_cursor *cursor = &screen->time_cursor;
	enum go_to_result result = time_cursor_go_to(cursor, text, screen->config->interval_ns);

	if (result == GO_TO_NO_TIME)
		screen_set_message(screen, "'%s' is no time here; try 14:02:10, 90s, -2m or 50%%.",
				   text);
	else if (result == GO_TO_NEAREST)
		screen_set_message(
			screen, "The log has nothing at %s. This is the nearest interval.", text);
	else
		explain_history_start(screen);
}

static void end_prompt(struct screen *screen, GString *typed, bool keep)
{
	if (!keep)
		g_string_truncate(typed, 0);
	if (screen->prompt == PROMPT_TIME && typed->len)
		go_to_time(screen, g_strstrip(typed->str));
	screen->prompt = PROMPT_NONE;
}

static void type_key(struct screen *screen, int key)
{
	bool filtering = screen->prompt == PROMPT_FILTER;
	GString *typed = filtering ? screen_page(screen)->filter : screen->typed_time;
	struct key_command command = keys_lookup(key);

	if (command.action == ACTION_OPEN) {
		end_prompt(screen, typed, true);
		return;
	}
	if (command.action == ACTION_BACK && (key == '\033' || !typed->len)) {
		end_prompt(screen, typed, false);
		return;
	}
	if (key > UCHAR_MAX && command.action != ACTION_BACK) {
		end_prompt(screen, typed, filtering);
		dispatch_command(screen, command);
		return;
	}
	if (command.action == ACTION_BACK) {
		const char *last = g_utf8_find_prev_char(typed->str, typed->str + typed->len);

		g_string_truncate(typed, last ? last - typed->str : 0);
	} else if (key == KILL_LINE) {
		g_string_truncate(typed, 0);
	} else if (key >= ' ' && typed->len < TYPED_LIMIT) {
		g_string_append_c(typed, (char)key);
	}
	if (filtering)
		send_to_page(screen, (struct key_command){ ACTION_FILTER, 0 });
}

/* ---- The mouse ---- */

static void click(struct screen *screen, int y, int x)
{
	struct tui_page *page = screen_page(screen);

	screen->prompt = PROMPT_NONE;
	if (!screen->body.height || y >= screen->body.y + screen->body.height)
		return;
	if (y > screen->tabs.y)
		page->ops->click(page, y, x);
	else if (y < screen->tabs.y)
		return;
	else if (screen->stack->len)
		screen_pop(screen);
	else if (tabs_view_at(screen, x) >= 0)
		switch_view(screen, tabs_view_at(screen, x));
}

void dispatch_input(struct screen *screen, const struct terminal_input *input)
{
	if (input->type == INPUT_RESIZE || input->type == INPUT_IGNORED)
		return;
	g_clear_pointer(&screen->message, g_free);
	screen->open_when_ready = false;
	screen->had_input = true;
	if (input->type == INPUT_CLICK) {
		click(screen, input->y, input->x);
	} else if (input->type == INPUT_WHEEL) {
		for (int i = 0; i < WHEEL_LINES; i++)
			send_to_page(screen, (struct key_command){ ACTION_MOVE, input->y });
	} else if (screen->prompt) {
		type_key(screen, input->key);
	} else if (!page_takes_key(screen, input->key)) {
		dispatch_command(screen, keys_lookup(input->key));
	}
}

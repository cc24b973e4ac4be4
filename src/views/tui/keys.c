/* SPDX-License-Identifier: MIT */
#include "views/tui/keys.h"

#include "views/tui/view.h"

#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE 0x1b
#define DELETE 0x7f
#define FUNCTION_KEY_COUNT 12

/* clang-format off */
static const struct key_entry key_table[] = {
	{ "Tab Shift-Tab", "The next or the previous view",
	  ACTION_VIEW_STEP, { { '\t', 1 }, { KEY_BTAB, -1 } }, NULL },
	{ "v", "The next list of a view that has several, or the next part of a drill-down",
	  ACTION_LIST_STEP, { { 'v', 1 } }, "next list" },
	{ "Up Down k j", "Move. The cursor stays on its row when the order changes",
	  ACTION_MOVE, { { KEY_UP, -1 }, { KEY_DOWN, 1 }, { 'k', -1 }, { 'j', 1 } }, NULL },
	{ "PgUp PgDn", "Move by a page",
	  ACTION_MOVE_PAGE, { { KEY_PPAGE, -1 }, { KEY_NPAGE, 1 } }, NULL },
	{ "Home End", "Move to the first or the last row",
	  ACTION_MOVE_END, { { KEY_HOME, -1 }, { KEY_END, 1 } }, NULL },
	{ "Enter", "Open the row's drill-down. On a culprit or a waker, go to that thread",
	  ACTION_OPEN, { { '\r', 0 }, { '\n', 0 }, { KEY_ENTER, 0 } }, "open" },
	{ "Esc Backspace", "Go back, or clear the filter",
	  ACTION_BACK, { { ESCAPE, 0 }, { KEY_BACKSPACE, 0 }, { DELETE, 0 }, { '\b', 0 } },
	  "back" },
	{ "< >", "Sort by the column to the left or the right; so does a click on a heading",
	  ACTION_SORT_STEP, { { '<', -1 }, { '>', 1 } }, "sort" },
	{ "R", "Reverse the order",
	  ACTION_REVERSE, { { 'R', 0 } }, "reverse" },
	{ "P", "Sort by CPU%",
	  ACTION_SORT_CPU, { { 'P', 0 } }, NULL },
	{ "t", "Rows are processes, threads, commands or cgroups",
	  ACTION_GROUP, { { 't', 0 } }, "group" },
	{ "T F5", "Processes as a tree, with subtotals",
	  ACTION_TREE, { { 'T', 0 }, { KEY_F(5), 0 } }, "tree" },
	{ "- +", "Fold a branch of the tree into one row, or unfold it",
	  ACTION_FOLD, { { '-', -1 }, { '+', 1 }, { '=', 1 } }, NULL },
	{ "a", "Command lines or names",
	  ACTION_CMDLINES, { { 'a', 0 } }, "command lines" },
	{ "K", "Hide or show kernel threads",
	  ACTION_KERNEL_THREADS, { { 'K', 0 } }, NULL },
	{ "/", "Filter as you type, by name, id, user or command line; Enter keeps the filter and selects its first row",
	  ACTION_FILTER, { { '/', 0 } }, "filter" },
	{ "Space", "Mark a row in every view",
	  ACTION_MARK, { { ' ', 0 } }, "mark" },
	{ "m", "Show only the marked rows, or all again",
	  ACTION_MARKED_ONLY, { { 'm', 0 } }, NULL },
	{ "U", "Clear all marks",
	  ACTION_UNMARK, { { 'U', 0 } }, NULL },
	{ "F9", "Send a signal to this process or the marked ones; it asks first",
	  ACTION_SIGNAL, { { KEY_F(9), 0 } }, "signal" },
	{ "F7 F8", "Lower or raise the nice value of the same; it asks first",
	  ACTION_RENICE, { { KEY_F(7), -1 }, { KEY_F(8), 1 } }, "renice" },
	{ "p", "Pause, or return to the present. Capture goes on meanwhile",
	  ACTION_PAUSE, { { 'p', 0 } }, "pause" },
	{ "Left Right", "Step through past intervals",
	  ACTION_TIME_STEP, { { KEY_LEFT, -1 }, { KEY_RIGHT, 1 } }, "history" },
	{ "[ ]", "Step by ten intervals",
	  ACTION_TIME_STEP, { { '[', -10 }, { ']', 10 }, { KEY_SLEFT, -10 }, { KEY_SRIGHT, 10 } }, NULL },
	{ "{ }", "Go to the oldest or the newest interval",
	  ACTION_TIME_END, { { '{', -1 }, { '}', 1 } }, NULL },
	{ "g", "Go to a time: 14:02:10, 90s from the start, -2m from the end, or 50%",
	  ACTION_GO_TO, { { 'g', 0 } }, "go to a time" },
	{ "c", "This interval, or everything since the start",
	  ACTION_TOTALS, { { 'c', 0 } }, "totals" },
	{ "!", "The findings of this interval and the notices, in full",
	  ACTION_FINDINGS, { { '!', 0 } }, "findings" },
	{ "e", "Choose presets, USDT probes and LTTng-UST tracepoints to capture",
	  ACTION_TRACEPOINTS, { { 'e', 0 } }, NULL },
	{ "w", "Save the last seconds as a recording",
	  ACTION_RECORD, { { 'w', 0 } }, "record" },
	{ "y", "Save this screen and the findings as a text file",
	  ACTION_SAVE_TEXT, { { 'y', 0 } }, "save text" },
	{ "r", "Try the probes that were shed for their overhead again",
	  ACTION_RETRY, { { 'r', 0 } }, NULL },
	{ "f", "Choose and order the columns of this list",
	  ACTION_COLUMNS, { { 'f', 0 } }, "columns" },
	{ "S", "Save columns, sort orders, the interval, events and spans as your settings",
	  ACTION_SAVE_SETTINGS, { { 'S', 0 } }, "save settings" },
	{ "Ctrl-L", "Redraw the screen",
	  ACTION_REDRAW, { { CONTROL('L'), 0 } }, NULL },
	{ "? F1", "Help: the keys, and what each column of this view means",
	  ACTION_HELP, { { '?', 0 }, { KEY_F(1), 0 }, { 'h', 0 } }, NULL },
	{ "q F10", "Quit",
	  ACTION_QUIT, { { 'q', 0 }, { KEY_F(10), 0 } }, "quit" },
	{ 0 },
};
/* clang-format on */

/* "1-9 a", with each view's key and title as its help. */
static struct key_entry describe_view_keys(GString *names, GString *help)
{
	for (int i = 0; i < view_count; i++) {
		const struct view *view = all_views[i];
		bool follows =
			g_ascii_isdigit(view->key) && i && all_views[i - 1]->key + 1 == view->key;
		bool followed = i + 1 < view_count && all_views[i + 1]->key - 1 == view->key;

		if (!follows || !followed)
			g_string_append_printf(names, "%s%c",
					       follows ? "-"
					       : i     ? " "
						       : "",
					       view->key);
		g_string_append_printf(help, "%s%c %s", i ? ", " : "", view->key,
				       view->long_title ?: view->title);
	}
	return (struct key_entry){ .names = names->str, .help = help->str };
}

static struct key_entry describe_lttngtop_keys(GString *names, GString *help)
{
	const char *pending = NULL; /* the last title is preceded by "and" */

	for (int number = 1; number <= FUNCTION_KEY_COUNT; number++) {
		for (int i = 0; i < view_count; i++) {
			if (all_views[i]->lttngtop_key != number)
				continue;
			g_string_append_printf(names, "%sF%d", pending ? " " : "", number);
			if (pending)
				g_string_append_printf(help, "%s%s", help->len ? ", " : "",
						       pending);
			pending = all_views[i]->long_title ?: all_views[i]->title;
		}
	}
	g_string_append_printf(help, " and %s, as in lttngtop", pending);
	return (struct key_entry){ .names = names->str, .help = help->str };
}

void keys_for_each(void (*visit)(const struct key_entry *entry, void *context), void *context)
{
	g_autoptr(GString) names = g_string_new(NULL);
	g_autoptr(GString) help = g_string_new(NULL);
	struct key_entry views = describe_view_keys(names, help);

	visit(&views, context);
	views = describe_lttngtop_keys(g_string_truncate(names, 0), g_string_truncate(help, 0));
	visit(&views, context);
	for (const struct key_entry *entry = key_table; entry->names; entry++)
		visit(entry, context);
}

struct key_command keys_lookup(int key)
{
	for (int i = 0; i < view_count; i++) {
		const struct view *view = all_views[i];

		if (key == view->key || (view->lttngtop_key && key == KEY_F(view->lttngtop_key)))
			return (struct key_command){ ACTION_VIEW, i };
	}
	for (const struct key_entry *entry = key_table; entry->names; entry++) {
		for (const struct key_binding *binding = entry->bindings; binding->key; binding++) {
			if (binding->key == key)
				return (struct key_command){ entry->action, binding->argument };
		}
	}
	return (struct key_command){ ACTION_NONE, 0 };
}

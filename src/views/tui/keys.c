/* SPDX-License-Identifier: MIT */
#include "views/tui/keys.h"

#include <curses.h>

#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE 0x1b
#define DELETE 0x7f

/* clang-format off */
const struct key_entry key_table[] = {
	{ "1-9", "CPU, Latency, I/O, Syscalls, IRQs, Apps, Stalls, CPUs, Perf counters",
	  ACTION_VIEW, { { '1', 0 }, { '2', 1 }, { '3', 2 }, { '4', 3 }, { '5', 4 }, { '6', 5 },
			 { '7', 6 }, { '8', 7 }, { '9', 8 } }, "views" },
	{ "F2 F3 F4", "CPU, Perf counters and I/O, as in lttngtop",
	  ACTION_VIEW, { { KEY_F(2), 0 }, { KEY_F(3), 8 }, { KEY_F(4), 2 } }, NULL },
	{ "Tab Shift-Tab", "The next or the previous view",
	  ACTION_VIEW_STEP, { { '\t', 1 }, { KEY_BTAB, -1 } }, NULL },
	{ "v", "The next list of the I/O or Apps view, or the next part of a drill-down",
	  ACTION_LIST_STEP, { { 'v', 1 } }, "next list" },
	{ "Up Down k j", "Move. The cursor stays on its row when the order changes",
	  ACTION_MOVE, { { KEY_UP, -1 }, { KEY_DOWN, 1 }, { 'k', -1 }, { 'j', 1 } }, NULL },
	{ "PgUp PgDn", "Move by a page",
	  ACTION_MOVE_PAGE, { { KEY_PPAGE, -1 }, { KEY_NPAGE, 1 } }, NULL },
	{ "Home End", "Move to the first or the last row",
	  ACTION_MOVE_END, { { KEY_HOME, -1 }, { KEY_END, 1 } }, NULL },
	{ "Enter", "Drill down. On a culprit or a waker, go to that thread",
	  ACTION_OPEN, { { '\r', 0 }, { '\n', 0 }, { KEY_ENTER, 0 } }, "drill down" },
	{ "Esc Backspace", "Go back, or clear the filter",
	  ACTION_BACK, { { ESCAPE, 0 }, { KEY_BACKSPACE, 0 }, { DELETE, 0 }, { '\b', 0 } },
	  "back" },
	{ "< >", "Sort by the column to the left or the right; so does a click on a heading",
	  ACTION_SORT_STEP, { { '<', -1 }, { '>', 1 } }, "sort" },
	{ "R", "Reverse the order",
	  ACTION_REVERSE, { { 'R', 0 } }, "reverse" },
	{ "t", "Rows are processes, threads, commands or cgroups",
	  ACTION_GROUP, { { 't', 0 } }, "group" },
	{ "/", "Filter as you type; Enter keeps the filter and selects its first row",
	  ACTION_FILTER, { { '/', 0 } }, "filter" },
	{ "Space", "Mark a row in every view",
	  ACTION_MARK, { { ' ', 0 } }, "mark" },
	{ "m", "Show only the marked rows, or all again",
	  ACTION_MARKED_ONLY, { { 'm', 0 } }, NULL },
	{ "U", "Clear all marks",
	  ACTION_UNMARK, { { 'U', 0 } }, NULL },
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
	{ "!", "All findings and notices, in full",
	  ACTION_FINDINGS, { { '!', 0 } }, "findings" },
	{ "e", "Choose LTTng-UST tracepoints to capture",
	  ACTION_TRACEPOINTS, { { 'e', 0 } }, NULL },
	{ "w", "Save the last seconds as a recording",
	  ACTION_RECORD, { { 'w', 0 } }, "record" },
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

struct command keys_lookup(int key)
{
	for (const struct key_entry *entry = key_table; entry->names; entry++) {
		for (const struct binding *binding = entry->bindings; binding->key; binding++) {
			if (binding->key == key)
				return (struct command){ entry->action, binding->argument };
		}
	}
	return (struct command){ ACTION_NONE, 0 };
}

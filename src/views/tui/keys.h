/* SPDX-License-Identifier: MIT */
/* The one table of the screen's keys, which dispatch, the help page and the manual all walk. */
#pragma once

#include <stddef.h>

enum action {
	ACTION_NONE,
	ACTION_VIEW,
	ACTION_VIEW_STEP,
	ACTION_LIST_STEP,
	ACTION_MOVE,
	ACTION_MOVE_PAGE,
	ACTION_MOVE_END,
	ACTION_OPEN,
	ACTION_BACK,
	ACTION_SORT_STEP,
	ACTION_REVERSE,
	ACTION_GROUP,
	ACTION_FILTER,
	ACTION_MARK,
	ACTION_MARKED_ONLY,
	ACTION_UNMARK,
	ACTION_PAUSE,
	ACTION_TIME_STEP,
	ACTION_TIME_END,
	ACTION_GO_TO,
	ACTION_TOTALS,
	ACTION_FINDINGS,
	ACTION_TRACEPOINTS,
	ACTION_RECORD,
	ACTION_RETRY,
	ACTION_COLUMNS,
	ACTION_SAVE_SETTINGS,
	ACTION_REDRAW,
	ACTION_HELP,
	ACTION_QUIT,
};

/* What a key does: "move, by -1". */
struct command {
	enum action action;
	int argument;
};

struct binding {
	int key; /* an ASCII character or a KEY_* of curses; 0 ends the list */
	int argument;
};

struct key_entry {
	const char *names; /* in ASCII, parted by spaces: "Up Down k j" */
	const char *help; /* a phrase in ASCII, with no full stop */
	enum action action;
	struct binding bindings[10];
	const char *brief; /* a word or two, for the keys that a newcomer needs first; or NULL */
};

/* In the order of the manual. The last entry has no names. */
extern const struct key_entry key_table[];

struct command keys_lookup(int key);

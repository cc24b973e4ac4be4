/* SPDX-License-Identifier: MIT */
/*
 * The screen's key bindings, which dispatch, the help page and the manual all use. The keys that
 * open views come from `struct view`. All of it is constant data, read on the main thread.
 */
#pragma once

#include <stddef.h>

enum key_action {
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
	ACTION_SORT_CPU,
	ACTION_GROUP,
	ACTION_TREE,
	ACTION_FOLD,
	ACTION_CMDLINES,
	ACTION_KERNEL_THREADS,
	ACTION_FILTER,
	ACTION_MARK,
	ACTION_MARKED_ONLY,
	ACTION_UNMARK,
	ACTION_SIGNAL,
	ACTION_RENICE,
	ACTION_PAUSE,
	ACTION_TIME_STEP,
	ACTION_TIME_END,
	ACTION_GO_TO,
	ACTION_TOTALS,
	ACTION_FINDINGS,
	ACTION_TRACEPOINTS,
	ACTION_RECORD,
	ACTION_SAVE_TEXT,
	ACTION_RETRY,
	ACTION_COLUMNS,
	ACTION_SAVE_SETTINGS,
	ACTION_REDRAW,
	ACTION_HELP,
	ACTION_QUIT,
};

/* What a key does: "move, by -1". */
struct key_command {
	enum key_action action;
	int argument;
};

struct key_binding {
	int key; /* an ASCII character or a KEY_* of curses; 0 ends the list */
	int argument;
};

struct key_entry {
	const char *names; /* in ASCII, separated by spaces: "Up Down k j" */
	const char *help; /* a phrase in ASCII, with no full stop */
	enum key_action action;
	struct key_binding bindings[5];
	const char *brief; /* a word or two, for the keys that a newcomer needs first; or NULL */
};

/* Visits the entries in the manual's order. An entry is valid only during its visit. */
void keys_for_each(void (*visit)(const struct key_entry *entry, void *context), void *context);
struct key_command keys_lookup(int key);

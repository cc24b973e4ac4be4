/* SPDX-License-Identifier: MIT */
/*
 * Starts curses, reads input, and restores the terminal on every way out, including a crash and
 * Ctrl-Z. screen_run() owns the one `struct terminal`. Main thread only, but for terminal_abort().
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum input_type {
	INPUT_KEY, /* `key` is a byte, or a KEY_* of curses */
	INPUT_CLICK, /* at `y` and `x` */
	INPUT_WHEEL, /* `y` is -1 for up and 1 for down */
	INPUT_RESIZE,
	INPUT_IGNORED,
};

struct terminal_input {
	enum input_type type;
	int key;
	int y;
	int x;
};

#define TERMINAL_WAIT_LIMIT 4

struct terminal;

/* TERM, or a substitute if terminfo lacks it. It leaves the terminal alone. The caller frees it. */
char *terminal_choose_type(GError **error);
struct terminal *terminal_open(const char *type, GError **error);
/* See screen_abort(). */
void terminal_abort(void);
void terminal_close(struct terminal *terminal);

/*
 * Sleeps until there is input, one of `fds` is readable, or the timeout (negative for none) has
 * passed. Returns bit 1 << i for each readable fds[i], or -1 once the terminal has gone.
 */
int terminal_wait(struct terminal *terminal, const int *fds, size_t count, int timeout_ms);
/* Takes one input without waiting, or is false. */
bool terminal_read(struct terminal *terminal, struct terminal_input *input);

/* SPDX-License-Identifier: MIT */
/*
 * The terminal under curses: taking it, reading it, and giving it back on every way out, a crash
 * and Ctrl-Z included. There is one at a time, and it belongs to the main thread.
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

struct input {
	enum input_type type;
	int key;
	int y;
	int x;
};

#define TERMINAL_WAIT_LIMIT 4

struct terminal;

/* Whether TERM names a terminal that can be drawn on. It leaves the terminal alone. */
bool terminal_check(GError **error);
struct terminal *terminal_open(GError **error);
void terminal_close(struct terminal *terminal);

/*
 * Sleeps until there is input, one of `fds` is readable, or the timeout (negative for none) has
 * passed. Returns bit 1 << i for each readable fds[i], or -1 once the terminal has gone.
 */
int terminal_wait(struct terminal *terminal, const int *fds, size_t count, int timeout_ms);
/* Takes one input without waiting, or is false. */
bool terminal_read(struct terminal *terminal, struct input *input);

/* SPDX-License-Identifier: MIT */
/* Turns a process's argument area into one line of raw bytes. Any thread may call it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* No more of a command line than this is read. */
#define COMMAND_LINE_BYTES 4096

/*
 * `cut` says that the area goes on past `length`, and the line then ends in "...". Returns NULL if
 * the area is blank. The caller frees the line.
 */
char *command_line_join(const char *area, size_t length, bool cut);

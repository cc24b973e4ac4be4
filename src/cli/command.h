/* SPDX-License-Identifier: MIT */
/*
 * Finds and starts the COMMAND after "--", and keeps its output off the screen. The caller owns the
 * struct, and only the main thread calls these functions.
 */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"
#include "core/child.h"

/* The signal state and limits that tracetop started with, which COMMAND is to get back. */
struct saved_state {
	sigset_t blocked;
	struct sigaction on_pipe;
	struct sigaction on_file_size;
	struct rlimit files;
};

struct command {
	char **argv;
	char *path;
	struct child child;
	int spool_fd; /* holds its output while the screen is open, or -1 */
};

/* Finds the program, so that a wrong name is known before the capture starts. */
bool command_find(struct command *command, char **argv, GError **error);
bool command_start(struct command *command, const struct saved_state *saved, bool under_screen,
		   GError **error);
/* Ends COMMAND if it still runs, which then counts as success, and prints its spooled output. */
void command_finish(struct command *command);

/* SPDX-License-Identifier: MIT */
/* The COMMAND after "--": started by the main thread, then reaped by the ingest thread. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"

/* What tracetop changes for itself, as it found it. */
struct inheritance {
	sigset_t blocked;
	struct sigaction on_pipe;
	struct sigaction on_file_size;
	struct rlimit files;
};

struct command {
	char **argv;
	char *path;
	pid_t pid; /* 0 before it starts and once it is reaped */
	int exit_status;
	int spool_fd; /* holds what it would have written over the screen, or -1 */
};

/* Finds the program, so that a wrong name is known before the capture starts. */
bool command_find(struct command *command, char **argv, GError **error);
bool command_start(struct command *command, const struct inheritance *inheritance,
		   bool under_screen, GError **error);
/* Whether it has ended. */
bool command_reap(struct command *command);
void command_signal(const struct command *command, int signal);
/* Ends it if it still runs, which then counts as success, and prints what it spooled. */
void command_finish(struct command *command);

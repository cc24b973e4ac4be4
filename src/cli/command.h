/* SPDX-License-Identifier: MIT */
/*
 * Finds and starts the COMMAND after "--", and keeps its output off the screen. The main thread
 * owns the struct, and lends it to the supervisor while COMMAND runs.
 */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>

#include "base/error.h"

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
	pid_t pid; /* 0 before it starts and once it has been reaped */
	int exit_status;

	/* While the screen is open, what it would write to the terminal comes through this pipe. */
	int output_fd; /* or -1 */
	GString *output; /* the start of that, then the latest */
	uint64_t output_left_out; /* bytes from between those */
};

/* Finds the program, so that a wrong name is known before the capture starts. */
bool command_find(struct command *command, char **argv, GError **error);
bool command_start(struct command *command, const struct saved_state *saved, bool under_screen,
		   GError **error);
/* Neither of these waits. The first returns whether COMMAND has ended. */
bool command_reap(struct command *command);
void command_read_output(struct command *command);
/* Prints the output that was kept, and frees the rest. */
void command_finish(struct command *command);

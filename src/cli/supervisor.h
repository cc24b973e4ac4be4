/* SPDX-License-Identifier: MIT */
/*
 * The supervisor is a worker that never blocks, so that tracetop answers a signal even while the
 * main thread or the capture thread is stuck in a write. It takes the signals that end a run, reaps
 * COMMAND, reads COMMAND's output while the screen is open, and asks the capture to stop. If the
 * run does not end then, it ends the process.
 *
 * The main thread owns the supervisor and is the only caller of these functions.
 */
#pragma once

#include "cli/command.h"
#include "core/snapshot_queue.h"

/* What the main thread is doing. It decides how long one signal waits; a second never does. */
enum supervisor_phase {
	PHASE_STARTING, /* a few seconds */
	PHASE_SCREEN, /* a few seconds after the capture has ended */
	PHASE_DUMP_WRITE, /* a few seconds for each write */
	PHASE_NO_TIMEOUT, /* a report or a recording is worth waiting for */
};

struct supervisor;

/*
 * Blocks the signals that end a run, so call it before any other thread starts. Both arguments must
 * outlive the supervisor.
 */
struct supervisor *supervisor_start(struct snapshot_queue *snapshots, struct command *command,
				    GError **error);
void supervisor_set_phase(struct supervisor *supervisor, enum supervisor_phase phase);
/* COMMAND has been started. It is the supervisor's until supervisor_end_command(). */
void supervisor_watch_command(struct supervisor *supervisor);
/* Ends COMMAND if it still runs, which then counts as success. Returns whether it had ended. */
bool supervisor_end_command(struct supervisor *supervisor);
void supervisor_stop(struct supervisor *supervisor);

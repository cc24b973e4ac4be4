/* SPDX-License-Identifier: MIT */
/*
 * The ingest thread. It drives the pipeline, answers the view's requests, and takes the signals
 * that end a run. These functions are the main thread's.
 */
#pragma once

#include "cli/command.h"
#include "cli/options.h"

struct capture;

/* Before any thread starts. Those that are ignored stay so. */
void capture_block_signals(void);

/* Ends the process if the ingest thread, stuck in a write, leaves an ending signal untaken. */
void capture_exit_if_deaf(void);

/* Arms the sources. */
struct capture *capture_open(const struct options *options, struct snapshot_queue *snapshots,
			     GError **error);
/* The capture ends when `command` does; that has been started, or is NULL. */
void capture_start(struct capture *capture, struct command *command);
/* Ends the capture if it goes on, waits for the thread, and gives its failure, if any. */
bool capture_join(struct capture *capture, GError **error);
/* Taking probes out of the kernel can be slow, so this comes after the last output. */
void capture_close(struct capture *capture);

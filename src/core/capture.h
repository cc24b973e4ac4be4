/* SPDX-License-Identifier: MIT */
/*
 * The capture thread, which ps shows as "tracetop-ingest". It steps the pipeline, answers the main
 * thread's requests, and takes the signals that end a run. A capture owns that thread and its
 * pipeline. Only the main thread calls these functions.
 */
#pragma once

#include "core/child.h"
#include "core/pipeline.h"

struct capture;

/* Blocks the signals that end a run. Call it before any thread starts. */
void capture_block_signals(void);
/* Exits if such a signal stays pending for 2 s, because the capture thread is stuck in a write. */
void capture_exit_if_signal_is_stuck(void);

/* Opens the sources, whose rings fill from now on. Both arguments must outlive the capture. */
struct capture *capture_open(const struct pipeline_config *config, struct snapshot_queue *snapshots,
			     GError **error);
/* Starts the thread. If `child` is not NULL, the thread reaps it and then ends the capture. */
void capture_start(struct capture *capture, struct child *child);
/* Ends the capture if it still runs, waits for the thread, and returns the thread's failure. */
bool capture_join(struct capture *capture, GError **error);
/* Detaching the probes can be slow, so call this after the last output. */
void capture_close(struct capture *capture);

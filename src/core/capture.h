/* SPDX-License-Identifier: MIT */
/*
 * The capture thread, which ps shows as "tracetop-ingest". It steps the pipeline and answers
 * requests, and while a live capture runs it waits for nothing else. A capture owns that thread and
 * its pipeline, or for a log the player that stands for both. Only the main thread calls these
 * functions.
 */
#pragma once

#include "core/pipeline.h"

struct capture;

/* Opens the sources, whose rings fill from now on. Both arguments must outlive the capture. */
struct capture *capture_open(const struct pipeline_config *config, struct snapshot_queue *snapshots,
			     GError **error);
/* Starts the thread. `command_pid` is that of COMMAND, or 0. */
bool capture_start(struct capture *capture, int32_t command_pid, GError **error);
/* Ends the capture if it still runs, waits for the thread, and returns the thread's failure. */
bool capture_join(struct capture *capture, GError **error);
/* Closing the sources can be slow, so call this after the last output. */
void capture_close(struct capture *capture);

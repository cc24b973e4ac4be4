/* SPDX-License-Identifier: MIT */
/*
 * Takes the place of the capture thread when a log is read. For reports it publishes every interval
 * in order, or their totals. For the screen it publishes the newest as the log grows, and the
 * screen loads the others through the snapshot queue. Only the main thread calls these functions.
 */
#pragma once

#include "core/pipeline.h"

struct log_player;

/* Reads the log's index. Both arguments must outlive the player. */
struct log_player *log_player_open(const struct pipeline_config *config,
				   struct snapshot_queue *snapshots, GError **error);
bool log_player_start(struct log_player *player, GError **error);
/* Waits for the thread. Fails if a report found no interval that could be read. */
bool log_player_join(struct log_player *player, GError **error);
void log_player_close(struct log_player *player);

/* SPDX-License-Identifier: MIT */
/* Which snapshot the screen shows: the newest interval, a past one, or the totals. */
#pragma once

#include "core/snapshot_queue.h"
#include "views/trend.h"

#define HISTORY_LIMIT 120

/* Others only read it. */
struct playhead {
	struct snapshot_queue *snapshots;
	struct snapshot_queue_status status;
	struct snapshot *shown; /* NULL before the first */
	bool totals; /* they are wanted */
	bool paused;
	bool waiting; /* `shown` is not yet what was asked for */

	bool moved; /* the user has chosen a time */
	uint64_t sequence; /* the interval that is wanted while paused */
	bool sought; /* the trace has been asked for it */
	uint64_t oldest_totals; /* any from before this interval are stale */
	struct snapshot *final_totals;
	struct snapshot *history[HISTORY_LIMIT]; /* by age */
	int history_count;
	int history_reach; /* if not 0, older intervals are left for the next draw */
};

void playhead_clear(struct playhead *playhead);
/* Takes in the feed's news. */
void playhead_update(struct playhead *playhead);

void playhead_toggle_pause(struct playhead *playhead);
void playhead_toggle_totals(struct playhead *playhead);
/* These are false if that is as far as it goes. */
bool playhead_step(struct playhead *playhead, int64_t intervals);
bool playhead_go_to_end(struct playhead *playhead, int direction);
/* Takes "14:02:10", "90s", "-2m" or "50%", and is false for anything else. */
bool playhead_go_to(struct playhead *playhead, const char *text, uint64_t interval_ns);

/*
 * A row's values in the `count` intervals that end with the one shown, HISTORY_LIMIT at most; NAN
 * where there is none.
 */
void playhead_history(struct playhead *playhead, struct trend *trend, uint64_t row_id,
		      double *values, int count);
/*
 * Ends a draw, and lets go of the intervals that those calls have looked up. A trend that is new
 * fills over several draws, so that keys never wait for it: this is false until it has.
 */
bool playhead_forget_history(struct playhead *playhead);

/* SPDX-License-Identifier: MIT */
/*
 * The time cursor decides which snapshot the screen shows: the newest interval, a past one, or the
 * totals. It is part of `struct screen`, and holds a reference to each snapshot in it. Main thread
 * only.
 */
#pragma once

#include "core/snapshot_queue.h"
#include "views/trend.h"

#define HISTORY_LIMIT 120

/* Only time_cursor.c writes its members. */
struct time_cursor {
	struct snapshot_queue *snapshots;
	struct snapshot_queue_status status;
	struct interval_archive *log; /* NULL unless a log is being shown */
	struct snapshot *shown; /* NULL before the first */
	bool totals; /* the totals are wanted, not an interval */
	bool paused;
	bool waiting; /* `shown` is not yet what was asked for */

	bool moved; /* the user has chosen a time */
	uint64_t sequence; /* the interval that is wanted while paused */
	bool seek_sent; /* REQUEST_SEEK has been sent for `sequence` */
	uint64_t oldest_totals; /* totals from before this interval are stale */
	struct snapshot *final_totals;
	int history_cutoff; /* if not 0, older intervals are left for the next draw */
	bool answers_key; /* this draw leaves packed intervals for the next */
};

void time_cursor_clear(struct time_cursor *cursor);
/* Reads the snapshot queue's status, and moves to the snapshot that is wanted. */
void time_cursor_update(struct time_cursor *cursor);

void time_cursor_toggle_pause(struct time_cursor *cursor);
void time_cursor_toggle_totals(struct time_cursor *cursor);
/* False if the cursor was at the end already. */
bool time_cursor_step(struct time_cursor *cursor, int64_t intervals);
void time_cursor_go_to_end(struct time_cursor *cursor, int direction);

enum go_to_result {
	GO_TO_DONE,
	GO_TO_NEAREST, /* a log has no interval at that time */
	GO_TO_NO_TIME, /* the text is none, or this capture does not know the time of day */
};

/* Takes the spellings of base/time_spec.h. */
enum go_to_result time_cursor_go_to(struct time_cursor *cursor, const char *text,
				    uint64_t interval_ns);

/*
 * Pauses at the interval that ended at this time. False, and without effect, if the history has
 * dropped it.
 */
bool time_cursor_go_to_moment(struct time_cursor *cursor, uint64_t end_ns, uint64_t interval_ns);
/* The snapshot that reaches furthest, whichever is shown; NULL before the first. The caller unrefs
 * it. */
struct snapshot *time_cursor_newest(const struct time_cursor *cursor);

/*
 * A row's values in the `count` intervals that end with the one shown, HISTORY_LIMIT at most; NAN
 * where there is none.
 */
void time_cursor_history(struct time_cursor *cursor, struct trend *trend, uint64_t row_id,
			 double *values, int count);
/* Call it before a draw that the user waits for. */
void time_cursor_begin_answer(struct time_cursor *cursor);
/*
 * Ends a draw. A new trend is computed over several draws, so that keys never wait for it. Returns
 * false until it is complete.
 */
bool time_cursor_end_draw(struct time_cursor *cursor);

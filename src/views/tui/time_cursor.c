/* SPDX-License-Identifier: MIT */
#include "views/tui/time_cursor.h"

#include <math.h>

#include "base/clock.h"
#include "base/units.h"

#define SECONDS_PER_DAY 86400
#define TREND_FILL_NS (4 * NS_PER_MS)

static void show(struct time_cursor *cursor, struct snapshot *snapshot)
{
	snapshot_unref(cursor->shown);
	cursor->shown = snapshot;
}

void time_cursor_clear(struct time_cursor *cursor)
{
	show(cursor, NULL);
	g_clear_pointer(&cursor->final_totals, snapshot_unref);
}

static void request(struct time_cursor *cursor, enum request_type type, int64_t number)
{
	snapshot_queue_request(cursor->snapshots,
			       &(struct request){ .type = type, .number = number });
}

static uint64_t oldest(const struct time_cursor *cursor)
{
	return cursor->status.seekable ? 0 : cursor->status.first;
}

static uint64_t newest(const struct time_cursor *cursor)
{
	return MAX(MAX(cursor->status.known, cursor->status.end), 1) - 1;
}

static void follow_totals(struct time_cursor *cursor)
{
	if (cursor->paused && !cursor->waiting)
		return;

	struct snapshot *totals = cursor->final_totals ? snapshot_ref(cursor->final_totals)
						       : snapshot_queue_totals(cursor->snapshots);

	if (totals &&
	    (totals == cursor->final_totals || totals->sequence >= cursor->oldest_totals)) {
		show(cursor, totals);
		cursor->waiting = false;
	} else {
		snapshot_unref(totals);
	}
}

static void follow_intervals(struct time_cursor *cursor)
{
	if (cursor->paused && !cursor->waiting)
		return;
	if (!cursor->paused)
		cursor->sequence = newest(cursor);
	cursor->sequence = MAX(cursor->sequence, oldest(cursor));

	struct snapshot *interval = snapshot_queue_interval(cursor->snapshots, cursor->sequence);

	if (interval) {
		show(cursor, interval);
		cursor->waiting = false;
	} else if (cursor->waiting && cursor->status.seekable && !cursor->seek_sent) {
		request(cursor, REQUEST_SEEK, cursor->sequence);
		cursor->seek_sent = true;
	}
}

void time_cursor_update(struct time_cursor *cursor)
{
	cursor->status = snapshot_queue_status(cursor->snapshots);
	/* A seek reads the trace again, and must not take the whole trace's totals away. */
	if (cursor->status.ended && !cursor->final_totals) {
		cursor->final_totals = snapshot_queue_totals(cursor->snapshots);
		if (cursor->final_totals && cursor->status.seekable && !cursor->moved)
			cursor->totals = true;
	}
	if (cursor->totals)
		follow_totals(cursor);
	else
		follow_intervals(cursor);
}

static void want_totals(struct time_cursor *cursor, bool totals)
{
	if (totals != cursor->totals && !cursor->final_totals)
		request(cursor, REQUEST_TOTALS, totals);
	cursor->totals = totals;
	cursor->oldest_totals = newest(cursor);
	cursor->waiting = true;
}

static void want_interval(struct time_cursor *cursor, uint64_t sequence, bool paused)
{
	want_totals(cursor, false);
	cursor->sequence = sequence;
	cursor->paused = paused;
	cursor->seek_sent = false;
	time_cursor_update(cursor);
}

void time_cursor_toggle_pause(struct time_cursor *cursor)
{
	if (!cursor->shown)
		return;
	if (cursor->paused && !cursor->totals)
		want_interval(cursor, newest(cursor), false);
	else
		cursor->paused = !cursor->paused;
	if (cursor->paused && cursor->totals)
		cursor->sequence = cursor->shown->sequence;
	time_cursor_update(cursor);
}

void time_cursor_toggle_totals(struct time_cursor *cursor)
{
	if (cursor->totals) {
		want_interval(cursor, cursor->paused ? cursor->sequence : newest(cursor),
			      cursor->paused);
		return;
	}
	want_totals(cursor, true);
	time_cursor_update(cursor);
}

/* A step past the newest interval of a live capture ends the pause. */
static void move_to(struct time_cursor *cursor, int64_t target)
{
	bool present = target > (int64_t)newest(cursor) && !cursor->status.seekable;

	cursor->moved = true;
	want_interval(cursor, CLAMP(target, (int64_t)oldest(cursor), (int64_t)newest(cursor)),
		      !present);
}

bool time_cursor_step(struct time_cursor *cursor, int64_t intervals)
{
	uint64_t from = cursor->sequence;
	bool was_paused = cursor->paused;

	if (!cursor->shown)
		return false;
	if (!cursor->totals) {
		move_to(cursor, (int64_t)from + intervals);
		return cursor->sequence != from || cursor->paused != was_paused;
	}
	if (cursor->paused)
		move_to(cursor, from);
	else if (intervals < 0)
		move_to(cursor, newest(cursor));
	else
		move_to(cursor, cursor->status.seekable ? 0 : INT64_MAX);
	return true;
}

void time_cursor_go_to_end(struct time_cursor *cursor, int direction)
{
	if (cursor->shown)
		move_to(cursor, direction < 0 ? 0 : INT64_MAX);
}

/* How long after the start of the snapshot a time of day is, within half a day either way. */
static bool parse_time_of_day(const struct snapshot *snapshot, const char *text, double *after_ns)
{
	g_auto(GStrv) parts = g_strsplit(text, ":", -1);
	guint64 hours, minutes;
	uint64_t ns = 0;
	int64_t start_ns = (int64_t)snapshot->start_ns + snapshot->wall_offset_ns;
	time_t start = start_ns / (int64_t)NS_PER_S;
	struct tm local;

	if (!snapshot->wall_offset_ns || g_strv_length(parts) > 3 ||
	    !g_ascii_string_to_unsigned(parts[0], 10, 0, 23, &hours, NULL) ||
	    !g_ascii_string_to_unsigned(parts[1], 10, 0, 59, &minutes, NULL) ||
	    (parts[2] && !units_parse_time(parts[2], &ns)) || !localtime_r(&start, &local))
		return false;

	int seconds = ((int)hours - local.tm_hour) * 3600 + ((int)minutes - local.tm_min) * 60 -
		      local.tm_sec;

	*after_ns = remainder(seconds, SECONDS_PER_DAY) * NS_PER_S + (double)ns -
		    (double)(start_ns % (int64_t)NS_PER_S);
	return true;
}

bool time_cursor_go_to(struct time_cursor *cursor, const char *text, uint64_t interval_ns)
{
	const struct snapshot *shown = cursor->shown;
	double first = oldest(cursor), last = newest(cursor), after_ns, target;
	char *rest;
	double percent = g_ascii_strtod(text, &rest);
	uint64_t ns;

	if (!shown)
		return false;
	if (strchr(text, ':') && parse_time_of_day(shown, text, &after_ns))
		target = (shown->cumulative ? 0 : (double)shown->sequence) + after_ns / interval_ns;
	else if (rest != text && !strcmp(rest, "%") && percent >= 0 && percent <= 100)
		target = first + (last - first) * percent / 100;
	else if (*text == '-' && units_parse_time(text + 1, &ns))
		target = last - (double)ns / interval_ns;
	else if (units_parse_time(text, &ns))
		target = (double)ns / interval_ns;
	else
		return false;
	move_to(cursor, (int64_t)CLAMP(target, first, last));
	return true;
}

struct snapshot *time_cursor_newest(const struct time_cursor *cursor)
{
	if (cursor->final_totals)
		return snapshot_ref(cursor->final_totals);

	struct snapshot *interval = snapshot_queue_interval(cursor->snapshots, newest(cursor));

	return interval || !cursor->shown ? interval : snapshot_ref(cursor->shown);
}

/* Intervals can be uneven, so those in the history correct a guess that was made by their length.
 */
static uint64_t interval_ending_at(const struct time_cursor *cursor, uint64_t end_ns,
				   uint64_t guess)
{
	for (int step = 0, last_step = 0;; last_step = step, guess += step) {
		struct snapshot *interval = snapshot_queue_interval(cursor->snapshots, guess);

		step = !interval			       ? 0
		       : interval->end_ns < end_ns	       ? 1
		       : interval->start_ns >= end_ns && guess ? -1
							       : 0;
		snapshot_unref(interval);
		if (!step || step == -last_step)
			return guess;
	}
}

bool time_cursor_go_to_moment(struct time_cursor *cursor, uint64_t end_ns, uint64_t interval_ns)
{
	struct snapshot *last = time_cursor_newest(cursor);
	/* Rounded up, because the last interval of a capture can be short. */
	uint64_t age = (last->end_ns - MIN(end_ns, last->end_ns) + interval_ns - 1) / interval_ns;
	uint64_t sequence =
		interval_ending_at(cursor, end_ns, last->sequence - MIN(age, last->sequence));

	snapshot_unref(last);
	if (sequence < oldest(cursor))
		return false;
	move_to(cursor, (int64_t)sequence);
	return true;
}

void time_cursor_history(struct time_cursor *cursor, struct trend *trend, uint64_t row_id,
			 double *values, int count)
{
	uint64_t last = cursor->shown->sequence;
	uint64_t deadline_ns = clock_now_ns() + TREND_FILL_NS;

	for (uint64_t age = cursor->history_count; (int)age < count; age++)
		cursor->history[cursor->history_count++] =
			age <= last ? snapshot_queue_interval(cursor->snapshots, last - age) : NULL;
	for (int age = 0; age < count; age++) {
		struct snapshot *interval = cursor->history[age];
		bool reached = !cursor->history_cutoff || age < cursor->history_cutoff;

		values[count - 1 - age] =
			interval && reached ? trend_value(trend, interval, row_id) : NAN;
		if (reached && interval && clock_now_ns() > deadline_ns)
			cursor->history_cutoff = age + 1;
	}
}

bool time_cursor_release_history(struct time_cursor *cursor)
{
	bool complete = !cursor->history_cutoff;

	while (cursor->history_count)
		snapshot_unref(cursor->history[--cursor->history_count]);
	cursor->history_cutoff = 0;
	return complete;
}

/* SPDX-License-Identifier: MIT */
#include "views/tui/time_cursor.h"

#include <math.h>

#include "base/clock.h"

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
	cursor->log = snapshot_queue_archive(cursor->snapshots);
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

static enum go_to_result go_to_in_log(struct time_cursor *cursor, const struct time_spec *spec)
{
	const struct time_extent extent = cursor->log->extent(cursor->log);
	uint64_t time_ns, sequence;

	if (!time_spec_resolve(spec, &extent, &time_ns))
		return GO_TO_NO_TIME;

	bool found = cursor->log->find(cursor->log, time_ns, &sequence);

	move_to(cursor, (int64_t)MIN(sequence, newest(cursor)));
	return found ? GO_TO_DONE : GO_TO_NEAREST;
}

enum go_to_result time_cursor_go_to(struct time_cursor *cursor, const char *text,
				    uint64_t interval_ns)
{
	const struct snapshot *shown = cursor->shown;
	double first = oldest(cursor), last = newest(cursor), target;
	struct time_spec spec;
	uint64_t ns;

	if (!shown || !time_spec_parse(text, &spec))
		return GO_TO_NO_TIME;
	if (cursor->log)
		return go_to_in_log(cursor, &spec);

	const struct time_extent around = { shown->start_ns, shown->start_ns,
					    shown->wall_offset_ns };

	if (spec.kind == TIME_SHARE)
		target = first + (last - first) * spec.share;
	else if (spec.kind == TIME_BEFORE_END)
		target = last - (double)spec.ns / interval_ns;
	else if (spec.kind == TIME_AFTER_START)
		target = (double)spec.ns / interval_ns;
	else if (time_spec_resolve(&spec, &around, &ns))
		target = (shown->cumulative ? 0 : (double)shown->sequence) +
			 (double)((int64_t)ns - (int64_t)shown->start_ns) / interval_ns;
	else
		return GO_TO_NO_TIME;
	move_to(cursor, (int64_t)CLAMP(target, first, last));
	return GO_TO_DONE;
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

static bool go_to_logged_moment(struct time_cursor *cursor, uint64_t end_ns)
{
	uint64_t sequence;

	if (!cursor->log->find(cursor->log, end_ns, &sequence))
		return false;
	move_to(cursor, (int64_t)MIN(sequence, newest(cursor)));
	return true;
}

bool time_cursor_go_to_moment(struct time_cursor *cursor, uint64_t end_ns, uint64_t interval_ns)
{
	if (cursor->log)
		return go_to_logged_moment(cursor, end_ns);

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

/* With many threads, unpacking one interval takes longer than drawing the screen. */
static struct snapshot *interval_for_trend(const struct time_cursor *cursor, uint64_t sequence)
{
	if (!cursor->shown->cumulative && cursor->shown->sequence == sequence)
		return snapshot_ref(cursor->shown);
	return cursor->answers_key ? snapshot_queue_recent_interval(cursor->snapshots, sequence)
				   : snapshot_queue_interval(cursor->snapshots, sequence);
}

void time_cursor_history(struct time_cursor *cursor, struct trend *trend, uint64_t row_id,
			 double *values, int count)
{
	uint64_t last = cursor->shown->sequence;
	uint64_t deadline_ns = clock_now_ns() + TREND_FILL_NS;

	for (int age = 0; age < count; age++) {
		double *value = &values[count - 1 - age];
		uint64_t sequence = last - age;

		*value = NAN;
		/* An old interval may have to be unpacked, so it is looked up only once. */
		if ((uint64_t)age > last || sequence < cursor->status.first ||
		    trend_recall(trend, sequence, row_id, value) ||
		    (cursor->history_cutoff && age >= cursor->history_cutoff))
			continue;

		struct snapshot *interval = interval_for_trend(cursor, sequence);

		if (interval)
			*value = trend_value(trend, interval, row_id);
		if (interval ? clock_now_ns() > deadline_ns : cursor->answers_key)
			cursor->history_cutoff = age + 1;
		snapshot_unref(interval);
	}
}

void time_cursor_begin_answer(struct time_cursor *cursor)
{
	cursor->answers_key = true;
}

bool time_cursor_end_draw(struct time_cursor *cursor)
{
	bool complete = !cursor->history_cutoff;

	cursor->history_cutoff = 0;
	cursor->answers_key = false;
	return complete;
}

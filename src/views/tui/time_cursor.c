/* SPDX-License-Identifier: MIT */
#include "views/tui/time_cursor.h"

#include <math.h>

#include "base/clock.h"
#include "base/units.h"

#define SECONDS_PER_DAY 86400
#define TREND_FILL_NS (4 * NS_PER_MS)

static void show(struct playhead *playhead, struct snapshot *snapshot)
{
	snapshot_unref(playhead->shown);
	playhead->shown = snapshot;
}

void playhead_clear(struct playhead *playhead)
{
	show(playhead, NULL);
	g_clear_pointer(&playhead->final_totals, snapshot_unref);
}

static void request(struct playhead *playhead, enum request_type type, int64_t number)
{
	snapshot_queue_request(playhead->snapshots,
			       &(struct request){ .type = type, .number = number });
}

static uint64_t oldest(const struct playhead *playhead)
{
	return playhead->status.seekable ? 0 : playhead->status.first;
}

static uint64_t newest(const struct playhead *playhead)
{
	return MAX(MAX(playhead->status.known, playhead->status.end), 1) - 1;
}

static void follow_totals(struct playhead *playhead)
{
	if (playhead->paused && !playhead->waiting)
		return;

	struct snapshot *totals = playhead->final_totals
					  ? snapshot_ref(playhead->final_totals)
					  : snapshot_queue_totals(playhead->snapshots);

	if (totals &&
	    (totals == playhead->final_totals || totals->sequence >= playhead->oldest_totals)) {
		show(playhead, totals);
		playhead->waiting = false;
	} else {
		snapshot_unref(totals);
	}
}

static void follow_intervals(struct playhead *playhead)
{
	if (playhead->paused && !playhead->waiting)
		return;
	if (!playhead->paused)
		playhead->sequence = newest(playhead);
	playhead->sequence = MAX(playhead->sequence, oldest(playhead));

	struct snapshot *interval =
		snapshot_queue_interval(playhead->snapshots, playhead->sequence);

	if (interval) {
		show(playhead, interval);
		playhead->waiting = false;
	} else if (playhead->waiting && playhead->status.seekable && !playhead->sought) {
		request(playhead, REQUEST_SEEK, playhead->sequence);
		playhead->sought = true;
	}
}

void playhead_update(struct playhead *playhead)
{
	playhead->status = snapshot_queue_status(playhead->snapshots);
	/* A seek reads the trace again, and must not take the whole trace's totals away. */
	if (playhead->status.ended && !playhead->final_totals) {
		playhead->final_totals = snapshot_queue_totals(playhead->snapshots);
		if (playhead->final_totals && playhead->status.seekable && !playhead->moved)
			playhead->totals = true;
	}
	if (playhead->totals)
		follow_totals(playhead);
	else
		follow_intervals(playhead);
}

static void want_totals(struct playhead *playhead, bool totals)
{
	if (totals != playhead->totals && !playhead->final_totals)
		request(playhead, REQUEST_TOTALS, totals);
	playhead->totals = totals;
	playhead->oldest_totals = newest(playhead);
	playhead->waiting = true;
}

static void want_interval(struct playhead *playhead, uint64_t sequence, bool paused)
{
	want_totals(playhead, false);
	playhead->sequence = sequence;
	playhead->paused = paused;
	playhead->sought = false;
	playhead_update(playhead);
}

void playhead_toggle_pause(struct playhead *playhead)
{
	if (!playhead->shown)
		return;
	if (playhead->paused && !playhead->totals)
		want_interval(playhead, newest(playhead), false);
	else
		playhead->paused = !playhead->paused;
	if (playhead->paused && playhead->totals)
		playhead->sequence = playhead->shown->sequence;
	playhead_update(playhead);
}

void playhead_toggle_totals(struct playhead *playhead)
{
	if (playhead->totals) {
		want_interval(playhead, playhead->paused ? playhead->sequence : newest(playhead),
			      playhead->paused);
		return;
	}
	want_totals(playhead, true);
	playhead_update(playhead);
}

/* Past the newest interval lies the present. */
static void move_to(struct playhead *playhead, int64_t target)
{
	bool present = target > (int64_t)newest(playhead) && !playhead->status.seekable;

	playhead->moved = true;
	want_interval(playhead, CLAMP(target, (int64_t)oldest(playhead), (int64_t)newest(playhead)),
		      !present);
}

bool playhead_step(struct playhead *playhead, int64_t intervals)
{
	uint64_t from = playhead->sequence;
	bool was_paused = playhead->paused;

	if (!playhead->shown)
		return false;
	if (!playhead->totals) {
		move_to(playhead, (int64_t)from + intervals);
		return playhead->sequence != from || playhead->paused != was_paused;
	}
	if (playhead->paused)
		move_to(playhead, from);
	else if (intervals < 0)
		move_to(playhead, newest(playhead));
	else
		move_to(playhead, playhead->status.seekable ? 0 : INT64_MAX);
	return true;
}

bool playhead_go_to_end(struct playhead *playhead, int direction)
{
	if (playhead->shown)
		move_to(playhead, direction < 0 ? 0 : INT64_MAX);
	return playhead->shown;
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

bool playhead_go_to(struct playhead *playhead, const char *text, uint64_t interval_ns)
{
	const struct snapshot *shown = playhead->shown;
	double first = oldest(playhead), last = newest(playhead), after_ns, target;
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
	move_to(playhead, (int64_t)CLAMP(target, first, last));
	return true;
}

void playhead_history(struct playhead *playhead, struct trend *trend, uint64_t row_id,
		      double *values, int count)
{
	uint64_t last = playhead->shown->sequence;
	uint64_t deadline_ns = clock_now_ns() + TREND_FILL_NS;

	for (uint64_t age = playhead->history_count; (int)age < count; age++)
		playhead->history[playhead->history_count++] =
			age <= last ? snapshot_queue_interval(playhead->snapshots, last - age)
				    : NULL;
	for (int age = 0; age < count; age++) {
		struct snapshot *interval = playhead->history[age];
		bool reached = !playhead->history_reach || age < playhead->history_reach;

		values[count - 1 - age] =
			interval && reached ? trend_value(trend, interval, row_id) : NAN;
		if (reached && age % 4 == 3 && clock_now_ns() > deadline_ns)
			playhead->history_reach = age + 1;
	}
}

bool playhead_forget_history(struct playhead *playhead)
{
	bool complete = !playhead->history_reach;

	while (playhead->history_count)
		snapshot_unref(playhead->history[--playhead->history_count]);
	playhead->history_reach = 0;
	return complete;
}

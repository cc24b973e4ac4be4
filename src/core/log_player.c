/* SPDX-License-Identifier: MIT */
#include "core/log_player.h"

#include <poll.h>

#include "base/clock.h"
#include "base/units.h"
#include "base/worker.h"
#include "history/log_findings.h"
#include "history/log_reader.h"
#include "history/log_selection.h"
#include "history/snapshot_sum.h"

#define REFRESH_MS 250
#define PROGRESS_STEP 0.01

struct log_player {
	struct interval_archive archive; /* first, so that its address is the player's */
	const struct pipeline_config *config;
	struct snapshot_queue *snapshots;
	struct log_reader *reader;
	struct log_cursor screen_cursor; /* the main thread's */
	struct worker worker;
	bool started;

	/* Only the player's thread uses the rest. */
	struct snapshot_queue_status status;
	struct log_cursor cursor;
	bool stopped;
	bool wants_totals;
	uint64_t next; /* the interval to report or to add up next */
	uint64_t used; /* how many have been */
	uint64_t start_ns; /* of the first of those */
	struct snapshot_sum *sum;
	struct log_findings *findings;
};

static struct snapshot *load(struct log_player *player, struct log_cursor *cursor,
			     uint64_t sequence)
{
	struct snapshot *snapshot = log_reader_load(player->reader, cursor, sequence);

	if (snapshot)
		log_select(snapshot, &player->config->state);
	return snapshot;
}

static struct snapshot *with_all_findings(struct log_player *player, struct snapshot *snapshot)
{
	if (snapshot) {
		finding_log_unref(snapshot->finding_log);
		snapshot->finding_log = log_reader_findings(player->reader);
	}
	return snapshot;
}

static struct snapshot *archive_load(struct interval_archive *archive, uint64_t sequence)
{
	struct log_player *player = (struct log_player *)archive;

	return with_all_findings(player, load(player, &player->screen_cursor, sequence));
}

static bool archive_find(struct interval_archive *archive, uint64_t time_ns, uint64_t *sequence)
{
	return log_reader_find(((struct log_player *)archive)->reader, time_ns, sequence);
}

static struct time_extent archive_extent(struct interval_archive *archive)
{
	return log_reader_extent(((struct log_player *)archive)->reader).times;
}

static void take_request(void *context, const struct request *request)
{
	struct log_player *player = context;

	if (request->type == REQUEST_STOP)
		player->stopped = true;
	else if (request->type == REQUEST_TOTALS)
		player->wants_totals = request->number;
}

static void wait_for_request(struct log_player *player, int timeout_ms)
{
	struct pollfd requests = { snapshot_queue_request_fd(player->snapshots), POLLIN, 0 };

	if (poll(&requests, 1, timeout_ms) > 0)
		snapshot_queue_take_requests(player->snapshots, take_request, player);
}

/* NULL if it is damaged or has been dropped. */
static struct snapshot *take_next(struct log_player *player)
{
	struct snapshot *interval = load(player, &player->cursor, player->next++);

	if (interval && !interval->source)
		g_clear_pointer(&interval, snapshot_unref);
	if (interval && !player->used++)
		player->start_ns = interval->start_ns;
	return interval;
}

static void add_next(struct log_player *player)
{
	struct snapshot *interval = take_next(player);

	if (!interval)
		return;
	snapshot_sum_add(player->sum, interval);
	log_findings_add_interval(player->findings, interval, player->start_ns);
	snapshot_unref(interval);
}

static void publish_totals(struct log_player *player)
{
	struct snapshot *totals = snapshot_sum_totals(player->sum);

	if (!totals)
		totals = log_reader_load(player->reader, &player->cursor, player->next - 1);
	if (!totals)
		return;
	if (totals->start_ns > player->start_ns + NS_PER_S && player->used) {
		g_autofree char *text = g_strdup_printf(
			"the log has no figures for %s of this time, so the totals cover the other %s",
			units_time(totals->start_ns - player->start_ns).text,
			units_time(totals->end_ns - totals->start_ns).text);

		snapshot_queue_notify(player->snapshots, "log gaps", text);
	}
	totals->sequence = player->next - 1;
	if (player->used)
		log_findings_summarize(player->findings, totals);
	snapshot_queue_publish_totals(player->snapshots, with_all_findings(player, totals));
}

static void play_for_reports(struct log_player *player)
{
	const struct pipeline_config *config = player->config;
	uint64_t end = log_reader_extent(player->reader).end;
	struct snapshot *interval;

	while (player->next < end && !player->stopped &&
	       (!config->iterations || player->used < config->iterations)) {
		if (snapshot_queue_is_backed_up(player->snapshots)) {
			wait_for_request(player, -1);
			continue;
		}
		if (config->summary) {
			add_next(player);
		} else if ((interval = take_next(player))) {
			/* A report takes a gap in the sequence for its own slowness. */
			interval->sequence = player->used - 1;
			snapshot_queue_publish(player->snapshots, interval);
		}
		wait_for_request(player, 0);
	}
	if (config->summary && player->used)
		publish_totals(player);
}

static void publish_newest(struct log_player *player, struct log_cursor *cursor)
{
	struct log_extent extent = log_reader_extent(player->reader);
	struct snapshot *newest =
		extent.end > snapshot_queue_peek_status(player->snapshots).end
			? with_all_findings(player, load(player, cursor, extent.end - 1))
			: NULL;

	player->status.first = extent.first;
	snapshot_queue_set_status(player->snapshots, &player->status);
	if (newest)
		snapshot_queue_publish(player->snapshots, newest);
}

/* Adds up one more interval if the screen waits for totals. Returns whether there are more. */
static bool advance_totals(struct log_player *player)
{
	struct log_extent extent = log_reader_extent(player->reader);

	player->next = MAX(player->next, extent.first);
	if (player->wants_totals && player->next < extent.end) {
		add_next(player);
		if (player->next == extent.end)
			publish_totals(player);
	}

	bool more = player->wants_totals && player->next < extent.end;
	double progress =
		(double)player->used / (double)(player->used + extent.end - player->next + 1);

	if (more != player->status.loading || progress > player->status.progress + PROGRESS_STEP) {
		player->status.loading = more;
		player->status.progress = progress;
		snapshot_queue_set_status(player->snapshots, &player->status);
	}
	return more;
}

static void play_for_screen(struct log_player *player)
{
	struct log_cursor newest_cursor = { 0 };

	publish_newest(player, &newest_cursor);
	while (!player->stopped) {
		bool adding = advance_totals(player);

		wait_for_request(player, adding ? 0 : REFRESH_MS);
		if (!adding && log_reader_refresh(player->reader))
			publish_newest(player, &newest_cursor);
	}
	log_cursor_clear(&newest_cursor);
}

static void *run(void *context)
{
	struct log_player *player = context;

	snapshot_queue_writer_begin(player->snapshots);
	if (player->config->on_screen)
		play_for_screen(player);
	else
		play_for_reports(player);
	player->status.ended = player->status.quit = true;
	snapshot_queue_set_status(player->snapshots, &player->status);
	snapshot_queue_writer_end(player->snapshots);
	return NULL;
}

static void notify(void *snapshots, const char *topic, const char *text)
{
	snapshot_queue_notify(snapshots, topic, text);
}

struct log_player *log_player_open(const struct pipeline_config *config,
				   struct snapshot_queue *snapshots, GError **error)
{
	const struct log_reader_config reading = { config->sources.sources->input, config->from,
						   config->to, notify, snapshots };
	struct log_reader *reader = log_reader_open(&reading, error);

	if (!reader)
		return NULL;

	struct log_player *player = g_new(struct log_player, 1);

	*player = (struct log_player){
		.archive = { archive_load, archive_find, archive_extent },
		.config = config,
		.snapshots = snapshots,
		.reader = reader,
		/* The queue tells the writer of a seekable source when a report has caught up. */
		.status.seekable = !config->on_screen,
		.sum = snapshot_sum_new(),
		.findings = log_findings_new(),
	};
	if (config->on_screen)
		snapshot_queue_use_archive(snapshots, &player->archive);
	snapshot_queue_set_status(snapshots, &player->status);
	return player;
}

bool log_player_start(struct log_player *player, GError **error)
{
	player->started = worker_start(&player->worker, "tracetop-ingest", run, player, error);
	return player->started;
}

bool log_player_join(struct log_player *player, GError **error)
{
	snapshot_queue_request(player->snapshots, &(struct request){ .type = REQUEST_STOP });
	if (player->started)
		worker_join(&player->worker, WORKER_UNLIMITED);
	return player->used || player->config->on_screen ||
	       error_set(error, ERROR_FAILED, "%s has no interval that can be read",
			 player->config->sources.sources->input);
}

void log_player_close(struct log_player *player)
{
	snapshot_queue_use_archive(player->snapshots, NULL);
	log_cursor_clear(&player->screen_cursor);
	log_cursor_clear(&player->cursor);
	snapshot_sum_free(player->sum);
	log_findings_free(player->findings);
	log_reader_close(player->reader);
	g_free(player);
}

/* SPDX-License-Identifier: MIT */
#include "core/capture.h"

#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/worker.h"
#include "core/log_player.h"

#define PROGRESS_STEP 0.01

struct capture {
	struct pipeline_config config;
	struct log_player *player; /* if not NULL, it does all the work, and the rest is unused */
	struct snapshot_queue *snapshots;
	struct pipeline *pipeline;
	struct worker worker;
	bool started;
	atomic_bool joining;
	GError *error;
	struct snapshot_queue_status status;
	bool interrupted;
	int64_t seek_to; /* -1 if none is wanted */
};

static bool open_pipeline(struct capture *capture, GError **error)
{
	struct snapshot_queue *snapshots = capture->snapshots;

	if (!pipeline_choose_part(&capture->config, snapshots, error) ||
	    !(capture->pipeline = pipeline_open(&capture->config, snapshots, false, error)))
		return false;
	capture->status.seekable = capture->status.loading = capture->pipeline->sources->seekable;
	snapshot_queue_set_status(snapshots, &capture->status);
	/* A trace needs no long history, since any part of it can be read again. */
	return !capture->config.on_screen || capture->status.seekable ||
	       snapshot_queue_pack_history(snapshots, error);
}

struct capture *capture_open(const struct pipeline_config *config, struct snapshot_queue *snapshots,
			     GError **error)
{
	struct capture *capture = g_new0(struct capture, 1);

	capture->config = *config;
	capture->snapshots = snapshots;
	capture->seek_to = -1;
	if (config->reads_log)
		capture->player = log_player_open(&capture->config, snapshots, error);
	if (config->reads_log ? !capture->player : !open_pipeline(capture, error))
		g_clear_pointer(&capture, capture_close);
	return capture;
}

static void take_request(void *context, const struct request *request)
{
	struct capture *capture = context;
	struct pipeline *pipeline = capture->pipeline;

	if (request->type == REQUEST_STOP) {
		capture->interrupted |= request->number != 0;
		pipeline_stop(pipeline);
	} else if (request->type == REQUEST_TOTALS) {
		pipeline->wants_totals = request->number;
		if (request->number && !pipeline->ended && !pipeline->sources->seekable)
			pipeline_publish_totals(pipeline);
	} else if (request->type == REQUEST_SEEK) {
		capture->seek_to = capture->status.seekable ? request->number : -1;
	} else if (request->type == REQUEST_SAVE && pipeline->recorder) {
		recorder_save(pipeline->recorder);
	} else if (request->type == REQUEST_SAVE) {
		snapshot_queue_notify(capture->snapshots, "record",
				      "nothing to save: these events are on disk already");
	} else if (!pipeline->ended) {
		source_set_request(pipeline->sources, request);
	}
}

/* Also returns when a probe ends the rest of the sources. */
static void wait_for_request(struct capture *capture, uint64_t rest_ns)
{
	struct source_set *sources = capture->pipeline->sources;
	guint count = 1 + sources->wakeup_fds->len;
	struct pollfd *fds = g_newa(struct pollfd, count);
	struct timespec timeout = { (time_t)(rest_ns / NS_PER_S), (long)(rest_ns % NS_PER_S) };

	fds[0] = (struct pollfd){ snapshot_queue_request_fd(capture->snapshots), POLLIN, 0 };
	for (guint i = 1; i < count; i++)
		fds[i] = (struct pollfd){ g_array_index(sources->wakeup_fds, int, i - 1), POLLIN,
					  0 };
	if (ppoll(fds, count, rest_ns == UINT64_MAX ? NULL : &timeout, NULL) <= 0)
		return;
	/* After a rest, requests wait for one step, so that they act on all the events so far. */
	if (!source_set_wake(sources) && fds[0].revents)
		snapshot_queue_take_requests(capture->snapshots, take_request, capture);
}

/* Reads the trace again from its start: the state at any time depends on all earlier events. */
static void seek(struct capture *capture)
{
	uint64_t target = capture->seek_to, reach = snapshot_queue_held(capture->snapshots) / 3;
	struct pipeline *pipeline =
		pipeline_open(&capture->config, capture->snapshots, true, &capture->error);

	capture->seek_to = -1;
	if (!pipeline)
		return;
	pipeline_close(capture->pipeline);
	capture->pipeline = pipeline;
	pipeline->publish_from = target - MIN(reach, target);
	pipeline->interval_limit = target + reach + 1;
}

static void update_status(struct capture *capture)
{
	const struct pipeline *pipeline = capture->pipeline;
	struct snapshot_queue_status status = capture->status;
	bool over = pipeline->ended || capture->error;
	bool reached_limit = capture->config.iterations && !status.seekable &&
			     pipeline->intervals >= capture->config.iterations;

	status.ended |= over;
	status.quit = capture->error || (over && (capture->interrupted || reached_limit));
	status.loading = status.seekable && !over;
	if (ABS(pipeline->fraction - status.progress) >= PROGRESS_STEP)
		status.progress = pipeline->fraction;
	if (status.ended != capture->status.ended || status.quit != capture->status.quit ||
	    status.loading != capture->status.loading ||
	    status.progress != capture->status.progress)
		snapshot_queue_set_status(capture->snapshots, &status);
	capture->status = status;
}

static void *run(void *context)
{
	struct capture *capture = context;

	if (!capture->pipeline->sources->recorded)
		source_raise_priority();
	snapshot_queue_writer_begin(capture->snapshots);
	for (;;) {
		struct pipeline *pipeline = capture->pipeline;
		bool reader_is_behind = pipeline->sources->seekable && !pipeline->stop_ns &&
					snapshot_queue_is_backed_up(capture->snapshots);
		uint64_t rest_ns = UINT64_MAX;

		pipeline->unread = atomic_load(&capture->joining);
		if (!pipeline->ended && !capture->error && !reader_is_behind)
			pipeline_step(pipeline, &rest_ns, &capture->error);
		update_status(capture);
		if (pipeline->ended || capture->error) {
			if (atomic_load(&capture->joining))
				break;
			rest_ns = UINT64_MAX;
		}
		if (capture->seek_to >= 0 && !capture->error &&
		    (pipeline->ended || pipeline->is_seek))
			seek(capture);
		else
			wait_for_request(capture, rest_ns);
	}
	snapshot_queue_writer_end(capture->snapshots);
	return NULL;
}

bool capture_start(struct capture *capture, int32_t command_pid, GError **error)
{
	if (capture->player)
		return log_player_start(capture->player, error);
	if (command_pid && capture->config.state.select_command)
		state_select_pid(capture->pipeline->state, command_pid);
	capture->started = worker_start(&capture->worker, "tracetop-ingest", run, capture, error);
	return capture->started;
}

bool capture_join(struct capture *capture, GError **error)
{
	if (capture->player)
		return log_player_join(capture->player, error);
	atomic_store(&capture->joining, true);
	snapshot_queue_request(capture->snapshots, &(struct request){ .type = REQUEST_STOP });
	if (capture->started)
		worker_join(&capture->worker, WORKER_UNLIMITED);
	capture->started = false;
	if (!capture->error)
		return true;
	g_propagate_error(error, g_steal_pointer(&capture->error));
	return false;
}

void capture_close(struct capture *capture)
{
	g_clear_pointer(&capture->player, log_player_close);
	g_clear_pointer(&capture->pipeline, pipeline_close);
	g_free(capture);
}

/* SPDX-License-Identifier: MIT */
#include "cli/baseline_reader.h"

#include <poll.h>

#include "core/capture.h"
#include "history/log_file.h"
#include "views/compare/baseline.h"

/* The selection by name, the interval and the rules are those of the capture itself. */
static struct pipeline_config config_for(const struct options *options,
					 struct source_config *sources)
{
	struct pipeline_config config = {
		.sources = { .sources = sources, .open_only = trace_source_open },
		.state = options->pipeline.state,
		.rules = options->pipeline.rules,
		.interval_ns = options->pipeline.interval_ns,
		.summary = true,
		.reads_log = log_is_at(sources->input),
		.from = options->compare.from,
		.to = options->compare.to,
	};

	config.state.keep_totals = true;
	return config;
}

static bool run_to_end(struct capture *capture, struct snapshot_queue *snapshots, GError **error)
{
	struct pollfd readable = { .fd = snapshot_queue_fd(snapshots), .events = POLLIN };

	if (!capture_start(capture, 0, error))
		return false;
	while (!snapshot_queue_status(snapshots).ended)
		poll(&readable, 1, -1);
	return capture_join(capture, error);
}

static void pass_on_notices(struct snapshot_queue *snapshots, void (*warn)(const char *text))
{
	g_autoptr(GPtrArray) notices = snapshot_queue_notices(snapshots);

	for (guint i = 0; i < notices->len; i++) {
		g_autofree char *text = g_strconcat(
			"--compare: ", ((const struct notice *)notices->pdata[i])->text, NULL);

		warn(text);
	}
}

struct baseline *baseline_read(const struct options *options, void (*warn)(const char *text),
			       GError **error)
{
	struct source_config sources = { .input = options->compare.input };
	const struct pipeline_config config = config_for(options, &sources);
	struct snapshot_queue *snapshots = snapshot_queue_new(
		&(struct snapshot_queue_config){ .history_count = 1, .in_order = true });
	struct capture *capture = snapshot_queue_check(snapshots, error)
					  ? capture_open(&config, snapshots, error)
					  : NULL;
	struct snapshot *totals = NULL;

	if (capture && run_to_end(capture, snapshots, error)) {
		pass_on_notices(snapshots, warn);
		totals = snapshot_queue_totals(snapshots);
		if (!totals || totals->end_ns == totals->start_ns) {
			g_clear_pointer(&totals, snapshot_unref);
			(void)error_set(error, ERROR_FAILED, "%s has no figures for that time",
					sources.input);
		}
	}
	g_clear_pointer(&capture, capture_close);
	snapshot_queue_free(snapshots);
	if (!totals)
		g_prefix_error(error, "--compare: ");
	return totals ? baseline_new(sources.input, totals) : NULL;
}

/* SPDX-License-Identifier: MIT */
/* Finds the part of a trace that --from and --to choose, with a pipeline of its own. */
#include "base/clock.h"
#include "core/pipeline.h"

#define MEASURING_INTERVAL_NS (3600 * NS_PER_S)

/* Reads the trace as far as its first interval, or else to its end. */
static bool measure(const struct pipeline_config *like, struct snapshot_queue *snapshots,
		    bool whole, struct time_extent *extent, GError **error)
{
	const struct pipeline_config config = {
		.sources = like->sources,
		.interval_ns = whole ? MEASURING_INTERVAL_NS : NS_PER_MS,
		.iterations = !whole,
		.summary = true,
	};
	struct pipeline *pipeline = pipeline_open(&config, snapshots, true, error);
	uint64_t rest_ns = 0;
	bool read = true;

	if (!pipeline)
		return false;
	while (read && !pipeline->ended) {
		g_usleep(rest_ns / NS_PER_US);
		read = pipeline_step(pipeline, &rest_ns, error);
	}
	*extent = pipeline->extent;
	pipeline_close(pipeline);
	return read;
}

bool pipeline_choose_part(struct pipeline_config *config, struct snapshot_queue *snapshots,
			  GError **error)
{
	bool needs_end = time_spec_needs_end(&config->from) || time_spec_needs_end(&config->to);
	struct time_extent trace;

	if (!config->from.kind && !config->to.kind)
		return true;
	if (!measure(config, snapshots, needs_end, &trace, error))
		return false;

	struct time_extent part = trace;

	if (!time_spec_choose_part(&config->from, &config->to, &part, error))
		return false;
	if (part.end_ns <= trace.start_ns)
		return error_set(error, ERROR_FAILED, "--to is before the trace's start, at %s",
				 time_extent_text(&trace, trace.start_ns).text);
	config->from_ns = part.start_ns - MIN(part.start_ns, trace.start_ns);
	config->to_ns = config->to.kind ? part.end_ns - trace.start_ns : 0;
	return true;
}

/* SPDX-License-Identifier: MIT */
/*
 * One pass over the events. It polls the sources, hands the merged events to the state machine and
 * to the exports, ends each interval, and publishes its snapshot. The pipeline owns the sources,
 * the state and the exports. The main thread opens the first pipeline and closes the last; in
 * between, only the capture thread uses one.
 */
#pragma once

#include "core/source_set.h"
#include "export/record/recorder.h"
#include "history/log_writer.h"
#include "state/state.h"

struct pipeline_config {
	struct source_set_config sources;
	struct state_config state;
	struct recorder_config recorder;
	struct log_writer_config log;
	const struct rule_set *rules; /* of findings; NULL for the defaults */
	uint64_t interval_ns;
	uint64_t iterations; /* the number of intervals after which to end; 0 for no limit */
	bool on_screen; /* a live capture then has a short first interval, and a flight buffer */
	bool summary; /* only the totals are published */
	bool dump; /* events are published as text, and no interval is */
	bool perfetto; /* with `dump`: as a Perfetto trace in place of text */
	bool reads_log; /* the input is a log, which log_player.h reads and no pipeline does */
	struct time_spec from;
	struct time_spec to;
	/* pipeline_choose_part() makes these of those two. They count from the trace's start. */
	uint64_t from_ns;
	uint64_t to_ns; /* 0 for no limit */
};

struct pipeline {
	const struct pipeline_config *config;
	struct snapshot_queue *snapshots;
	struct source_set *sources;
	struct state *state;
	struct findings *findings;
	struct recorder *recorder; /* or NULL */
	struct finding_trigger *finding_trigger; /* or NULL */
	struct dump *dump; /* or NULL */
	struct log_writer *log; /* or NULL */
	struct snapshot_sum *sum; /* makes the totals if they begin at --from; else NULL */
	struct perfetto *perfetto; /* or NULL */

	bool wants_totals; /* totals are published with each interval */
	uint64_t next_totals_ns;
	uint64_t publish_from; /* the first interval to publish; not 0 only in a seek */
	uint64_t interval_limit; /* the number of intervals after which to end; 0 for no limit */
	bool is_seek;
	bool unread; /* the main thread has stopped reading, so a dump must not wait for it */

	bool begun; /* EVENT_BEGIN has been delivered */
	bool skipping; /* the time before --from, as one interval that is not counted */
	struct time_extent extent; /* of the intervals that have ended */
	bool sampled; /* the sources have been sampled for the end of the present interval */
	bool ended; /* EVENT_END has been delivered */
	uint64_t intervals; /* how many have ended */
	uint64_t interval_start_ns;
	uint64_t boundary_ns; /* when the present interval is due to end */
	uint64_t
		sample_due_ns; /* an interval that ends then or later is sampled, however overdue */
	uint64_t last_event_ns;
	uint64_t stop_ns; /* the time of pipeline_stop(), or 0 */
	uint64_t late_reported; /* the count in the last notice of late events */
	size_t absent_cgroups_length; /* of their list in the last notice; 0 once all are seen */
	double fraction; /* of a trace that has been read */
};

/*
 * `config` and `snapshots` must outlive the pipeline. A pipeline that reads a trace again for a
 * seek neither records nor keeps totals.
 */
struct pipeline *pipeline_open(const struct pipeline_config *config,
			       struct snapshot_queue *snapshots, bool is_seek, GError **error);
void pipeline_close(struct pipeline *pipeline);

/* Works out `from_ns` and `to_ns`. For a time such as -2m, it reads the whole trace. */
bool pipeline_choose_part(struct pipeline_config *config, struct snapshot_queue *snapshots,
			  GError **error);

/* Does a bounded amount of work. `rest_ns` is how long the caller may sleep before the next step.
 */
bool pipeline_step(struct pipeline *pipeline, uint64_t *rest_ns, GError **error);
/* Stops the sources. The next steps deliver what has been captured, and then set `ended`. */
void pipeline_stop(struct pipeline *pipeline);
void pipeline_publish_totals(struct pipeline *pipeline);

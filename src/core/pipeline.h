/* SPDX-License-Identifier: MIT */
/*
 * One pass of events from the sources through the state to the feed, cut into intervals. It is
 * opened on the main thread and then run by the ingest thread.
 */
#pragma once

#include "core/source_set.h"

struct pipeline {
	const struct options *options;
	struct snapshot_queue *snapshots;
	struct sources *sources;
	struct state *state;
	struct findings *findings;
	struct recorder *recorder; /* or NULL */
	struct dump *dump; /* or NULL */

	bool wants_totals; /* with each interval */
	uint64_t next_totals_ns;
	uint64_t publish_from; /* a seek passes over the intervals before this one... */
	uint64_t interval_limit; /* ...and ends, as -n does, at this one. 0 for no limit */
	bool is_seek;

	bool begun;
	bool sampled; /* for the present interval's end */
	bool ended;
	uint64_t intervals;
	uint64_t interval_start_ns;
	uint64_t boundary_ns;
	uint64_t last_event_ns;
	uint64_t stop_ns; /* a live capture's end, once that is known */
	double fraction;
};

/* A seek's pass neither records nor keeps totals. */
struct pipeline *pipeline_open(const struct options *options, struct snapshot_queue *snapshots,
			       bool is_seek, GError **error);
void pipeline_close(struct pipeline *pipeline);

/* Does a bounded amount of work, and says how long it may rest: 0 if there is more to do. */
bool pipeline_step(struct pipeline *pipeline, uint64_t *rest_ns, GError **error);
/* The next steps drain what has been captured, and then it has ended. */
void pipeline_stop(struct pipeline *pipeline);
void pipeline_publish_totals(struct pipeline *pipeline);

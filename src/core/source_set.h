/* SPDX-License-Identifier: MIT */
/* The set of sources that the options call for, driven as one. */
#pragma once

#include "cli/options.h"

struct sources {
	struct source_host host;
	struct snapshot_queue *snapshots;
	GPtrArray *list;
	const char *name; /* for reports; "none" without kernel events */
	uint64_t opened_ns; /* the time of a live capture's first sample */
	struct governor *governor; /* NULL without a live kernel source */
	struct queue *overhead; /* for the governor's EVENT_OVERHEAD */
	bool stopped;
	bool recorded;
	bool seekable;
};

struct sources *sources_open(const struct options *options, struct snapshot_queue *snapshots,
			     GError **error);
void sources_close(struct sources *sources);

/* The progress of the slowest. */
bool sources_poll(struct sources *sources, uint64_t now_ns, struct source_progress *progress,
		  GError **error);
void sources_sample(struct sources *sources, uint64_t time_ns);
void sources_request(struct sources *sources, const struct request *request);
void sources_stop(struct sources *sources);

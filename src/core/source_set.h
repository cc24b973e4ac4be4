/* SPDX-License-Identifier: MIT */
/*
 * Opens the sources of one capture and drives them as one. The set owns the sources, the merge that
 * they feed, and the governor of a live kernel source. It is opened and closed while the capture
 * thread does not use it; every other call is made on the capture thread.
 */
#pragma once

#include "core/snapshot_queue.h"
#include "ingest/source.h"

struct source_set_config {
	const struct source_config *sources; /* must outlive the set */
	/* If not NULL, this opens the only source: a trace, a relay, or a test's own. */
	source_open_fn *open_only;
	/* Otherwise this machine is captured, through "bpf", "perf", or "auto" for either. */
	const char *kernel_source;
	/* Without the privileges for kernel events, go on with the applications' events alone. */
	bool kernel_optional;
};

struct source_set {
	struct source_host host;
	struct snapshot_queue *snapshots; /* takes the sources' notices */
	GPtrArray *list;
	GArray *requests; /* of struct request: the state machine's, until the next poll */
	const char *name; /* of the main source, for reports; "none" without kernel events */
	uint64_t opened_ns; /* the time of a live capture's first sample */
	bool recorded; /* as in the main source's ops */
	bool seekable;

	struct source *governed; /* the live kernel source until it is stopped, or NULL */
	struct governor *governor; /* NULL without a live kernel source */
	struct event_queue *overhead; /* for the governor's EVENT_OVERHEAD */

	uint64_t active_ns; /* when a source was last active, or a request came */
	GArray *wakeup_fds; /* of int: what the sources' `rest` gave, and empty unless they rest */
};

struct source_set *source_set_open(const struct source_set_config *config,
				   struct snapshot_queue *snapshots, GError **error);
void source_set_close(struct source_set *set);

/* These call the op of the same name on every source. `progress` is that of the slowest. */
bool source_set_poll(struct source_set *set, uint64_t now_ns, struct source_progress *progress,
		     GError **error);
void source_set_sample(struct source_set *set, uint64_t time_ns);
void source_set_request(struct source_set *set, const struct request *request);
void source_set_stop(struct source_set *set);

/* Keeps the sources from resting for a while. Returns whether they were. */
bool source_set_wake(struct source_set *set);

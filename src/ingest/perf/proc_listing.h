/* SPDX-License-Identifier: MIT */
/*
 * Lists the machine's threads from /proc, as EVENT_THREADs. Reading /proc takes syscalls, which
 * fill the rings, so a listing runs in short steps between which the rings are read. The perf
 * decoder owns it, on the capture thread.
 */
#pragma once

#include "ingest/perf/perf_threads.h"

struct proc_listing {
	struct event_queue *queue;
	const struct procfs *procfs;
	const struct perf_threads *threads;
	const struct perf_syscalls *calls;
	bool wanted; /* a whole listing is due */
	bool running;
	uint64_t started_ns;
	uint64_t pause_until_ns;
	GArray *pids; /* yet to be read, as local ids */
	GArray *tids;
	uint64_t named_cgroup;
};

void proc_listing_init(struct proc_listing *listing, struct event_queue *queue,
		       const struct procfs *procfs, const struct perf_threads *threads,
		       const struct perf_syscalls *calls);
void proc_listing_clear(struct proc_listing *listing);

/* Has the next step list one thread, or all the threads of its process. */
void proc_listing_request(struct proc_listing *listing, int32_t local_tid);
void proc_listing_request_process(struct proc_listing *listing, int32_t local_tid);
/* Does about a millisecond of the work that is due, and returns whether more is left. */
bool proc_listing_step(struct proc_listing *listing);

/* The perf source has no kernel id for a cgroup, so it hashes the path. */
uint64_t proc_cgroup_id(const char *path);

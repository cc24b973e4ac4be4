/* SPDX-License-Identifier: MIT */
/*
 * Lists the machine's threads and disks from /proc, as EVENT_THREADs and EVENT_NAMEs. A read of
 * /proc can block behind the process that it is about, so the listing worker does the reading. The
 * perf decoder owns the listing, and calls these functions on the capture thread.
 */
#pragma once

#include "base/worker.h"
#include "ingest/perf/perf_threads.h"

struct proc_listing {
	struct event_queue *queue;
	bool wanted; /* a whole listing is due */
	bool running;
	uint64_t started_ns;
	uint64_t pause_until_ns;
	uint64_t named_cgroup;
	struct intmap disk_names; /* by device */
	struct intmap used_disks; /* the set of devices that have had a request */

	/* The worker reads only parts of these that never change. */
	const struct procfs *procfs; /* NULL until the worker has started */
	const struct perf_threads *threads;
	const struct perf_syscalls *calls;
	struct worker worker;
};

void proc_listing_init(struct proc_listing *listing, struct event_queue *queue,
		       const struct perf_threads *threads, const struct perf_syscalls *calls);
bool proc_listing_start(struct proc_listing *listing, const struct procfs *procfs, GError **error);
/* False if the worker is blocked. Nothing that it uses may then be freed. */
bool proc_listing_clear(struct proc_listing *listing);

/* Lists one thread, or all the threads of its process. */
void proc_listing_request(struct proc_listing *listing, int32_t local_tid);
void proc_listing_request_process(struct proc_listing *listing, int32_t local_tid);
/* Reads only a thread's user and system time, for an EVENT_USAGE. */
void proc_listing_request_usage(struct proc_listing *listing, int32_t local_tid);
/*
 * Notes that a disk is in use. The first time, returns its name if that is known. The name of a
 * disk that has appeared since the last listing is queued a moment later.
 */
const char *proc_listing_use_disk(struct proc_listing *listing, uint32_t device);
/*
 * Queues what the worker has read, and with `may_start` starts a whole listing that is due. Returns
 * whether one is running.
 */
bool proc_listing_poll(struct proc_listing *listing, bool may_start);

/* The perf source has no kernel id for a cgroup, so it hashes the path. */
uint64_t proc_cgroup_id(const char *path);

/* SPDX-License-Identifier: MIT */
/*
 * Lists threads from /proc as events. Reading /proc takes syscalls, which fill the rings, so a
 * listing goes in steps between which the rings are read.
 */
#pragma once

#include "ingest/perf/tasks.h"

struct listing {
	struct queue *queue;
	const struct procfs *procfs;
	const struct tasks *tasks;
	const struct call_kinds *calls;
	bool wanted; /* a whole listing is due */
	bool running;
	uint64_t started_ns;
	uint64_t rest_until_ns;
	GArray *pids; /* yet to be read, as local ids */
	GArray *tids;
	uint64_t named_cgroup;
};

void listing_init(struct listing *listing, struct queue *queue, const struct procfs *procfs,
		  const struct tasks *tasks, const struct call_kinds *calls);
void listing_clear(struct listing *listing);

/* Has one thread, or all the threads of its process, described at the next step. */
void listing_ask(struct listing *listing, int32_t local_tid);
void listing_ask_process(struct listing *listing, int32_t local_tid);
/* Does a millisecond or so of what is due, and returns whether more is left. */
bool listing_step(struct listing *listing);

/* Cgroups are known by their paths alone. */
uint64_t listing_cgroup_id(const char *path);

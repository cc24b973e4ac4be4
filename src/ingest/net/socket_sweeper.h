/* SPDX-License-Identifier: MIT */
/*
 * The socket source's worker. It reads the probes' records, sweeps the sockets, and attaches and
 * detaches probes, each when the source says. The source embeds it, and calls these functions.
 */
#pragma once

#include "base/worker.h"
#include "ingest/net/holder_hashes.h"
#include "ingest/net/socket_probes.h"

/* Looking at one process by itself costs as much as a sweep spends on some twenty threads. */
#define CHECKED_PROCESS_LIMIT 16

enum socket_job {
	JOB_SWEEP = 1, /* these two have a result */
	JOB_SWEEP_IF_CHANGED,
	JOB_DRAIN,
	JOB_STOP,
	JOB_COVER, /* plus an enum socket_coverage */
};

struct sweep_result {
	struct sweep_report *report;
	uint64_t cost_ns;
	int error; /* an errno, or 0 */
	bool is_repeat;
};

/* A process that has run since the last sweep. */
struct checked_process {
	int32_t pid;
	int32_t local_tid;
};

struct socket_sweeper {
	struct worker worker; /* its results are of struct sweep_result */
	struct socket_probes probes;
	int load_error; /* an errno, or 0 */
	int64_t clock_offset_ns; /* from the kernel's clock to ours */

	/* For JOB_SWEEP_IF_CHANGED. The source writes them while no sweep is under way. */
	struct checked_process checked[CHECKED_PROCESS_LIMIT];
	uint32_t checked_count;

	/* The rest is the worker's. */
	struct connection_table *table;
	struct holder_hashes hashes; /* of the last sweep */
	bool sweeps_only_all; /* the kernel cannot sweep one thread */
	uint64_t left_out;
	enum socket_coverage least_coverage; /* since the last sweep */
};

/* The sweeper starts as zeroes. Probes that do not load are an error of socket_sweeper_attach(). */
bool socket_sweeper_open(struct socket_sweeper *sweeper, GError **error);
void socket_sweeper_close(struct socket_sweeper *sweeper);

/* These two run on the caller's thread, and so only before the first job. The first gives an errno.
 */
int socket_sweeper_attach(struct socket_sweeper *sweeper, int64_t clock_offset_ns);
struct sweep_result *socket_sweeper_sweep(struct socket_sweeper *sweeper, bool may_repeat);

void socket_sweeper_send(struct socket_sweeper *sweeper, unsigned int job);
void sweep_result_free(void *result);

/* SPDX-License-Identifier: MIT */
/*
 * A perf ring for each CPU, reopened across CPU hotplug, and the perf events that write to it. One
 * source owns the set.
 *
 * The capture thread only reads the rings. Opening or closing a tracepoint can take tens of
 * milliseconds, so the set's control worker does that, and watches sysfs for CPUs that come and go.
 * Until perf_rings_start(), the thread that opens the source stands in for both.
 */
#pragma once

#include <stdatomic.h>

#include "base/worker.h"
#include "ingest/perf/perf_open.h"

/* Events are opened, enabled and closed by group. These are not perf's event groups. */
#define RING_GROUP_COUNT 2

/* A CPU goes through these in a circle. The thread that is named makes the next step. */
enum perf_cpu_state {
	PERF_CPU_CLOSED, /* worker: opens it if the CPU is online */
	PERF_CPU_OPENED, /* capture thread: starts reading it */
	PERF_CPU_ACTIVE, /* worker: notices that the CPU has been offline */
	PERF_CPU_DEAD, /* capture thread: reads it to the end */
	PERF_CPU_DRAINED, /* worker: closes it */
};

struct perf_cpu {
	struct perf_ring ring; /* the capture thread's */
	struct perf_rings *rings;
	_Atomic enum perf_cpu_state state;
	bool in_merge;

	/* The worker changes these, and only while the capture thread is not reading the ring. */
	int fd; /* owns the ring, or is -1 */
	int timer_fd; /* a one-shot timer event, for force_record() */
	struct perf_event_mmap_page *mapping;
	uint64_t opened_ns;

	GArray *groups[RING_GROUP_COUNT]; /* fds; the worker changes them under `groups_lock` */
	uint64_t checked_head; /* this and the next are the worker's */
	uint64_t checked_enabled_ns;
};

struct perf_rings_config {
	const struct perf_ring_ops *ops;
	void *owner;
	struct merge *merge;
	uint32_t first_rank; /* the merge rank of CPU 0 */
	uint64_t wanted_bytes; /* the user's size for each CPU, or 0 */
	uint64_t default_bytes;
	bool want_local_ids; /* add the kernel's fork and switch records, which have local ids */
	bool want_comms; /* add PERF_RECORD_COMM */
	/* On the worker: opens the owner's events on a CPU, at the start and whenever it returns.
	 */
	bool (*open_events)(struct perf_cpu *cpu, GError **error);
};

struct perf_rings {
	struct perf_rings_config config;
	struct perf_cpu *_Atomic *cpus; /* by number; NULL for one that has never been online */
	uint32_t cpu_count; /* possible ones */
	uint64_t bytes; /* of each ring */
	int64_t clock_offset_ns; /* from the kernel's clock to that of our time namespace */
	int online_fd;
	uint64_t checked_ns;
	struct worker worker;
	bool started;
	pthread_mutex_t groups_lock;
	bool stopped; /* set under `groups_lock`: no event is enabled any more */
};

/* Work for the control worker. Jobs run in order. */
struct perf_job {
	void (*run)(void *owner, struct perf_job *job); /* on the worker */
	void (*done)(void *owner,
		     struct perf_job *job); /* optional; in a later perf_rings_poll() */
	int32_t argument;
	GError *error; /* for run() to set; it is freed with the job */
};

/* Visits the CPUs whose state is from `first` to `last`. */
#define perf_rings_for_each(cpu_, rings, first, last)                                           \
	for (struct perf_cpu * (cpu_) = perf_rings_next(rings, 0, first, last); (cpu_) != NULL; \
	     (cpu_) = perf_rings_next(rings, (cpu_)->ring.cpu + 1, first, last))
struct perf_cpu *perf_rings_next(const struct perf_rings *rings, uint32_t from,
				 enum perf_cpu_state first, enum perf_cpu_state last);

/* Opens and enables everything. `rings` starts zeroed, and must be closed even on failure. */
bool perf_rings_open(struct perf_rings *rings, const struct perf_rings_config *config,
		     GError **error);
bool perf_rings_start(struct perf_rings *rings, GError **error);
void perf_rings_close(struct perf_rings *rings);

/* ---- The capture thread ---- */

/* Follows the worker's changes, and finishes its jobs. Call it outside merge_run(). */
void perf_rings_poll(struct perf_rings *rings);
/* How soon to poll again so that no ring fills. */
uint64_t perf_rings_poll_in_ns(const struct perf_rings *rings);
void perf_rings_submit(struct perf_rings *rings, struct perf_job job);
/* Disables every event at once, and has the worker close them. The rings can still be read. */
void perf_rings_stop(struct perf_rings *rings);
/* Interrupts the CPU, so that a traced interrupt shows what runs there. */
void perf_cpu_interrupt(struct perf_cpu *cpu);

/* ---- The control worker ---- */

/* Opens an event that writes to this ring. Returns its fd, which the group owns, or -1 and errno.
 */
int perf_cpu_open_event(struct perf_cpu *cpu, unsigned int group, struct perf_event_attr *attr,
			int group_fd);
/* How often a group's events have fired on this CPU, whether or not the ring had room. */
uint64_t perf_cpu_count_hits(const struct perf_cpu *cpu, unsigned int group);
void perf_rings_enable(struct perf_rings *rings, unsigned int group);
void perf_rings_close_group(struct perf_rings *rings, unsigned int group);

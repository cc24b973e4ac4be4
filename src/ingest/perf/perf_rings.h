/* SPDX-License-Identifier: MIT */
/*
 * A perf ring for each CPU, reopened across CPU hotplug, and the perf events that write to it. One
 * source owns the set and uses it on the capture thread.
 */
#pragma once

#include "base/worker.h"
#include "ingest/perf/perf_ring.h"

/* Events are opened, enabled and closed by group. These are not perf's event groups. */
#define RING_GROUP_COUNT 3

struct perf_cpu {
	struct perf_ring ring;
	int fd; /* owns the ring; -1 while the CPU is offline */
	int timer_fd; /* a one-shot timer event, for force_record() */
	GArray *groups[RING_GROUP_COUNT]; /* fds */
	uint64_t checked_head;
	uint64_t checked_enabled_ns;
	bool dead; /* to be closed once it has been read */
};

struct perf_rings_config {
	const struct perf_ring_ops *ops;
	void *owner;
	struct merge *merge;
	uint32_t first_rank; /* the merge rank of CPU 0 */
	uint64_t wanted_bytes; /* the user's size for each CPU, or 0 */
	uint64_t default_bytes;
	bool want_local_ids; /* add the kernel's fork and switch records, which have local ids */
	/* Opens the owner's events on a CPU, at the start and whenever it returns. */
	bool (*open_events)(struct perf_cpu *cpu, GError **error);
};

struct perf_rings {
	struct perf_rings_config config;
	struct perf_cpu **cpus; /* by number; NULL for one that has never been online */
	uint32_t cpu_count; /* possible ones */
	uint64_t bytes; /* of each ring */
	int online_fd;
	uint64_t checked_ns;
	struct worker closer; /* started when a group is first closed */
	bool has_closer;
};

/* Visits the CPUs that have an open ring. */
#define perf_rings_for_each(cpu_, rings)                                           \
	for (struct perf_cpu * (cpu_) = perf_rings_next(rings, 0); (cpu_) != NULL; \
	     (cpu_) = perf_rings_next(rings, (cpu_)->ring.cpu + 1))
struct perf_cpu *perf_rings_next(const struct perf_rings *rings, uint32_t from);

/* Opens and enables everything. `rings` starts zeroed, and must be closed even on failure. */
bool perf_rings_open(struct perf_rings *rings, const struct perf_rings_config *config,
		     GError **error);
void perf_rings_close(struct perf_rings *rings);

/* Closes and reopens rings as CPUs go offline and online. Call it outside merge_run(). */
void perf_rings_follow_hotplug(struct perf_rings *rings, uint64_t now_ns);
/* How soon to poll again so that no ring fills. */
uint64_t perf_rings_poll_in_ns(const struct perf_rings *rings);

void perf_rings_enable(struct perf_rings *rings, unsigned int group);
void perf_rings_disable(struct perf_rings *rings);
/* Disables a group's events, and has a worker close them. */
void perf_rings_close_group(struct perf_rings *rings, unsigned int group);

/* A disabled event that samples every hit, stamped with CLOCK_MONOTONIC. */
struct perf_event_attr perf_sampling_attr(uint32_t type, uint64_t config,
					  uint64_t more_sample_type);
/* Opens an event that writes to this ring. Returns its fd, which the set owns, or -1 and errno. */
int perf_cpu_open_event(struct perf_cpu *cpu, unsigned int group, struct perf_event_attr *attr,
			int group_fd);
/* Interrupts the CPU, so that a traced interrupt shows what runs there. */
void perf_cpu_interrupt(struct perf_cpu *cpu);

/* perf_event_open() for the whole of one CPU. */
int perf_open(struct perf_event_attr *attr, int cpu, int group_fd);
/* Sets an error that explains the errno of a failed perf_open(). Returns false. */
bool perf_fail(GError **error, const char *what);

/* SPDX-License-Identifier: MIT */
/*
 * A perf ring for each CPU, kept open as CPUs go and return, and the perf events that write to it.
 * It belongs to one source, and runs on that source's thread.
 */
#pragma once

#include "base/error.h"
#include "ingest/perf/ring.h"

/* Events are opened, enabled and closed by set. */
#define RING_SET_COUNT 3

struct cpu_ring {
	struct ring ring;
	int fd; /* owns the ring; -1 while the CPU is offline */
	int beacon_fd; /* writes one record on request */
	GArray *sets[RING_SET_COUNT]; /* fds */
	uint64_t checked_head;
	uint64_t checked_enabled_ns;
	bool dead; /* to be closed once it has been read */
};

struct rings_config {
	const struct ring_ops *ops;
	void *owner;
	struct merge *merge;
	uint32_t first_rank; /* that of CPU 0 */
	uint64_t wanted_bytes; /* the user's size for each CPU, or 0 */
	uint64_t default_bytes;
	bool tell_ids; /* add the kernel's fork and switch records, which have local ids */
	/* Opens the owner's events on a CPU, at the start and whenever it returns. */
	bool (*populate)(struct cpu_ring *cpu, GError **error);
};

struct rings {
	struct rings_config config;
	struct cpu_ring **cpus; /* by number; NULL for one that has never been online */
	uint32_t cpu_count; /* possible ones */
	uint64_t bytes; /* of each ring */
	int online_fd;
	uint64_t checked_ns;
	GThread *closer;
};

/* Visits the CPUs that have an open ring. */
#define rings_for_each(cpu_, rings)                                           \
	for (struct cpu_ring * (cpu_) = rings_next(rings, 0); (cpu_) != NULL; \
	     (cpu_) = rings_next(rings, (cpu_)->ring.cpu + 1))
struct cpu_ring *rings_next(const struct rings *rings, uint32_t from);

/* Opens and enables everything. `rings` starts as zeroes, and is to be closed even on failure. */
bool rings_open(struct rings *rings, const struct rings_config *config, GError **error);
void rings_close(struct rings *rings);

/* Follows CPUs that go and return. Call it at each poll, outside merge_run(). */
void rings_tend(struct rings *rings, uint64_t now_ns);
/* How soon to poll again so that no ring fills. */
uint64_t rings_poll_in_ns(const struct rings *rings);

void rings_enable(struct rings *rings, unsigned int set);
void rings_disable(struct rings *rings);
/* Stops and closes a set's events, without waiting for the kernel to let go of them. */
void rings_drop(struct rings *rings, unsigned int set);

/* A disabled event that samples every hit, on the right clock. */
struct perf_event_attr ring_attr(uint32_t type, uint64_t config, uint64_t more_sample_type);
/* Opens an event that writes to this ring. Returns its fd, which the set owns, or -1 and errno. */
int cpu_ring_add(struct cpu_ring *cpu, unsigned int set, struct perf_event_attr *attr,
		 int group_fd);
/* Interrupts the CPU, so that a traced interrupt shows what runs there. */
void cpu_ring_poke(struct cpu_ring *cpu);

/* perf_event_open() for the whole of one CPU. */
int perf_open(struct perf_event_attr *attr, int cpu, int group_fd);
/* Explains the errno of a failed perf_open(), and is false. */
bool perf_fail(GError **error, const char *what);

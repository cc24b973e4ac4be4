/* SPDX-License-Identifier: MIT */
/*
 * What a snapshot knows of memory beyond each process's size: the cgroups' use and limits, and the
 * OOM killer's victims. A thread's lost time and its process's growth are in STAT_MEMORY entries.
 * The snapshot owns the report, and any thread may read it.
 */
#pragma once

#include <glib.h>

#include "state/public/thread_stats.h"

/* The variant of a STAT_MEMORY entry. Its `count` has the value. */
enum memory_figure {
	MEMORY_BLOCKED_NS, /* for any of the next five reasons, some of which overlap */
	MEMORY_FAULT_NS,
	MEMORY_SWAP_IN_NS, /* a part of the time in faults */
	MEMORY_EVICTED_NS, /* for pages from swap, and for others that were in use until lately */
	MEMORY_HIGH_NS,
	MEMORY_DIRTY_NS,
	MEMORY_COMPACTION_NS,
	MEMORY_GROWTH_BYTES, /* of resident and swapped memory together; an int64_t */
};

uint64_t memory_figure(const struct thread_stats *stats, enum memory_figure figure);
/* All the time that memory has cost: blocked, in reclaim and in compaction. */
uint64_t memory_stalled_ns(const struct thread_stats *stats);

/* A cgroup and its descendants, as last read. */
struct cgroup_memory {
	uint64_t read_ns;
	uint64_t used_bytes; /* memory.current */
	uint64_t high_bytes; /* its own memory.high, or 0 */
	/* Of it and its ancestors, that with the least room below its memory.max; 0 if none has
	 * one. */
	uint64_t limit_bytes;
	uint64_t limit_used_bytes;
};

struct oom_kill {
	uint64_t time_ns;
	bool selected; /* any of the three processes is */
	struct actor victim; /* a process: its id is the process_id, and its tid the pid */
	struct actor allocator; /* the process that could get no more, or ACTOR_NONE */
	struct actor grower; /* that which had grown most under the limit, or ACTOR_NONE */
	uint64_t grown_bytes;
	uint64_t grown_in_ns;
	uint64_t rss_bytes; /* the victim's */
	uint64_t limit_bytes; /* 0 if the machine ran out */
	char *cgroup; /* a label: the one with that limit, or NULL */
};

struct memory_report {
	GHashTable *cgroups; /* struct cgroup_memory by path; shared, and never changed */
	GArray *kills; /* of struct oom_kill, in this interval; NULL if there were none */
};

/* It takes a NULL report or path, and returns NULL for what is unknown. */
const struct cgroup_memory *memory_report_cgroup(const struct memory_report *report,
						 const char *path);
void memory_report_free(struct memory_report *report);

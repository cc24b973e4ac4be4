/* SPDX-License-Identifier: MIT */
/*
 * Groups the threads of a scope by thread, process, command or cgroup. A group only points at its
 * threads' records. Counters are summed, and histograms and stat tables merged, when a column asks
 * for them. Groups are allocated from the `struct rows` and freed with it. Main thread only.
 */
#pragma once

#include "base/intmap.h"
#include "views/builder.h"

/* A thread, a run of idle threads of one process, or a record that sums exited threads. */
struct group_member {
	struct thread_identity identity;
	const struct thread_stats *stats; /* NULL for an idle thread, which had no event */
	const struct stat_entry *idle_sleep; /* with WITH_IDLE_SLEEPS, an idle thread's sleep */
	struct group_process *process;
	struct group_member *next;
	uint64_t sleep_ns; /* these two for an idle thread */
	uint64_t unknown_ns;
	uint32_t threads;
	uint32_t processes; /* folded into it */
	uint16_t cpu;
	uint8_t state;
	bool folded;
	bool in_scope;
};

struct group_process {
	const struct group_member *leader; /* or the best substitute; see leader_rank() */
	const struct process_details *details; /* the newest among its threads', or NULL */
	const struct thread_group *counted_in;
};

/* The memory of a group's live processes, or of its one process as it was last seen. */
struct group_memory {
	bool known;
	uint64_t rss_bytes;
	uint64_t swap_bytes;
};

struct thread_group {
	const struct group_member *representative; /* the thread whose identity the row shows */
	struct group_member *members; /* those with `stats` or `idle_sleep` */
	uint64_t sleep_ns; /* these two sum the idle threads */
	uint64_t unknown_ns;
	struct group_memory memory;
	uint32_t threads;
	uint32_t processes;
	uint8_t state; /* of its most active thread */
	bool folded;
	struct group_cache *cache; /* these three are made on demand */
	struct field *perf;
	struct stat_entry *main_culprit;
	struct process_node *node; /* in a tree of processes, else NULL */
};

enum grouping {
	BY_THREAD,
	BY_PROCESS,
	BY_COMMAND,
	BY_CGROUP,
	ALL_IN_ONE,
	WITH_IDLE_SLEEPS = 1 << 4, /* a flag to combine with one of the above */
};

/* Adds a row for each group of the rows' scope. */
void groups_build(struct rows *rows, unsigned int grouping);
/* Calls `add` for each stat entry of a kind in each group. `group` is a row to copy from. */
void groups_for_each_stat_entry(struct rows *rows, unsigned int grouping, enum stat_kind kind,
				void (*add)(struct rows *rows, const struct row *group,
					    const struct stat_entry *entry));
/* BY_PROCESS, but a command or a cgroup is taken as a whole. */
enum grouping groups_by_owner(const struct rows *rows);
/* Adds a row for a stat entry, with the group's identity. */
void groups_add_stat_entry(struct rows *rows, const struct row *group,
			   const struct stat_entry *entry);

/* Whether it is a wait for a CPU, and not a sleep. */
static inline bool stat_entry_is_wait(const struct stat_entry *entry)
{
	return stat_kind(entry) == STAT_WAIT && stat_variant(entry) >= REASON_CPU &&
	       stat_variant(entry) <= REASON_IDLE_EXIT;
}

/* Of the row's thread or process. NULL if unknown, and for a row of several processes. */
const struct process_details *row_details(const struct row *row);
const char *process_name(const struct group_process *process);

/* The member of struct thread_counters at this offset. */
uint64_t group_counter(const struct thread_group *group, size_t offset);
const struct hist *group_latency(struct rows *rows, const struct thread_group *group);
const struct hist *group_irq_latency(struct rows *rows, const struct thread_group *group);
/* Has at least the entries of this kind. A later call for another kind may move them. */
const struct stat_table *group_stat_table(struct rows *rows, const struct thread_group *group,
					  enum stat_kind kind);

/* A group with the identity and state of `like`, and no threads yet. */
struct thread_group *group_new_like(struct rows *rows, const struct thread_group *like);
/* Adds the threads of another process, and its memory if it lives. */
void group_add(struct rows *rows, struct thread_group *sum, const struct thread_group *part);
/*
 * The group less its idle threads: those that slept for 99% of their time, and were not held up
 * meanwhile. If all are idle, it is the group itself.
 */
const struct thread_group *group_without_idle(struct rows *rows, const struct thread_group *group);

/* What a group waited behind: an interrupt, a thread, or several threads of one command. */
struct culprit {
	struct stat_entry entry; /* its time has no percentiles */
	uint32_t entries; /* that it sums */
};

/* An array of struct culprit, in no order. The caller unrefs it. */
GArray *group_culprits(struct rows *rows, const struct thread_group *group);

/* The columns that threads, processes, commands and cgroups share. */
extern const struct column group_columns[], delay_columns[], resident_columns[];
/* The columns of a process that its threads' rows have too. */
extern const struct column process_detail_columns[];
/* For drill-downs: table_sleeps by group_without_idle(). */
extern const struct table table_active_sleeps;
getter group_get_perf_count;
/* Of a file or a disk. */
getter stat_entry_get_io_bytes;

/* Tests whether a process's stalls or application records are in the rows' scope. */
struct process_filter {
	struct scope scope;
	struct intmap processes;
};

void process_filter_init(struct process_filter *filter, const struct rows *rows);
bool process_filter_has(const struct process_filter *filter, uint32_t process_id, bool selected);
void process_filter_clear(struct process_filter *filter);

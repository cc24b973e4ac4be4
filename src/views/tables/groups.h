/* SPDX-License-Identifier: MIT */
/*
 * Gathers the threads of a scope into groups. A group only points at its threads' records; figures
 * are summed, and histograms and ledgers merged, when a column asks for them.
 */
#pragma once

#include "base/intmap.h"
#include "views/builder.h"

/* A thread, or a folded record. */
struct member {
	struct thread_identity identity;
	const struct thread_stats *stats; /* NULL if it rested */
	const struct stat_entry *rest; /* with GATHER_SLEEPS, the sleep that it rested in */
	struct process *process;
	struct member *next;
	uint64_t sleep_ns; /* if it rested */
	uint64_t unknown_ns;
	uint32_t threads;
	uint32_t processes; /* folded into it */
	uint16_t cpu;
	uint8_t state;
	bool folded;
	bool in_scope;
};

struct process {
	const struct member *leader; /* or the best that stands for it */
	const struct group *counted_in;
};

struct group {
	const struct member *lead; /* whose identity it shows */
	struct member *members; /* those that have an account or a sleep */
	uint64_t sleep_ns; /* of the others */
	uint64_t unknown_ns;
	uint32_t threads;
	uint32_t processes;
	uint8_t state; /* of its liveliest thread */
	bool folded;
	struct group_cache *cache; /* these two are made on demand */
	struct field *perf;
};

enum grouping {
	BY_THREAD,
	BY_PROCESS,
	BY_COMMAND,
	BY_CGROUP,
	BY_NOTHING, /* one group of all */
	GATHER_SLEEPS = 1 << 4, /* or it with one of the above */
};

/* Adds a row for each group of the rows' scope. */
void groups_build(struct rows *rows, unsigned int grouping);
/* Calls `add` for each tally of a kind in each group, which comes as a row to copy from. */
void groups_for_each_stat_entry(struct rows *rows, unsigned int grouping, enum stat_kind kind,
				void (*add)(struct rows *rows, const struct row *group,
					    const struct stat_entry *entry));
/* BY_PROCESS, but a command or a cgroup is taken as a whole. */
enum grouping groups_by_owner(const struct rows *rows);
/* Adds a row for a tally, with the group's identity. */
void groups_add_stat_entry(struct rows *rows, const struct row *group,
			   const struct stat_entry *entry);

/* Whether it is a wait for a CPU, and not a sleep. */
static inline bool stat_entry_is_wait(const struct stat_entry *entry)
{
	return stat_kind(entry) == STAT_WAIT && stat_variant(entry) >= REASON_CPU &&
	       stat_variant(entry) <= REASON_IDLE_EXIT;
}

const char *process_name(const struct process *process);

/* The member of struct thread_counters at this offset. */
uint64_t group_figure(const struct group *group, size_t offset);
const struct hist *group_latency(struct rows *rows, const struct group *group);
const struct hist *group_irq_latency(struct rows *rows, const struct group *group);
/* It has at least the tallies of this kind. A later call for another kind may move them. */
const struct stat_table *group_stat_table(struct rows *rows, const struct group *group,
					  enum stat_kind kind);

/* The figure columns of threads, processes, commands and cgroups. */
extern const struct column group_figure_columns[];
getter group_get_perf_count;
/* Of a file or a disk. */
getter stat_entry_get_io_bytes;

/* Tells whether what belongs to a process is in the rows' scope. */
struct process_filter {
	struct scope scope;
	struct intmap processes;
};

void process_filter_init(struct process_filter *filter, const struct rows *rows);
bool process_filter_has(const struct process_filter *filter, uint32_t process_id, bool selected);
void process_filter_clear(struct process_filter *filter);

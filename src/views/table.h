/* SPDX-License-Identifier: MIT */
/*
 * A table turns a snapshot into rows, which a view sorts, filters and reads through columns. Tables
 * are constant data. The caller of rows_build() owns the rows, and with them a reference to the
 * snapshot. Main thread only.
 */
#pragma once

#include "views/column.h"
#include "views/scope.h"

struct baseline;
struct thread_group;
struct symbols;

struct row {
	uint64_t id; /* the same in every snapshot */
	struct scope subject; /* what it is about, and so where a drill-down leads */
	const char *name; /* the subject's: raw bytes, or NULL */
	int32_t tid; /* or NO_ID */
	int32_t pid;
	uint32_t process_id; /* 0 unless it is about one process or a thread of it */
	bool exited;
	bool folded; /* it sums exited threads that have no rows of their own */
	bool fully_traced; /* none of its threads ran while syscalls were shed */
	union {
		const void *data;
		const struct thread_group *group; /* threads, processes, commands, cgroups */
		const struct cpu_record *cpu;
		const struct disk_record *disk;
		const struct disk_request *request;
		const struct stall *stall;
		const struct finding *finding;
		const struct counter_record *counter;
		const struct event_record *event;
		const struct span_record *span;
		const struct span_instance *instance;
		/* irqs, syscalls, waits, behind, sleeps, files, disk_users, stacks */
		const struct stat_entry *entry;
	};
};

struct table {
	const char *name;
	const char *help; /* what it has one row for */
	const struct column *const *columns; /* arrays that end in a NULL key; then NULL */
	const char *sort; /* the key to sort by at first; NULL if its own order is best */
	const char *brief; /* the keys that a text report shows, with spaces between */
	uint32_t needs; /* the capabilities without which it has no rows */
	bool application; /* it has rows without kernel events */
	bool detail; /* left out of "all" */
	bool compares; /* it has rows only with a baseline */
	void (*build)(struct rows *rows);
	/* How many rows the snapshot had no room for, in any scope. NULL if it keeps them all. */
	uint64_t (*left_out)(const struct snapshot *snapshot);
	/* A nested table has these instead: its rows are the parts of one row of its parent. */
	const struct table *parent;
	void (*expand)(struct rows *rows, const struct row *parent);
	const char *summary; /* the keys that the parent's cell shows of each nested row */
	bool single; /* it has at most one row, so JSON gives an object or null */
};

extern const struct table table_threads, table_processes, table_commands, table_cgroups;
extern const struct table table_cpus, table_irqs, table_syscalls, table_findings;
extern const struct table table_waits, table_behind, table_behind_commands, table_sleeps;
extern const struct table table_stacks, table_functions;
extern const struct table table_stalls, table_culprits, table_culprit_commands, table_chain;
extern const struct table table_errors, table_exits, table_locks, table_longest, table_memory,
	table_peers;
extern const struct table table_files, table_disks, table_requests, table_disk_users;
extern const struct table table_counters, table_events, table_fields, table_spans, table_slowest,
	table_slow_spans;
extern const struct table table_new_findings, table_command_changes, table_function_changes,
	table_syscall_changes, table_peer_changes;

/* Those that --table takes, in the manual's order, then NULL. */
const struct table *const *table_list(void);
/* These return NULL if there is no such thing. */
const struct table *table_find(const char *name);
const struct column *table_column(const struct table *table, const char *key);
const struct column *table_column_at(const struct table *table, size_t index);

static inline uint64_t table_left_out(const struct table *table, const struct snapshot *snapshot)
{
	return table->left_out ? table->left_out(snapshot) : 0;
}

struct rows {
	const struct table *table;
	struct snapshot *snapshot;
	struct scope scope;
	uint32_t count;
	struct row *row;
	struct symbols *symbols; /* borrowed; NULL shows addresses instead of names */
	const struct baseline *baseline; /* borrowed; NULL without --compare */
	struct rows_store *store;
	bool active_only; /* see rows_build_active() */
};

/* Rows in the table's own order. They hold a reference to the snapshot. */
struct rows *rows_build(const struct table *table, struct snapshot *snapshot, struct scope scope);
/* The same, but threads that had no event may be left out. */
struct rows *rows_build_active(const struct table *table, struct snapshot *snapshot,
			       struct scope scope);
/* Like rows_build(), for any table. The baseline may be NULL. */
struct rows *rows_build_compared(const struct table *table, struct snapshot *snapshot,
				 struct scope scope, const struct baseline *baseline);
void rows_free(struct rows *rows);

/* The capabilities that the snapshot has, or had for a part of its time. */
uint32_t capabilities_at_any_time(const struct snapshot *snapshot);
/* The capabilities that held whenever the row's threads ran. */
uint32_t row_capabilities(const struct rows *rows, const struct row *row);

/*
 * Like table_column(), but a table with a "perf" column also has "perf.NAME" for each of the
 * snapshot's perf_names. Those columns last as long as the rows.
 */
#define PERF_KEY_PREFIX "perf."
const struct column *rows_column(struct rows *rows, const char *key);

struct value rows_value(struct rows *rows, const struct row *row, const struct column *column);
/* The same by key; unknown if there is no such column. */
struct value rows_get(struct rows *rows, const struct row *row, const char *key);

/* Unknown values come last either way, and ties go by the table's own sort key. */
void rows_sort(struct rows *rows, const struct column *column, bool reverse);
/* Keeps the rows that have `text` in a name or an id, in any letter case. */
void rows_filter(struct rows *rows, const char *text);
/* If `text` is a number, puts the rows whose tid or pid it is first. It may be NULL. */
void rows_raise_id(struct rows *rows, const char *text);
/* The index of the row, or -1. */
int rows_find(const struct rows *rows, uint64_t id);

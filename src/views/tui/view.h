/* SPDX-License-Identifier: MIT */
/*
 * A view is one or more lists, or a page that it draws itself. A list is a table and some of its
 * columns. Both are constant data. Each view has a file, with the drill-downs that start from it,
 * and an entry in all_views. Main thread only.
 */
#pragma once

#include "views/tui/page.h"

/* The key of the sparkline, which is no column of a table. */
#define KEY_RECENT "recent"
/* Stands for one column for each perf counter. */
#define KEY_PERF "perf"

/* Opens the page that a row leads to. */
typedef void row_opener(struct screen *screen, struct rows *rows, const struct row *row);

struct list_spec {
	const char *name; /* its group in the settings file, so it never changes */
	const char *title;
	/* NULL: processes, threads, commands or cgroups, whose ids and names lead the columns. */
	const struct table *table;
	/* Keys with spaces between. One that ends in ? is shown only if there is room to spare. */
	const char *columns;
	const char *sort; /* NULL for the table's own order */
	const char *trend; /* the key that KEY_RECENT draws... */
	double trend_floor; /* ...and the least value that reaches its full height */
	uint32_t needs; /* capabilities, beyond those of the table */
	const char *empty; /* what to say when it has no rows */
	const char
		*in_totals; /* if set, what the totals would list instead: "all since the start" */
	const char *active; /* if set, keys of which one must be above 0 for a row to be listed */
	bool cmdlines; /* of processes: it shows their command lines at first, and not their names
			*/
	bool opens_whole_list; /* in a drill-down, Enter on any row opens the whole list */
	row_opener *open; /* NULL goes to the row's subject */
};

#define VIEW_LIST_LIMIT 3

/* For the footer, the most useful first. */
#define TIME_HINTS "c totals|p pause|Left/Right history"
#define LIST_HINTS "Enter open|/ filter|<> sort|" TIME_HINTS "|Space mark|f columns|w record"

struct view {
	char key; /* opens it: any printable character that keys.c does not bind */
	int lttngtop_key; /* the number of the function key that opened it in lttngtop, or 0 */
	const char *title; /* on its tab */
	const char *long_title; /* in the help, if that is not the title */
	const char *about; /* a paragraph for the help, if its columns do not explain it */
	const char *hints;
	uint8_t drop; /* in a narrow tab bar, the highest loses its title first */
	/* Its tab appears once this has been true of a snapshot. NULL if it always has a tab. */
	bool (*has_content)(const struct snapshot *snapshot);
	/* May be NULL. A line to show above its lists, for g_free(); or NULL. */
	char *(*banner)(struct screen *screen);

	const struct list_spec *lists[VIEW_LIST_LIMIT];
	/* In place of `lists`: makes its page, with `ops` and `screen` set and the rest zeroes. */
	struct tui_page *(*new_page)(struct screen *screen);
	/* The further lists that its drill-downs show, ending in NULL. May be NULL. */
	const struct list_spec *const *inner_lists;
};

extern const struct view view_cpu, view_latency, view_io, view_syscalls, view_irqs, view_apps,
	view_stalls, view_cpus, view_perf;
extern const struct view view_findings, view_locks, view_network, view_flame, view_exits,
	view_memory, view_changes;
/* In the order of their tabs. */
extern const struct view *const all_views[];
extern const int view_count;

int view_index(const struct view *view);

/* The lists that drill-downs share. */
extern const struct list_spec list_threads, list_late_threads, list_members, list_behind,
	list_sleeps, list_stacks, list_calls, list_own_files, list_files, list_stalls, list_waits;
extern const struct list_spec list_culprits, list_chain, list_disk_users, list_requests,
	list_fields, list_slowest, list_slow_spans, list_behind_threads, list_culprit_commands;

extern const struct list_spec list_errors, list_own_errors, list_own_locks, list_exits, list_peers,
	list_functions;

/* Every list by its index, then NULL. */
const struct list_spec *list_spec_at(size_t index);
const struct table *list_table(const struct list_spec *spec, enum row_level grouping);
/* The keys that lead the columns of a list that has no table of its own. */
const char *grouping_keys(enum row_level grouping);
/* Why the list has no rows in this snapshot, and what to do. The caller frees it. */
char *list_why_empty(const struct screen *screen, const struct list_spec *spec);
void list_open_row(struct screen *screen, const struct list_spec *spec, struct rows *rows,
		   const struct row *row);

struct tui_page *view_page_new(struct screen *screen, const struct view *view);
/* Opens one list of a scope's rows. */
void open_list(struct screen *screen, const struct list_spec *spec, struct scope scope,
	       const char *title);

/* A thread, process, command, cgroup, CPU, disk or interrupt. */
void open_subject(struct screen *screen, struct scope subject, const char *name);
void open_task(struct screen *screen, struct scope subject, const char *name);
void open_cpu(struct screen *screen, struct scope subject);
void open_disk(struct screen *screen, struct scope subject, const char *name);
void open_irq(struct screen *screen, struct scope subject, const char *name);

/* These ask what to do to the marked processes, or else to `subject`. */
void open_signal(struct screen *screen, struct scope subject);
void open_renice(struct screen *screen, struct scope subject, int step);

void open_help(struct screen *screen);
/* The findings of the interval that is shown, and the notices. */
void open_findings(struct screen *screen);
/* One finding, with its chain. The page takes its own references. */
void open_finding(struct screen *screen, const struct finding *finding);
void open_columns(struct screen *screen);
void open_tracepoints(struct screen *screen);

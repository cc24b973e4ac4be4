/* SPDX-License-Identifier: MIT */
/* Where the time of one thread, process, command or cgroup went. */
#include "base/clock.h"
#include "views/tui/parts.h"

const struct budget_part thread_budget[] = {
	{ "run", "run_ns", STYLE_USER, false },
	{ "wait", "wait_ns", STYLE_WAIT, false },
	{ "blocked", "blocked_ns", STYLE_BLOCKED, true },
	{ "sleep", "sleep_ns", STYLE_SLEEP, false },
	{ "unknown", "unknown_ns", STYLE_UNKNOWN, true },
	{ 0 },
};

const struct list_spec list_threads = {
	.name = "threads",
	.title = "Threads",
	.table = &table_threads,
	.columns = "tid comm cpu_percent wait_percent latency_max_ns behind state? wakeups? "
		   "latency_p99_ns? blocked_percent? recent?",
	.sort = "cpu_percent",
	.trend = "cpu_percent",
	.trend_floor = 100,
};

/* For whoever comes from the Latency view. */
const struct list_spec list_late_threads = {
	.name = "late-threads",
	.title = "Threads",
	.table = &table_threads,
	.columns = "tid comm cpu_percent wait_percent wakeups? latency_p50_ns? latency_p99_ns "
		   "latency_max_ns behind state? recent?",
	.sort = "latency_max_ns",
	.trend = "latency_max_ns",
	.trend_floor = NS_PER_MS,
};

const struct list_spec list_members = {
	.name = "members",
	.title = "Processes",
	.table = &table_processes,
	.columns = "pid comm cpu_percent wait_percent latency_max_ns behind threads? wakeups? "
		   "latency_p99_ns? blocked_percent? recent?",
	.sort = "cpu_percent",
	.trend = "cpu_percent",
	.trend_floor = 100,
};

const struct list_spec list_behind = {
	.name = "behind",
	.title = "Waited behind",
	.table = &table_behind,
	.columns = "by total_ns share_percent count? by_tid? priority? policy? max_ns?",
	.sort = "total_ns",
	.empty = "Nobody.",
};

const struct list_spec list_sleeps = {
	.name = "sleeps",
	.title = "Slept in",
	.table = &table_sleeps,
	.columns = "reason by total_ns count? by_tid? max_ns? share_percent?",
	.sort = "total_ns",
	.needs = CAPABILITY_SCHED,
	.empty = "It did not sleep.",
};

const struct list_spec list_calls = {
	.name = "calls",
	.title = "Syscalls",
	.table = &table_syscalls,
	.columns = "name calls errors total_ns p99_ns? max_ns? comm?",
	.sort = "calls",
	.itemizes = true,
};

const struct list_spec list_own_files = {
	.name = "own-files",
	.title = "Files",
	.table = &table_files,
	.columns = "path kind? io_bytes read_bytes write_bytes reads? writes? total_ns max_ns",
	.sort = "io_bytes",
	.itemizes = true,
};

const struct list_spec list_stacks = {
	.name = "stacks",
	.title = "Kernel stacks",
	.table = &table_stacks,
	.columns = "count total_ns max_ns where stack",
	.needs = CAPABILITY_STACKS,
	.sort = "total_ns",
	.empty = "None yet. They are taken where it sleeps, for as long as this screen is open.",
};

static const struct {
	const struct table *table;
	const struct list_spec *members;
	struct fact facts[10];
} kinds[] = {
	[SCOPE_THREAD] = { &table_threads,
			   NULL,
			   { { "thread", "tid" },
			     { "process", "pid" },
			     { "", "state" },
			     { "", "policy" },
			     { "priority", "priority" },
			     { "affinity", "affinity" },
			     { "cgroup", "cgroup" } } },
	[SCOPE_PROCESS] = { &table_processes,
			    &list_threads,
			    { { "process", "pid" },
			      { "parent", "ppid" },
			      { "threads", "threads" },
			      { "", "state" },
			      { "cgroup", "unit" } } },
	[SCOPE_COMMAND] = { &table_commands,
			    &list_members,
			    { { "processes", "processes" }, { "threads", "threads" } } },
	[SCOPE_CGROUP] = { &table_cgroups,
			   &list_members,
			   { { "", "name" },
			     { "processes", "processes" },
			     { "threads", "threads" } } },
};

/* What lies inside the parts of the budget. Those at 0 would only take room. */
static void draw_details(struct sheet *sheet, struct item task)
{
	static const struct fact details[] = {
		{ "user", "user_ns" },
		{ "system", "system_ns" },
		{ "interrupted", "interrupted_ns" },
		{ "throttled", "throttled_ns" },
		{ "in direct reclaim", "reclaim_ns" },
		{ "preemptions", "preemptions" },
		{ "migrations", "migrations" },
		{ "worst interrupt to running", "irq_latency_max_ns" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(details); i++) {
		if (item_number(task, details[i].key) > 0)
			part_facts(sheet, task, (const struct fact[]){ details[i], { 0 } });
	}
}

static void draw_latency(struct sheet *sheet, struct item task)
{
	struct thread_stats sum = { 0 };

	scope_stats(sheet->snapshot, sheet->subject, 0, &sum);
	part_histogram(sheet, "Scheduling latency", &sum.latency);
	part_history(sheet, task, (struct fact){ "worst", "latency_max_ns" });
	thread_stats_clear(&sum);
}

static void draw_stacks(struct sheet *sheet)
{
	struct rows *rows = sheet_rows(sheet, &table_stacks, sheet->subject);
	uint32_t shown = MIN(rows->count, part_row_limit(sheet));
	enum charset charset = sheet->pen.theme->charset;

	if (!rows->count) {
		part_list(sheet, BREADTH_WIDE, &list_stacks, sheet->subject);
		return;
	}
	rows_sort(rows, rows_column(rows, "total_ns"), false);
	sheet_titled(sheet, BREADTH_WIDE, list_stacks.title);
	for (uint32_t i = 0; i < shown; i++) {
		struct item item = { rows, &rows->row[i] };
		g_autofree char *total = item_text(item, "total_ns", charset);
		g_autofree char *count = item_text(item, "count", charset);
		g_autofree char *stack = item_text(item, "stack", charset);
		struct pen *pen = sheet_line(sheet);

		pen_printf(pen, STYLE_STRONG, "%s ", total ? total : "-");
		pen_printf(pen, STYLE_FAINT, "x%s", count ? count : "-");
		pen_split(pen, sheet->box.x + 15 - pen->x);
		sheet_hang(sheet, STYLE_PLAIN, stack);
	}
	part_more(sheet, &list_stacks, rows, shown);
}

static void draw_task(struct sheet *sheet)
{
	static const struct fact histories[] = {
		{ "CPU%", "cpu_percent" },
		{ "wait%", "wait_percent" },
		{ "block%", "blocked_percent" },
		{ "p99", "latency_p99_ns" },
		{ "calls", "syscall_rate" },
		{ "B/s", "io_rate" },
		{ 0 },
	};
	struct scope subject = sheet->subject;
	const struct list_spec *members = kinds[subject.kind].members;
	struct item task = item_of_subject(sheet, kinds[subject.kind].table, subject);

	sheet->page.watched_tid =
		task.row && !members && !task.row->exited ? MAX(task.row->tid, 0) : 0;
	if (!part_heading(sheet, task, task.row ? task.row->name : NULL))
		return;
	part_facts(sheet, task, kinds[subject.kind].facts);
	part_budget(sheet, task, thread_budget);
	if (!members || sheet_is_roomy(sheet)) {
		sheet_line(sheet);
		draw_details(sheet, task);
	}
	if (members == &list_threads && all_views[sheet->page.screen->view] == &view_latency)
		members = &list_late_threads;
	if (members)
		part_list(sheet, BREADTH_WIDE, members, subject);
	draw_latency(sheet, task);
	part_list(sheet, BREADTH_NARROW, &list_behind, subject);
	if (!members)
		part_stalls(sheet, subject);
	part_list(sheet, BREADTH_NARROW, &list_calls, subject);
	part_list(sheet, BREADTH_NARROW, &list_sleeps, subject);
	if (members)
		part_stalls(sheet, subject);
	part_list(sheet, BREADTH_WIDE, &list_own_files, subject);
	if (!members)
		draw_stacks(sheet);
	part_histories(sheet, BREADTH_WIDE, task, histories);
}

void open_task(struct screen *screen, struct scope subject, const char *name)
{
	static const struct sheet_ops ops = { .draw = draw_task };

	sheet_open(screen, &ops, subject, name);
}

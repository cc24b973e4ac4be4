/* SPDX-License-Identifier: MIT */
/* Where the time of one thread, process, command or cgroup went. */
#include "base/clock.h"
#include "views/profile/flame_view.h"
#include "views/profile/stack_widgets.h"
#include "views/tables/groups.h"
#include "views/tui/widgets.h"

const struct time_part thread_time_parts[] = {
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
	.columns = "tid comm cpu_percent wait_percent latency_max_ns held_for_ns delayed_by "
		   "state? behind? wakeups? latency_p99_ns? blocked_percent? recent?",
	.sort = "cpu_percent",
	.trend = "cpu_percent",
	.trend_floor = 100,
};

/* Replaces list_threads in a drill-down from the Latency view. */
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
	.columns = "pid comm cpu_percent wait_percent rss_bytes? latency_max_ns? threads? wakeups? "
		   "latency_p99_ns? blocked_percent? recent? held_for_ns delayed_by",
	.cmdlines = true,
	.sort = "cpu_percent",
	.trend = "cpu_percent",
	.trend_floor = 100,
};

const struct list_spec list_behind_threads = {
	.name = "behind-threads",
	.title = "Threads waited behind",
	.table = &table_behind,
	.columns = "by_tid by by_command total_ns share_percent count priority? policy? max_ns?",
	.sort = "total_ns",
};

/* A row that sums a command opens as the list of its threads. */
static void open_culprit(struct screen *screen, struct rows *rows, const struct row *row)
{
	if (row->subject.kind != SCOPE_COMMAND) {
		open_subject(screen, row->subject, row->name);
		return;
	}

	g_autofree char *command = g_strdup(row->name);

	open_list(screen, &list_behind_threads, rows->scope, list_behind_threads.title);
	g_string_assign(screen_page(screen)->filter, command);
}

const struct list_spec list_behind = {
	.name = "behind",
	.title = "Waited behind",
	.table = &table_behind_commands,
	.columns = "by total_ns share_percent count? by_tid? by_kind? priority? policy? max_ns?",
	.open = open_culprit,
	.sort = "total_ns",
	.empty = "Nobody.",
};

const struct list_spec list_sleeps = {
	.name = "sleeps",
	.title = "Slept in",
	.table = &table_active_sleeps,
	.columns = "reason by_tid by total_ns count? max_ns? share_percent?",
	.sort = "total_ns",
	.needs = CAPABILITY_SCHED,
	.empty = "It did not sleep.",
};

const struct list_spec list_calls = {
	.name = "calls",
	.title = "Syscalls",
	.table = &table_syscalls,
	.columns = "name calls failures total_ns p99_ns? max_ns? comm?",
	.sort = "calls",
	.opens_whole_list = true,
};

const struct list_spec list_own_files = {
	.name = "own-files",
	.title = "Files",
	.table = &table_files,
	.columns = "path kind? io_bytes read_bytes write_bytes reads? writes? total_ns max_ns",
	.sort = "io_bytes",
	.opens_whole_list = true,
};

static const struct {
	const struct table *table;
	const struct list_spec *members;
	struct labeled_key values[10];
} kinds[] = {
	[SCOPE_THREAD] = { &table_threads,
			   NULL,
			   { { "thread", "tid" },
			     { "process", "pid" },
			     { "user", "user" },
			     { "", "state" },
			     { "", "policy" },
			     { "priority", "priority" },
			     { "affinity", "affinity" },
			     { "cgroup", "cgroup" } } },
	[SCOPE_PROCESS] = { &table_processes,
			    &list_threads,
			    { { "process", "pid" },
			      { "parent", "ppid" },
			      { "user", "user" },
			      { "threads", "threads" },
			      { "", "state" },
			      { "RSS", "rss_bytes" },
			      { "started", "start_ns" },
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

/* Finer figures under the time breakdown. Those at 0 are left out. */
static void draw_details(struct detail_page *detail, struct row_ref task)
{
	static const struct labeled_key details[] = {
		{ "user time", "user_ns" },
		{ "system time", "system_ns" },
		{ "held up", "held_up_ns" },
		{ "interrupted", "interrupted_ns" },
		{ "throttled", "throttled_ns" },
		{ "in direct reclaim", "reclaim_ns" },
		{ "in major faults", "major_fault_ns" },
		{ "in swap-in", "swap_in_ns" },
		{ "in compaction", "compaction_ns" },
		{ "over memory.high", "memory_high_ns" },
		{ "throttled for dirty pages", "dirty_throttle_ns" },
		{ "preemptions", "preemptions" },
		{ "migrations", "migrations" },
		{ "major faults", "major_faults" },
		{ "worst interrupt to running", "irq_latency_max_ns" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(details); i++) {
		if (row_ref_number(task, details[i].key) > 0)
			widget_values(detail, task,
				      (const struct labeled_key[]){ details[i], { 0 } });
	}
}

/* With its idle helper threads, a server whose one worker is saturated would seem asleep. */
static void draw_time(struct detail_page *detail, struct row_ref task)
{
	struct row active = *task.row;

	active.group = group_without_idle(task.rows, task.row->group);
	detail_section(detail, SECTION_FULL);
	widget_time_breakdown(detail, (struct row_ref){ task.rows, &active }, thread_time_parts);

	uint32_t idle = task.row->group->threads - active.group->threads;

	if (idle) {
		g_autofree char *note =
			g_strdup_printf("without %u idle thread%s", idle, idle == 1 ? "" : "s");

		widget_note(detail, note);
	}
}

/* The command line in full, where the top of the page has cut it. */
static void draw_whole_command_line(struct detail_page *detail, struct row_ref task)
{
	const struct process_details *details = row_details(task.row);

	if (!details || line_measure(&detail->writer, details->cmdline) < detail->area.width - 1)
		return;
	detail_titled_section(detail, SECTION_FULL, "Command line");
	detail_paragraph(detail, STYLE_PLAIN, details->cmdline);
}

static void draw_latency(struct detail_page *detail, struct row_ref task)
{
	widget_histogram(detail, "Scheduling latency", group_latency(task.rows, task.row->group));
	widget_history(detail, task, (struct labeled_key){ "worst", "latency_max_ns" });
}

static void draw_task(struct detail_page *detail)
{
	static const struct labeled_key histories[] = {
		{ "CPU%", "cpu_percent" },
		{ "wait%", "wait_percent" },
		{ "block%", "blocked_percent" },
		{ "p99", "latency_p99_ns" },
		{ "calls", "syscall_rate" },
		{ "B/s", "moved_rate" },
		{ 0 },
	};
	struct scope subject = detail->subject;
	const struct list_spec *members = kinds[subject.kind].members;
	struct row_ref task = row_ref_of_subject(detail, kinds[subject.kind].table, subject);

	detail->page.watched_tid =
		task.row && !members && !task.row->exited ? MAX(task.row->tid, 0) : 0;
	if (!widget_heading(detail, task, task.row ? task.row->name : NULL) || !task.row)
		return;

	const struct process_details *details = row_details(task.row);

	widget_values(detail, task, kinds[subject.kind].values);
	if (details && details->cmdline && g_strcmp0(details->cmdline, task.row->name))
		line_text(detail_line(detail), STYLE_PLAIN, details->cmdline);
	widget_trouble(detail, subject);

	bool has_chain = detail->focus_items->len;

	draw_time(detail, task);
	if (!members || detail_is_tall(detail)) {
		detail_line(detail);
		draw_details(detail, task);
	}
	if (members == &list_threads && all_views[detail->page.screen->view] == &view_latency)
		members = &list_late_threads;
	widget_list(detail, SECTION_NARROW, &list_sleeps, subject);
	if (!has_chain)
		detail->first_focus = (int)detail->focus_items->len;
	widget_list(detail, SECTION_NARROW, &list_behind, subject);
	if (!has_chain && members)
		detail->first_focus = (int)detail->focus_items->len;
	if (members)
		widget_list(detail, SECTION_WIDE, members, subject);
	widget_functions(detail, task);
	widget_sleep_stacks(detail, task);
	widget_stalls(detail, subject);
	widget_list(detail, SECTION_NARROW, &list_calls, subject);
	draw_latency(detail, task);
	widget_list_if_any(detail, SECTION_WIDE, &list_own_locks, subject);
	widget_list_if_any(detail, SECTION_WIDE, &list_own_errors, subject);
	widget_list_if_any(detail, SECTION_WIDE, &list_peers, subject);
	widget_list_if_any(detail, SECTION_WIDE, &list_own_files, subject);
	widget_histories(detail, SECTION_WIDE, task, histories);
	draw_whole_command_line(detail, task);
}

void open_task(struct screen *screen, struct scope subject, const char *name)
{
	static const struct detail_ops ops = {
		.draw = draw_task,
		.take_key = take_flame_key,
		.hints = "Esc back|Enter open|F flame graph|v next part|F9 signal|" TIME_HINTS
	};

	detail_open(screen, &ops, subject, name);
}

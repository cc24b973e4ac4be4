/* SPDX-License-Identifier: MIT */
/* The `exits` table, and `longest`, which has the same rows for the processes of COMMAND. */
#include <sys/wait.h>

#include "base/syscall_signatures.h"
#include "state/public/exit_report.h"
#include "views/tables/groups.h"

#define EXIT(getter, member) READ(getter, struct exit_record, member)

static const struct exit_record *record_of(const struct row *row)
{
	return row->data;
}

static bool was_signalled(const struct exit_record *record)
{
	return record->has_status && WIFSIGNALED(record->status);
}

static GETTER(get_ppid)
{
	return value_id(record_of(row)->ppid);
}

static GETTER(get_status)
{
	const struct exit_record *record = record_of(row);

	return record->has_status && WIFEXITED(record->status)
		       ? value_unsigned(WEXITSTATUS(record->status))
		       : value_unknown();
}

static GETTER(get_signal)
{
	const struct exit_record *record = record_of(row);

	return was_signalled(record)
		       ? value_text(rows_keep(rows, signal_name(WTERMSIG(record->status)).text))
		       : value_unknown();
}

static GETTER(get_core_dumped)
{
	const struct exit_record *record = record_of(row);

	return record->has_status
		       ? value_unsigned(was_signalled(record) && WCOREDUMP(record->status))
		       : value_unknown();
}

static GETTER(get_ending)
{
	const struct exit_record *record = record_of(row);

	if (!record->has_status)
		return value_unknown();
	if (was_signalled(record))
		return get_signal(rows, row, 0);
	return value_text(
		record->status
			? rows_keep_and_free(
				  rows, g_strdup_printf("status %d", WEXITSTATUS(record->status)))
			: "ok");
}

static GETTER(get_duration)
{
	return record_of(row)->start_ns ? value_unsigned(exit_record_duration_ns(record_of(row)))
					: value_unknown();
}

static GETTER(get_run_time)
{
	struct value value = value_unsigned(record_of(row)->run_ns);

	value.certainty = record_of(row)->start_seen ? CERTAIN : AT_LEAST;
	return value;
}

static GETTER(get_alone)
{
	return record_of(row)->has_alone ? value_unsigned(record_of(row)->alone_ns)
					 : value_unknown();
}

static GETTER(get_last_error)
{
	const struct failed_call *call = &record_of(row)->last_failure;

	if (!call->syscall)
		return value_unknown();
	return value_text(
		rows_keep_and_free(rows, g_strjoin(" ", call->syscall, errno_name(call->error).text,
						   call->path, NULL)));
}

static const struct column columns[] = {
	PID_COLUMN,
	COLUMN("ppid", "PPID", UNIT_ID, "Its parent's id", .get = get_ppid, .flags = COLUMN_NAMES,
	       .drop = 4),
	COMM_COLUMN("The process's name"),
	COLUMN("cmdline", "COMMAND LINE", UNIT_TEXT, "Its command line", EXIT(get_text, cmdline),
	       .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("ending", "ENDED BY", UNIT_TEXT,
	       "Its status or its signal in a word: ok, status 2, SIGSEGV", .get = get_ending,
	       .flags = COLUMN_NAMES, .width = 10),
	COLUMN("status", "STATUS", UNIT_ID, "Its exit status, unless a signal ended it",
	       .get = get_status),
	COLUMN("signal", "SIGNAL", UNIT_TEXT, "The signal that ended it", .get = get_signal,
	       .width = 8),
	COLUMN("core_dumped", "CORE", UNIT_FLAG, "Whether it left a core dump",
	       .get = get_core_dumped, .drop = 8),
	COLUMN("killed_by_pid", "KILLER", UNIT_ID,
	       "The process that sent that signal; none if the kernel did",
	       EXIT(get_actor_tid, killer), .drop = 3),
	COLUMN("killed_by", "KILLED BY", UNIT_TEXT, "That process's name",
	       EXIT(get_actor_name, killer), .drop = 5),
	COLUMN("start_ns", "START", UNIT_MOMENT, "When it was forked", EXIT(get_nonzero, start_ns),
	       .drop = 6),
	COLUMN("end_ns", "END", UNIT_MOMENT, "When it ended", EXIT(get_nonzero, end_ns), .drop = 4),
	COLUMN("duration_ns", "LIVED", UNIT_NS, "Its lifetime", .get = get_duration),
	COLUMN("run_ns", "CPU", UNIT_NS,
	       "Its time on a CPU while it was traced, without its children's", .get = get_run_time,
	       .needs = CAPABILITY_SCHED, .flags = COLUMN_SUM, .drop = 2),
	COLUMN("alone_ns", "ALONE", UNIT_NS,
	       "With COMMAND: for how long it was the only process, but for its ancestors",
	       .get = get_alone, .drop = 2),
	COLUMN("alone_start_ns", "ALONE FROM", UNIT_MOMENT, "When the longest such time began",
	       EXIT(get_nonzero, alone_since_ns), .drop = 3),
	COLUMN("last_error", "LAST FAILED CALL", UNIT_TEXT,
	       "Its last syscall that was seen to fail, with the errno and the path",
	       .get = get_last_error, .flags = COLUMN_NAMES | COLUMN_GROWS, .drop = 1),
	{ 0 },
};

/* A process's own scope has its children's exits too. */
static bool is_in_scope(const struct rows *rows, const struct process_filter *filter,
			const struct exit_record *record)
{
	return process_filter_has(filter, record->process.id, record->selected) ||
	       (rows->scope.kind == SCOPE_PROCESS && rows->scope.id == record->parent.id);
}

static void build(struct rows *rows)
{
	const struct exit_report *exits = rows->snapshot->exits;
	struct process_filter filter;

	if (!exits)
		return;
	process_filter_init(&filter, rows);
	for (guint i = 0; i < exits->records->len; i++) {
		const struct exit_record *record = exits->records->pdata[i];

		if (!is_in_scope(rows, &filter, record))
			continue;

		struct row *row = rows_add(rows, record->process.id, record);

		row_set_process(row, record->process.id, record->process.tid, record->process.name);
	}
	process_filter_clear(&filter);
}

static uint64_t exits_left_out(const struct snapshot *snapshot)
{
	return snapshot->left_out[LEFT_OUT_EXITS];
}

const struct table table_exits = {
	.name = "exits",
	.help = "process that has ended, the failed and the newest first",
	.columns = COLUMN_SETS(columns),
	.brief = "pid ppid ending killed_by_pid duration_ns run_ns cmdline last_error",
	.needs = CAPABILITY_SCHED,
	.build = build,
	.left_out = exits_left_out,
};

static void build_longest(struct rows *rows)
{
	uint32_t kept = 0;

	build(rows);
	for (uint32_t i = 0; i < rows->count; i++)
		if (record_of(&rows->row[i])->has_alone)
			rows->row[kept++] = rows->row[i];
	rows->count = kept;
}

const struct table table_longest = {
	.name = "longest",
	.help = "process of COMMAND that has ended, the longest first",
	.columns = COLUMN_SETS(columns),
	.sort = "duration_ns",
	.brief = "pid start_ns duration_ns run_ns alone_ns alone_start_ns ending cmdline",
	.needs = CAPABILITY_SCHED,
	.build = build_longest,
};

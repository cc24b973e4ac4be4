/* SPDX-License-Identifier: MIT */
/* The `errors` table. */
#include "base/syscall_signatures.h"
#include "views/tables/groups.h"

static GETTER(get_errno)
{
	return value_text(rows_keep(rows, errno_name(row->entry->error.number).text));
}

static GETTER(get_meaning)
{
	return value_text(g_strerror(row->entry->error.number));
}

static GETTER(get_count)
{
	struct value count = value_unsigned(row->entry->error.count);

	if (!(row_capabilities(rows, row) & CAPABILITY_SYSCALLS))
		count.certainty = PARTIAL;
	return count;
}

/* `arg` says which of the two columns this is. */
static GETTER(get_count_if_ordinary)
{
	return (row->entry->error.class == ERROR_ORDINARY) == arg ? get_count(rows, row, 0)
								  : value_unsigned(0);
}

static const struct column columns[] = {
	PID_COLUMN,
	COMM_COLUMN("The process's name"),
	COLUMN("name", "SYSCALL", UNIT_TEXT, "The syscall's name",
	       READ(get_text, struct stat_entry, error.syscall), .flags = COLUMN_NAMES,
	       .width = 10),
	COLUMN("errno", "ERRNO", UNIT_TEXT, "The error's name", .get = get_errno,
	       .flags = COLUMN_NAMES, .width = 13),
	COLUMN("count", "COUNT", UNIT_COUNT, "Times that the syscall gave this error",
	       .get = get_count, .flags = COLUMN_SUM),
	COLUMN("failures", "FAILED", UNIT_COUNT,
	       "The count, unless the error is ordinary control flow", .get = get_count_if_ordinary,
	       .arg = false, .flags = COLUMN_SUM),
	COLUMN("ordinary", "NORMAL", UNIT_COUNT,
	       "The count, if the error is ordinary control flow: EAGAIN, EINPROGRESS, EINTR or a wait's timeout",
	       .get = get_count_if_ordinary, .arg = true, .flags = COLUMN_SUM, .drop = 1),
	COLUMN("path", "PATH", UNIT_PATH, "The file or address of the newest such call",
	       READ(get_text, struct stat_entry, label), .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("meaning", "MEANING", UNIT_TEXT, "The error in words", .get = get_meaning,
	       .width = 25, .drop = 5),
	FOLDED_COLUMN,
	{ 0 },
};

static void build(struct rows *rows)
{
	groups_for_each_stat_entry(rows, groups_by_owner(rows), STAT_ERROR, groups_add_stat_entry);
}

const struct table table_errors = {
	.name = "errors",
	.help = "process, syscall and errno",
	.columns = COLUMN_SETS(columns),
	.sort = "failures",
	.brief = "pid comm name errno failures ordinary path",
	.needs = CAPABILITY_SYSCALLS,
	.build = build,
};

/* SPDX-License-Identifier: MIT */
/* The Exits view: the processes that ended, and the syscalls that failed. */
#include "state/public/exit_report.h"
#include "views/tui/view.h"

const struct list_spec list_errors = {
	.name = "errors",
	.title = "Failed syscalls",
	.table = &table_errors,
	.columns = "pid comm name errno failures ordinary path meaning?",
	.sort = "failures",
	.empty = "No syscall failed.",
};

const struct list_spec list_own_errors = {
	.name = "own-errors",
	.title = "Failed syscalls",
	.table = &table_errors,
	.columns = "name errno failures path meaning?",
	.sort = "failures",
	.active = "failures",
	.opens_whole_list = true,
};

const struct list_spec list_exits = {
	.name = "exits",
	.title = "Exits",
	.table = &table_exits,
	.columns =
		"pid ppid? ending killed_by_pid killed_by? end_ns? duration_ns run_ns cmdline last_error?",
	.empty = "No process ended.",
	.in_totals = "all exits since the start",
};

static bool has_failure(const struct snapshot *snapshot)
{
	for (uint32_t i = 0; i < snapshot->record_count; i++)
		stat_table_for_each(entry, &snapshot->records[i]->stats.stat_table)
			if (stat_kind(entry) == STAT_SYSCALL
				    ? entry->syscall.failures
				    : stat_kind(entry) == STAT_ERROR && entry->error.sampled)
				return true;
	return snapshot->exits;
}

const struct view view_exits = {
	.key = 'X',
	.title = "Exits",
	.long_title = "Exits and failed syscalls",
	.hints = "v next list|" LIST_HINTS,
	.drop = 8,
	.has_content = has_failure,
	.lists = { &list_exits, &list_errors },
	.inner_lists = (const struct list_spec *const[]){ &list_own_errors, NULL },
};

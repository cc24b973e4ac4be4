/* SPDX-License-Identifier: MIT */
/* The Syscalls view. */
#include "views/tui/view.h"

static const struct list_spec list_syscalls = {
	.name = "syscalls",
	.title = "Syscalls",
	.table = &table_syscalls,
	.columns =
		"pid comm name calls failures total_ns p99_ns max_ns errors? rate? mean_ns? p50_ns? "
		"recent?",
	.sort = "calls",
	.trend = "rate",
	.trend_floor = 10,
	.empty = "No syscall was made.",
};

static bool has_syscalls(const struct snapshot *snapshot)
{
	return (snapshot->capabilities | snapshot->shed) & CAPABILITY_SYSCALLS;
}

const struct view view_syscalls = {
	.key = '4',
	.title = "Syscalls",
	.hints = LIST_HINTS,
	.drop = 5,
	.has_content = has_syscalls,
	.lists = { &list_syscalls },
};

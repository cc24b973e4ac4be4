/* SPDX-License-Identifier: MIT */
#include "views/tables/groups.h"

#define CALL(getter, member) READ(getter, struct stat_entry, member), .needs = CAPABILITY_SYSCALLS
#define CALL_SUM(getter, member) CALL(getter, member), .flags = COLUMN_SUM

static const struct column columns[] = {
	PID_COLUMN,
	COMM_COLUMN("The process's name"),
	COLUMN("name", "SYSCALL", UNIT_TEXT, "The syscall's name",
	       READ(get_text, struct stat_entry, label), .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("calls", "CALLS", UNIT_COUNT, "Times entered", CALL_SUM(get_u64, syscall.calls)),
	COLUMN("rate", "CALL/s", UNIT_RATE, "Times entered, a second",
	       CALL_SUM(get_rate, syscall.calls), .drop = 4),
	COLUMN("errors", "ERRORS", UNIT_COUNT, "Times that it returned an error",
	       CALL_SUM(get_u64, syscall.errors), .drop = 1),
	COLUMN("total_ns", "TOTAL", UNIT_NS, "Time in the calls that ended, asleep or not",
	       CALL_SUM(get_u64, time.total_ns), .drop = 1),
	COLUMN("mean_ns", "MEAN", UNIT_NS, "The mean call", CALL(get_mean, time), .width = 6,
	       .drop = 5),
	COLUMN("p50_ns", "p50", UNIT_NS, "The median call", CALL(get_p50, time), .width = 6,
	       .drop = 5),
	COLUMN("p99_ns", "p99", UNIT_NS, "The duration that 99% do not exceed", CALL(get_p99, time),
	       .width = 6, .drop = 3),
	COLUMN("max_ns", "MAX", UNIT_NS, "The longest call", CALL(get_max, time), .width = 6,
	       .drop = 2),
	FOLDED_COLUMN,
	COLUMN("failures", "FAILED", UNIT_COUNT,
	       "Its errors but for ordinary control flow: EAGAIN, EINPROGRESS, EINTR and a wait's timeout",
	       CALL_SUM(get_u64, syscall.failures), .drop = 1),
	{ 0 },
};

static void build(struct rows *rows)
{
	groups_for_each_stat_entry(rows, groups_by_owner(rows), STAT_SYSCALL,
				   groups_add_stat_entry);
}

const struct table table_syscalls = {
	.name = "syscalls",
	.help = "process and syscall",
	.columns = COLUMN_SETS(columns),
	.sort = "calls",
	.brief = "pid comm name calls errors total_ns mean_ns p99_ns max_ns",
	.needs = CAPABILITY_SYSCALLS,
	.build = build,
};

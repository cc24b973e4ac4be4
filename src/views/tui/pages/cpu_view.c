/* SPDX-License-Identifier: MIT */
/* The CPU view: who runs, and what they do when they do not. */
#include "views/tui/view.h"

static const struct list_spec list_cpu = {
	.name = "cpu",
	.title = "CPU",
	.columns = "cpu_percent wait_percent user_ns? system_ns? switch_rate? state? "
		   "syscall_rate? latency_max_ns? blocked_percent? interrupted_ns? threads? "
		   "preemptions? migrations? unit? priority? policy? major_faults? recent",
	.sort = "cpu_percent",
	.trend = "cpu_percent",
	.trend_floor = 100,
	.empty =
		"No thread is selected. Check --pid, --comm and --cgroup, or press c for those that have exited.",
};

const struct view view_cpu = {
	.key = '1',
	.lttngtop_key = 2,
	.title = "CPU",
	.hints = "t group|" LIST_HINTS,
	.lists = { &list_cpu },
};

/* SPDX-License-Identifier: MIT */
/* The CPU view: who runs, and what they do when they do not. */
#include "views/screen/view.h"

static const struct list_spec list_cpu = {
	.name = "cpu",
	.title = "CPU",
	.columns = "state? cpu_percent wait_percent blocked_percent? user_ns? system_ns? "
		   "interrupted_ns? switch_rate? preemptions? migrations? syscall_rate? "
		   "latency_max_ns? threads? policy? priority? unit? recent",
	.sort = "cpu_percent",
	.trend = "cpu_percent",
	.trend_floor = 25,
	.empty =
		"No thread is selected. Check --pid, --comm and --cgroup, or press c for those that have exited.",
};

const struct view view_cpu = {
	.title = "CPU",
	.hints = "t group|" LIST_HINTS,
	.lists = { &list_cpu },
};

/* SPDX-License-Identifier: MIT */
/* The first view: who is held up and on what, and then who runs. */
#include "views/tui/view.h"

static const struct list_spec list_cpu = {
	.name = "cpu",
	.title = "CPU",
	.columns =
		"user cpu_percent wait_percent? recent? rss_bytes memory_percent? state? "
		"priority? threads? cpu_time_ns? hot_function? user_ns? system_ns? switch_rate? syscall_rate? "
		"latency_max_ns? blocked_percent? unit? preemptions? migrations? policy? "
		"major_faults? held_for_ns delayed_by",
	.sort = "held_for_ns",
	.cmdlines = true,
	.trend = "cpu_percent",
	.trend_floor = 100,
	.empty = "No thread is selected. Check --pid, --comm, --user and --cgroup.",
	.in_totals = "those that have exited",
};

const struct view view_cpu = {
	.key = '1',
	.lttngtop_key = 2,
	.title = "CPU",
	.hints = "Enter open|/ filter|T tree|t group|<> sort|F9 signal|a names|" TIME_HINTS
		 "|Space mark|f columns|y save text|w record",
	.lists = { &list_cpu },
};

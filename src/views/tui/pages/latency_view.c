/* SPDX-License-Identifier: MIT */
/* The Latency view: who was kept waiting for a CPU, and behind whom. */
#include "base/clock.h"
#include "views/tui/view.h"

static const struct list_spec list_latency = {
	.name = "latency",
	.title = "Latency",
	.columns = "cpu_percent? wait_percent wait_ns? throttled_ns? wakeups preemptions? "
		   "irq_latency_max_ns? policy? priority? latency_p50_ns latency_p99_ns "
		   "latency_max_ns behind behind_ns? recent",
	.sort = "latency_max_ns",
	.trend = "latency_max_ns",
	.trend_floor = NS_PER_MS,
	.empty = "No thread is selected. Check --pid, --comm, --user and --cgroup.",
	.in_totals = "those that have exited",
};

const struct view view_latency = {
	.key = '2',
	.title = "Latency",
	.hints = "t group|" LIST_HINTS,
	.drop = 3,
	.lists = { &list_latency },
};

/* SPDX-License-Identifier: MIT */
/* The Perf counters view: what each thread added to the counters of --perf-counter. */
#include "views/tui/view.h"

static const struct list_spec list_perf = {
	.name = "perf",
	.title = "Perf counters",
	.columns = "perf cpu_percent? switches? migrations? recent",
	.sort = KEY_PERF,
	.trend = KEY_PERF,
	.active = KEY_PERF,
	.empty =
		"No perf counter counted anything in this time. Only those given as --perf-counter=NAME are read: page-faults, major-faults and cpu-migrations work everywhere; cycles, instructions and cache-misses need a PMU.",
};

static bool has_counters(const struct snapshot *snapshot)
{
	return snapshot->perf_count;
}

const struct view view_perf = {
	.key = '9',
	.lttngtop_key = 3,
	.long_title = "Perf counters",
	.title = "Perf",
	.hints = "t group|" LIST_HINTS,
	.drop = 4,
	.has_content = has_counters,
	.lists = { &list_perf },
};

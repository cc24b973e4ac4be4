/* SPDX-License-Identifier: MIT */
/* The Perf counters view: what each thread added to the counters of --perf-counter. */
#include "views/screen/view.h"

static bool has_counters(struct rows *rows, const struct row *row G_GNUC_UNUSED)
{
	return rows->snapshot->perf_count;
}

static const struct list_spec list_perf = {
	.name = "perf",
	.title = "Perf counters",
	.columns = "perf cpu_percent? switches? migrations? recent",
	.sort = KEY_PERF,
	.trend = KEY_PERF,
	.wants = has_counters,
	.empty =
		"No perf counter is being read. Start tracetop with --perf-counter=NAME, once for each: page-faults, major-faults and cpu-migrations work everywhere; cycles, instructions and cache-misses need a PMU.",
};

const struct view view_perf = {
	.title = "Perf",
	.hints = "t group|" LIST_HINTS,
	.lists = { &list_perf },
};

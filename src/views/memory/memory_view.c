/* SPDX-License-Identifier: MIT */
/* The Memory view: who has how much, who is growing, and who loses time to a shortage. */
#include "state/public/process_report.h"
#include "views/tui/view.h"

#define REASONS \
	"major_fault_ns? swap_in_ns? reclaim_ns? dirty_throttle_ns? memory_high_ns? compaction_ns?"

static const struct list_spec list_memory = {
	.name = "memory",
	.title = "Memory",
	.columns = "rss_bytes memory_percent swap_bytes growth_bytes minor_faults major_faults "
		   "memory_stall_ns " REASONS " recent?",
	.sort = "rss_bytes",
	.trend = "rss_bytes",
	.active = "rss_bytes swap_bytes minor_faults major_faults memory_stall_ns",
	.empty = "No process's memory is known.",
};

static const struct list_spec list_cgroup_memory = {
	.name = "cgroup-memory",
	.title = "Cgroups",
	.table = &table_cgroups,
	.columns = "name memory_bytes memory_limit_bytes memory_limit_percent memory_high_bytes? "
		   "swap_bytes growth_bytes major_faults memory_stall_ns " REASONS,
	.sort = "memory_bytes",
	.active = "memory_bytes",
	.empty = "No cgroup has the memory controller of cgroup v2.",
};

static const struct list_spec list_machine_memory = {
	.name = "machine-memory",
	.title = "Machine",
	.table = &table_memory,
	.columns = "total_bytes available_bytes cache_bytes dirty_bytes swap_used_bytes "
		   "swap_total_bytes major_faults stalled_ns",
	.empty = "The machine's memory is not known.",
};

static bool has_memory(const struct snapshot *snapshot)
{
	return process_report_machine(snapshot->processes) ||
	       snapshot->capabilities & CAPABILITY_MEMORY;
}

const struct view view_memory = {
	.key = 'M',
	.title = "Memory",
	.hints = "v next list|t group|" LIST_HINTS,
	.drop = 4,
	.has_content = has_memory,
	.lists = { &list_memory, &list_cgroup_memory, &list_machine_memory },
};

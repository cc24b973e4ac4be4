/* SPDX-License-Identifier: MIT */
#include "state/public/memory_report.h"

uint64_t memory_figure(const struct thread_stats *stats, enum memory_figure figure)
{
	uint64_t key = stat_key(STAT_MEMORY, figure, 0);

	stat_table_for_each(entry, &stats->stat_table)
		if (entry->key == key)
			return entry->count;
	return 0;
}

uint64_t memory_stalled_ns(const struct thread_stats *stats)
{
	return memory_figure(stats, MEMORY_BLOCKED_NS) + stats->counters.reclaim_ns +
	       memory_figure(stats, MEMORY_COMPACTION_NS);
}

const struct cgroup_memory *memory_report_cgroup(const struct memory_report *report,
						 const char *path)
{
	return report && path ? g_hash_table_lookup(report->cgroups, path) : NULL;
}

void memory_report_free(struct memory_report *report)
{
	if (!report)
		return;
	g_hash_table_unref(report->cgroups);
	g_clear_pointer(&report->kills, g_array_unref);
	g_free(report);
}

/* SPDX-License-Identifier: MIT */
#include "views/memory/memory_columns.h"

#include "state/public/memory_report.h"
#include "views/tables/groups.h"

#define WAITS (CAPABILITY_SCHED | CAPABILITY_MEMORY)
#define TIME(figure) .get = get_time, .arg = (figure), .needs = WAITS, .flags = COLUMN_SUM
#define CGROUP(getter, member) READ(getter, struct cgroup_memory, member)

static GETTER(get_time)
{
	uint64_t ns = 0;

	for (const struct group_member *member = row->group->members; member; member = member->next)
		ns += member->stats ? memory_figure(member->stats, arg) : 0;
	return value_unsigned(ns);
}

static GETTER(get_stalled)
{
	uint64_t ns = 0;

	for (const struct group_member *member = row->group->members; member; member = member->next)
		ns += member->stats ? memory_stalled_ns(member->stats) : 0;
	return value_unsigned(ns);
}

/* Like the resident memory of several processes, their growth is that of the live ones. */
static GETTER(get_growth)
{
	uint64_t bytes = 0;

	for (const struct group_member *member = row->group->members; member; member = member->next)
		if (member->stats &&
		    (row->process_id || member->process->leader->state != STATE_EXITED))
			bytes += memory_figure(member->stats, MEMORY_GROWTH_BYTES);
	return bytes || row->group->memory.known ? value_signed((int64_t)bytes) : value_unknown();
}

const struct column memory_columns[] = {
	COLUMN("growth_bytes", "GROWTH", UNIT_BYTES,
	       "The change in resident and swapped memory; of threads, the leader has it all",
	       .get = get_growth, .width = 6, .drop = 2),
	COLUMN("memory_stall_ns", "STALLED", UNIT_NS,
	       "Time lost to memory: major faults, reads of evicted pages, reclaim, compaction and throttling",
	       .get = get_stalled, .needs = WAITS, .flags = COLUMN_SUM, .drop = 1),
	COLUMN("major_fault_ns", "FAULTS", UNIT_NS, "Time blocked on I/O in page faults",
	       TIME(MEMORY_FAULT_NS), .drop = 5),
	COLUMN("swap_in_ns", "SWAPIN", UNIT_NS, "The part of that time in which it waited for swap",
	       TIME(MEMORY_SWAP_IN_NS), .drop = 6),
	COLUMN("compaction_ns", "COMPACT", UNIT_NS, "Time in direct memory compaction",
	       TIME(MEMORY_COMPACTION_NS), .drop = 8),
	COLUMN("memory_high_ns", "HIGH", UNIT_NS,
	       "Time held back for being over a cgroup's memory.high, apart from reclaim",
	       TIME(MEMORY_HIGH_NS), .drop = 7),
	COLUMN("dirty_throttle_ns", "DIRTY", UNIT_NS,
	       "Time held back until dirty pages had been written", TIME(MEMORY_DIRTY_NS),
	       .drop = 6),
	{ 0 },
};

static const struct cgroup_memory *memory_of(const struct rows *rows, const struct row *row)
{
	return memory_report_cgroup(rows->snapshot->memory, row->name);
}

static GETTER(get_used)
{
	const struct cgroup_memory *memory = memory_of(rows, row);

	return memory ? value_unsigned(memory->used_bytes) : value_unknown();
}

static GETTER(get_limit)
{
	const struct row own = { .data = memory_of(rows, row) };

	return own.data ? get_nonzero(rows, &own, arg) : value_unknown();
}

static GETTER(get_limit_percent)
{
	const struct cgroup_memory *memory = memory_of(rows, row);

	return memory && memory->limit_bytes
		       ? value_share(memory->limit_used_bytes, memory->limit_bytes)
		       : value_unknown();
}

const struct column cgroup_memory_columns[] = {
	COLUMN("memory_bytes", "USED", UNIT_BYTES,
	       "Its memory.current: the page cache, kernel memory and its children included",
	       .get = get_used, .width = 5, .drop = 2),
	COLUMN("memory_limit_bytes", "LIMIT", UNIT_BYTES,
	       "Its memory.max, or an ancestor's if that leaves less room",
	       CGROUP(get_limit, limit_bytes), .width = 5, .drop = 2),
	COLUMN("memory_limit_percent", "LIMIT%", UNIT_PERCENT, "How much of that limit is in use",
	       .get = get_limit_percent, .drop = 1),
	COLUMN("memory_high_bytes", "SOFT", UNIT_BYTES, "Its memory.high",
	       CGROUP(get_limit, high_bytes), .width = 5, .drop = 7),
	{ 0 },
};

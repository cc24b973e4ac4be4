/* SPDX-License-Identifier: MIT */
/* The `memory` table, whose one row is the whole machine, whatever is selected. */
#include "state/public/memory_report.h"
#include "state/public/process_report.h"
#include "views/builder.h"

#define MACHINE(member) READ(get_machine, struct machine_status, member), .width = 6

static GETTER(get_machine)
{
	const struct row machine = { .data = process_report_machine(rows->snapshot->processes) };

	return machine.data ? get_u64(rows, &machine, arg) : value_unknown();
}

static GETTER(get_major_faults)
{
	uint64_t count = 0;

	for (uint32_t i = 0; i < rows->snapshot->record_count; i++)
		count += rows->snapshot->records[i]->stats.counters.major_faults;
	return value_unsigned(count);
}

static GETTER(get_stalled)
{
	uint64_t ns = 0;

	for (uint32_t i = 0; i < rows->snapshot->record_count; i++)
		ns += memory_stalled_ns(&rows->snapshot->records[i]->stats);
	return value_unsigned(ns);
}

static const struct column columns[] = {
	COLUMN("total_bytes", "TOTAL", UNIT_BYTES, "The machine's memory", MACHINE(total_bytes)),
	COLUMN("available_bytes", "AVAIL", UNIT_BYTES,
	       "What programs could still get without swapping, by the kernel's estimate",
	       MACHINE(available_bytes)),
	COLUMN("cache_bytes", "CACHE", UNIT_BYTES, "The page cache, with buffers and tmpfs",
	       MACHINE(cache_bytes)),
	COLUMN("dirty_bytes", "DIRTY", UNIT_BYTES, "The part of that which waits to be written",
	       MACHINE(dirty_bytes)),
	COLUMN("swap_used_bytes", "SWAPPED", UNIT_BYTES, "Swap in use", MACHINE(swap_used_bytes)),
	COLUMN("swap_total_bytes", "SWAP", UNIT_BYTES, "The size of the swap",
	       MACHINE(swap_total_bytes)),
	COLUMN("major_faults", "MAJFLT", UNIT_COUNT,
	       "Page faults of all threads that waited for I/O", .get = get_major_faults,
	       .needs = CAPABILITY_FAULTS, .flags = COLUMN_SUM),
	COLUMN("stalled_ns", "STALLED", UNIT_NS,
	       "The time that all threads together lost to memory", .get = get_stalled,
	       .needs = CAPABILITY_SCHED | CAPABILITY_MEMORY, .flags = COLUMN_SUM),
	{ 0 },
};

static void build(struct rows *rows)
{
	if (process_report_machine(rows->snapshot->processes) ||
	    rows->snapshot->capabilities & CAPABILITY_MEMORY)
		rows_add(rows, 0, rows->snapshot);
}

const struct table table_memory = {
	.name = "memory",
	.help = "report, on the whole machine",
	.columns = COLUMN_SETS(columns),
	.brief =
		"total_bytes available_bytes cache_bytes dirty_bytes swap_used_bytes major_faults stalled_ns",
	.build = build,
};

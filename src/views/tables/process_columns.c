/* SPDX-License-Identifier: MIT */
/* The columns that top has too: the user, the command line, the start and the memory. */
#include "state/public/process_report.h"
#include "views/tables/groups.h"

static const struct process_details *details_with(const struct row *row, enum process_known known)
{
	const struct process_details *details = row_details(row);

	return details && details->known & known ? details : NULL;
}

static GETTER(get_uid)
{
	const struct process_details *details = details_with(row, PROCESS_UID);

	return details ? value_unsigned(details->uid) : value_unknown();
}

static GETTER(get_user)
{
	const struct process_details *details = details_with(row, PROCESS_UID);

	if (!details)
		return value_unknown();

	const char *name = process_report_user(rows->snapshot->processes, details->uid);

	return value_text(name ? name
			       : rows_keep_and_free(rows, g_strdup_printf("%u", details->uid)));
}

static GETTER(get_cmdline)
{
	return value_text(row_details(row) ? row_details(row)->cmdline : NULL);
}

static GETTER(get_start)
{
	const struct group_member *member = row->group->representative;
	bool is_own = !member->folded && (row->tid != NO_ID || member->identity.leader);

	return is_own && member->identity.start_ns ? value_unsigned(member->identity.start_ns)
						   : value_unknown();
}

static GETTER(get_cpu_time)
{
	const struct process_details *details = details_with(row, PROCESS_CPU_TIME);

	return details && !row->exited ? value_unsigned(details->cpu_time_ns) : value_unknown();
}

static GETTER(get_shared)
{
	const struct process_details *details = details_with(row, PROCESS_MEMORY);

	return details ? value_unsigned(details->shared_bytes) : value_unknown();
}

static GETTER(get_virtual)
{
	const struct process_details *details = details_with(row, PROCESS_MEMORY);

	return details ? value_unsigned(details->virtual_bytes) : value_unknown();
}

static GETTER(get_peak)
{
	const struct process_details *details = row_details(row);

	return details && details->peak_rss_bytes ? value_unsigned(details->peak_rss_bytes)
						  : value_unknown();
}

const struct column process_detail_columns[] = {
	COLUMN("user", "USER", UNIT_TEXT, "The effective user, by name or else by number",
	       .get = get_user, .width = 8, .flags = COLUMN_NAMES, .drop = 3),
	COLUMN("uid", "UID", UNIT_ID, "That user's number", .get = get_uid, .width = 5, .drop = 9),
	COLUMN("start_ns", "START", UNIT_MOMENT, "When it started", .get = get_start, .drop = 8),
	COLUMN("cpu_time_ns", "TIME+", UNIT_NS,
	       "The CPU time of the whole process since it started, while it lives",
	       .get = get_cpu_time, .drop = 7),
	COLUMN("shared_bytes", "SHR", UNIT_BYTES,
	       "The part of the process's resident memory that is of files or shared",
	       .get = get_shared, .width = 5, .drop = 8),
	COLUMN("virtual_bytes", "VIRT", UNIT_BYTES, "The size of the process's address space",
	       .get = get_virtual, .width = 5, .drop = 8),
	COLUMN("peak_rss_bytes", "PEAK", UNIT_BYTES,
	       "The most memory that the program has had resident", .get = get_peak, .width = 5,
	       .drop = 8),
	COLUMN("cmdline", "CMDLINE", UNIT_TEXT,
	       "The process's arguments, or the title that it has set; ... marks a cut at 4 KiB",
	       .get = get_cmdline, .width = 24, .flags = COLUMN_NAMES | COLUMN_GROWS, .drop = 1),
	{ 0 },
};

static GETTER(get_memory)
{
	return row->group->memory.known ? get_u64(rows, row, arg) : value_unknown();
}

static GETTER(get_memory_percent)
{
	const struct machine_status *machine = process_report_machine(rows->snapshot->processes);

	return machine && row->group->memory.known
		       ? value_share(row->group->memory.rss_bytes, machine->total_bytes)
		       : value_unknown();
}

const struct column resident_columns[] = {
	COLUMN("rss_bytes", "RSS", UNIT_BYTES,
	       "Resident memory of the process, as last seen; of several, the sum of the live ones, with shared pages counted in each",
	       READ(get_memory, struct thread_group, memory.rss_bytes), .width = 5, .drop = 2),
	COLUMN("memory_percent", "MEM%", UNIT_PERCENT,
	       "The same in percent of the machine's memory", .get = get_memory_percent, .width = 5,
	       .drop = 6),
	COLUMN("swap_bytes", "SWAP", UNIT_BYTES, "Private memory that is in swap, likewise",
	       READ(get_memory, struct thread_group, memory.swap_bytes), .width = 5, .drop = 7),
	{ 0 },
};

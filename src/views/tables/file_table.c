/* SPDX-License-Identifier: MIT */
#include "views/tables/groups.h"

#define IO(getter, member) READ(getter, struct stat_entry, member), .needs = CAPABILITY_SYSCALLS
#define IO_SUM(getter, member) IO(getter, member), .flags = COLUMN_SUM

static bool is_folded(const struct row *row)
{
	return stat_id(row->entry) == STAT_FOLDED;
}

static GETTER(get_kind)
{
	static const char *const names[FILE_UNKNOWN] = { [FILE_OTHER] = "other",
							 [FILE_REGULAR] = "file",
							 [FILE_PIPE] = "pipe",
							 [FILE_SOCKET] = "socket" };
	uint8_t kind = is_folded(row) ? FILE_OTHER : stat_variant(row->entry);

	return value_text(kind < FILE_UNKNOWN ? names[kind] : NULL);
}

static GETTER(get_path)
{
	return value_text(is_folded(row) ? "(other files, folded)" : row->entry->label);
}

static GETTER(get_any_folded)
{
	return value_unsigned(is_folded(row) || row->folded);
}

GETTER(stat_entry_get_io_bytes)
{
	return value_unsigned(row->entry->io.read_bytes + row->entry->io.write_bytes);
}

static const struct column columns[] = {
	PID_COLUMN,
	COLUMN("comm", "COMMAND", UNIT_TEXT, "The process's name", .get = get_name,
	       .flags = COLUMN_NAMES, .drop = 1),
	COLUMN("kind", "KIND", UNIT_TEXT, "file, pipe, socket or other", .get = get_kind,
	       .width = 6, .flags = COLUMN_NAMES, .drop = 5),
	COLUMN("path", "PATH", UNIT_PATH,
	       "The full path, the pipe, or a socket's protocol and addresses", .get = get_path,
	       .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("folded", "FOLDED", UNIT_FLAG,
	       "Whether the row sums the least active files, or exited processes",
	       .get = get_any_folded, .drop = 9),
	COLUMN("read_bytes", "READ", UNIT_BYTES, "Bytes read", IO_SUM(get_u64, io.read_bytes)),
	COLUMN("write_bytes", "WRITE", UNIT_BYTES, "Bytes written",
	       IO_SUM(get_u64, io.write_bytes)),
	COLUMN("io_bytes", "BOTH", UNIT_BYTES, "Bytes read and written",
	       .get = stat_entry_get_io_bytes, .needs = CAPABILITY_SYSCALLS, .flags = COLUMN_SUM,
	       .drop = 6),
	COLUMN("read_rate", "READ/s", UNIT_BYTE_RATE, "Bytes read, a second",
	       IO_SUM(get_rate, io.read_bytes), .drop = 1),
	COLUMN("write_rate", "WRITE/s", UNIT_BYTE_RATE, "Bytes written, a second",
	       IO_SUM(get_rate, io.write_bytes), .drop = 1),
	COLUMN("reads", "READS", UNIT_COUNT, "Calls that read it", IO_SUM(get_u64, io.reads),
	       .drop = 4),
	COLUMN("writes", "WRITES", UNIT_COUNT, "Calls that wrote it", IO_SUM(get_u64, io.writes),
	       .drop = 4),
	COLUMN("syncs", "SYNCS", UNIT_COUNT, "Calls of fsync and the like",
	       IO_SUM(get_u64, io.syncs), .drop = 7),
	COLUMN("total_ns", "TOTAL", UNIT_NS, "Time in all those calls, asleep or not",
	       IO_SUM(get_u64, time.total_ns), .drop = 3),
	COLUMN("max_ns", "MAX", UNIT_NS, "The longest call; asynchronous requests are not timed",
	       IO(get_nonzero, time.max_ns), .width = 6, .drop = 2),
	COLUMN("sync_max_ns", "SYNCMAX", UNIT_NS, "The longest sync",
	       IO(get_nonzero, io.sync_max_ns), .drop = 7),
	{ 0 },
};

static void build(struct rows *rows)
{
	groups_for_each_stat_entry(rows, groups_by_owner(rows), STAT_FILE, groups_add_stat_entry);
}

const struct table table_files = {
	.name = "files",
	.help = "process and open file",
	.columns = COLUMN_SETS(columns),
	.sort = "io_bytes",
	.brief = "pid comm read_bytes write_bytes reads writes total_ns max_ns path",
	.needs = CAPABILITY_SYSCALLS,
	.build = build,
};

/* SPDX-License-Identifier: MIT */
/* Block devices, their slowest requests, and who uses them. */
#include "base/hash.h"
#include "views/tables/groups.h"

#define DISK(getter, member) READ(getter, struct disk_record, member)
#define DISK_SUM(getter, member) DISK(getter, member), .flags = COLUMN_SUM

/* The kernel's own dev_t, which has 20 bits of minor. */
static const char *device_name(struct rows *rows, uint64_t device)
{
	for (uint32_t i = 0; i < rows->snapshot->disk_count; i++)
		if (rows->snapshot->disks[i].device == device && rows->snapshot->disks[i].name)
			return rows->snapshot->disks[i].name;
	return rows_keep_and_free(rows, g_strdup_printf("%u:%u", (unsigned int)(device >> 20),
							(unsigned int)(device & 0xfffff)));
}

static GETTER(get_io_rate)
{
	return value_rate(rows, (double)(row->disk->read_bytes + row->disk->write_bytes));
}

static const struct column disk_columns[] = {
	COLUMN("device", "DEVICE", UNIT_TEXT, "Its name, or else its major and minor number",
	       .get = get_name, .width = 9, .flags = COLUMN_NAMES),
	COLUMN("reads", "READS", UNIT_COUNT, "Reads completed", DISK_SUM(get_u64, reads),
	       .drop = 4),
	COLUMN("writes", "WRITES", UNIT_COUNT, "Writes completed", DISK_SUM(get_u64, writes),
	       .drop = 4),
	COLUMN("flushes", "FLUSH", UNIT_COUNT, "Cache flushes completed",
	       DISK_SUM(get_u64, flushes), .drop = 6),
	COLUMN("read_bytes", "READ", UNIT_BYTES, "Bytes read", DISK_SUM(get_u64, read_bytes),
	       .drop = 4),
	COLUMN("write_bytes", "WRITE", UNIT_BYTES, "Bytes written", DISK_SUM(get_u64, write_bytes),
	       .drop = 4),
	COLUMN("read_ops_rate", "R/s", UNIT_RATE, "Reads a second", DISK_SUM(get_rate, reads),
	       .drop = 2),
	COLUMN("write_ops_rate", "W/s", UNIT_RATE, "Writes a second", DISK_SUM(get_rate, writes),
	       .drop = 2),
	COLUMN("read_rate", "READ/s", UNIT_BYTE_RATE, "Bytes read, a second",
	       DISK_SUM(get_rate, read_bytes), .drop = 1),
	COLUMN("write_rate", "WRITE/s", UNIT_BYTE_RATE, "Bytes written, a second",
	       DISK_SUM(get_rate, write_bytes), .drop = 1),
	COLUMN("io_rate", "I/O/s", UNIT_BYTE_RATE, "Bytes read and written, a second",
	       .get = get_io_rate, .flags = COLUMN_SUM, .drop = 7),
	COLUMN("busy_ns", "BUSY", UNIT_NS, "Time with a request in flight",
	       DISK_SUM(get_u64, busy_ns), .drop = 8),
	COLUMN("busy_percent", "BUSY%", UNIT_PERCENT, "Time with a request in flight, in percent",
	       DISK_SUM(get_percent, busy_ns), .drop = 1),
	COLUMN("in_flight", "FLIGHT", UNIT_COUNT, "Requests in the device at the end",
	       DISK(get_u32, in_flight), .drop = 3),
	COLUMN("queue_p50_ns", "Qp50", UNIT_NS, "From being queued to being issued: the median",
	       DISK(get_p50, queue), .width = 6, .drop = 7),
	COLUMN("queue_p99_ns", "Qp99", UNIT_NS,
	       "From being queued to being issued: the 99th percentile", DISK(get_p99, queue),
	       .width = 6, .drop = 3),
	COLUMN("queue_max_ns", "QMAX", UNIT_NS, "From being queued to being issued: the longest",
	       DISK(get_max, queue), .width = 6, .drop = 7),
	COLUMN("latency_p50_ns", "p50", UNIT_NS, "Time in the device: the median",
	       DISK(get_p50, latency), .width = 6, .drop = 3),
	COLUMN("latency_p99_ns", "p99", UNIT_NS, "Time in the device: the 99th percentile",
	       DISK(get_p99, latency), .width = 6),
	COLUMN("latency_max_ns", "MAX", UNIT_NS, "Time in the device: the longest",
	       DISK(get_max, latency), .width = 6, .drop = 2),
	COLUMN("slowest", "SLOWEST", UNIT_TREE, "The requests that were longest in the device",
	       .nested = &table_requests, .flags = COLUMN_GROWS, .drop = 8),
	COLUMN("discards", "DISCARD", UNIT_COUNT, "Discards completed", DISK_SUM(get_u64, discards),
	       .drop = 6),
	COLUMN("discard_bytes", "TRIMMED", UNIT_BYTES, "Bytes discarded",
	       DISK_SUM(get_u64, discard_bytes), .drop = 7),
	COLUMN("others", "OTHER", UNIT_COUNT,
	       "Other requests completed, such as commands for the driver",
	       DISK_SUM(get_u64, others), .drop = 8),
	{ 0 },
};

static void build_disks(struct rows *rows)
{
	for (uint32_t i = 0; i < rows->snapshot->disk_count; i++) {
		const struct disk_record *disk = &rows->snapshot->disks[i];

		if (rows->scope.kind == SCOPE_DISK && rows->scope.id != disk->device)
			continue;

		struct row *row = rows_add(rows, disk->device, disk);

		row->subject = scope_of(SCOPE_DISK, disk->device);
		row->name = disk->name ? disk->name : device_name(rows, disk->device);
	}
}

const struct table table_disks = {
	.name = "disks",
	.help = "block device",
	.columns = COLUMN_SETS(disk_columns),
	.sort = "io_rate",
	.brief =
		"device reads writes flushes discards read_bytes write_bytes busy_percent in_flight queue_p99_ns latency_p50_ns latency_p99_ns latency_max_ns",
	.needs = CAPABILITY_BLOCK,
	.build = build_disks,
};

static GETTER(get_op)
{
	static const char *const names[BLOCK_OP_COUNT] = { [BLOCK_READ] = "read",
							   [BLOCK_WRITE] = "write",
							   [BLOCK_FLUSH] = "flush",
							   [BLOCK_DISCARD] = "discard",
							   [BLOCK_OTHER] = "other" };

	return value_text(
		names[row->request->op < BLOCK_OP_COUNT ? row->request->op : BLOCK_OTHER]);
}

static GETTER(get_sector)
{
	const struct disk_request *request = row->request;

	return request->op == BLOCK_FLUSH || request->sector == UINT64_MAX
		       ? value_unknown()
		       : value_unsigned(request->sector);
}

static GETTER(get_behind_percent)
{
	const struct disk_request *request = row->request;

	return request->behind.kind == ACTOR_NONE ? value_unknown()
						  : value_unsigned(request->behind_percent);
}

#define REQUEST(getter, member) READ(getter, struct disk_request, member)

static const struct column request_columns[] = {
	TID_COLUMN("The thread that queued it"),
	COMM_COLUMN("That thread's name"),
	COLUMN("writeback", "WRBACK", UNIT_FLAG, "Whether it wrote back cached pages",
	       REQUEST(get_flag, writeback), .drop = 3),
	COLUMN("op", "OP", UNIT_TEXT, "read, write, flush, discard or other", .get = get_op,
	       .width = 7),
	COLUMN("bytes", "SIZE", UNIT_BYTES, "Its size", REQUEST(get_u32, bytes), .drop = 1),
	COLUMN("sector", "SECTOR", UNIT_ID, "Its first sector", .get = get_sector, .width = 12,
	       .drop = 5),
	COLUMN("issued_ns", "ISSUED", UNIT_MOMENT, "When it went to the device",
	       REQUEST(get_u64, issued_ns), .drop = 4),
	COLUMN("queue_ns", "QUEUED", UNIT_NS, "From being queued to being issued",
	       REQUEST(get_nonzero, queue_ns), .drop = 2),
	COLUMN("device_ns", "DEVICE", UNIT_NS, "Time in the device, so far if it is in flight",
	       REQUEST(get_u64, device_ns)),
	COLUMN("in_flight", "NOW", UNIT_FLAG, "Whether it was still in the device at the end",
	       REQUEST(get_flag, in_flight), .drop = 2),
	COLUMN("behind", "BEHIND", UNIT_TEXT,
	       "The other command that had most of the disk's time meanwhile",
	       REQUEST(get_actor_name, behind), .width = 10, .drop = 1),
	COLUMN("behind_percent", "ITS%", UNIT_PERCENT, "That command's share of the disk's time",
	       .get = get_behind_percent, .drop = 4),
	{ 0 },
};

static void expand_requests(struct rows *rows, const struct row *parent)
{
	for (uint32_t i = 0; i < parent->disk->slowest_count; i++) {
		const struct disk_request *request = &parent->disk->slowest[i];

		row_set_actor(
			rows_add(rows, hash_mix(request->issued_ns, request->sector), request),
			&request->owner);
	}
}

const struct table table_requests = {
	.name = "requests",
	.help = "slow request of a disk, slowest first",
	.columns = COLUMN_SETS(request_columns),
	.brief = "tid comm op bytes issued_ns queue_ns device_ns in_flight",
	.parent = &table_disks,
	.expand = expand_requests,
	.summary = "comm op device_ns",
};

static GETTER(get_device)
{
	return value_text(device_name(rows, stat_id(row->entry)));
}

static GETTER(get_writeback)
{
	return value_unsigned(stat_variant(row->entry));
}

#define USER_SUM(member) READ(get_u64, struct stat_entry, member), .flags = COLUMN_SUM

static const struct column user_columns[] = {
	PID_COLUMN,
	COMM_COLUMN("The name of the process that queued the requests"),
	FOLDED_COLUMN,
	COLUMN("device", "DEVICE", UNIT_TEXT, "The disk", .get = get_device, .width = 9,
	       .flags = COLUMN_NAMES, .drop = 1),
	COLUMN("writeback", "WRBACK", UNIT_FLAG,
	       "Whether it wrote back cached pages, whoever dirtied them", .get = get_writeback,
	       .drop = 2),
	COLUMN("reads", "READS", UNIT_COUNT, "Read requests", USER_SUM(io.reads), .drop = 3),
	COLUMN("writes", "WRITES", UNIT_COUNT, "Write requests", USER_SUM(io.writes), .drop = 3),
	COLUMN("read_bytes", "READ", UNIT_BYTES, "Bytes read", USER_SUM(io.read_bytes)),
	COLUMN("write_bytes", "WRITE", UNIT_BYTES, "Bytes written", USER_SUM(io.write_bytes)),
	COLUMN("io_bytes", "BOTH", UNIT_BYTES, "Bytes read and written",
	       .get = stat_entry_get_io_bytes, .flags = COLUMN_SUM, .drop = 5),
	COLUMN("total_ns", "TOTAL", UNIT_NS, "The time that its requests took",
	       USER_SUM(time.total_ns), .drop = 4),
	COLUMN("max_ns", "MAX", UNIT_NS, "Its slowest request",
	       READ(get_max, struct stat_entry, time), .width = 6, .drop = 2),
	COLUMN("discards", "DISCARD", UNIT_COUNT, "Discard requests", USER_SUM(io.discards),
	       .drop = 3),
	{ 0 },
};

static void add_user(struct rows *rows, const struct row *group, const struct stat_entry *entry)
{
	if (rows->scope.kind != SCOPE_DISK || rows->scope.id == stat_id(entry))
		groups_add_stat_entry(rows, group, entry);
}

static void build_users(struct rows *rows)
{
	groups_for_each_stat_entry(rows, groups_by_owner(rows), STAT_DISK, add_user);
}

const struct table table_disk_users = {
	.name = "disk_users",
	.help = "process and disk, with writeback apart",
	.columns = COLUMN_SETS(user_columns),
	.sort = "io_bytes",
	.brief =
		"pid comm device writeback reads writes discards read_bytes write_bytes total_ns max_ns",
	.needs = CAPABILITY_BLOCK,
	.detail = true,
	.build = build_users,
};

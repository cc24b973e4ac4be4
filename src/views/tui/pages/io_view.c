/* SPDX-License-Identifier: MIT */
/* The I/O view, by process, by file and by disk, and one disk. */
#include "views/tui/widgets.h"

#define KIB 1024

static void open_files(struct screen *screen, struct rows *rows G_GNUC_UNUSED,
		       const struct row *row)
{
	g_autofree char *title = g_strdup_printf("Files of %s", row->name ? row->name : "it");

	open_list(screen, &list_files, row->subject, title);
}

static const struct list_spec list_io = {
	.name = "io",
	.title = "Processes",
	.columns =
		"moved_rate read_bytes write_bytes reads? writes? io_ns syncs? sync_ns? "
		"disk_read_bytes disk_write_bytes dirtied_bytes? disk_reads? disk_writes? blocked_percent? recent",
	.sort = "moved_rate",
	.trend = "moved_rate",
	.trend_floor = 64 * KIB,
	.active = "moved_rate reads writes io_ns disk_reads disk_writes",
	.needs = CAPABILITY_BYTES,
	.open = open_files,
	.empty = "Nobody read or wrote.",
};

const struct list_spec list_files = {
	.name = "files",
	.title = "Files",
	.table = &table_files,
	.columns = "pid? comm kind? path io_bytes read_bytes write_bytes reads? writes? syncs? "
		   "total_ns max_ns sync_max_ns? recent?",
	.sort = "io_bytes",
	.trend = "io_bytes",
	.trend_floor = 64 * KIB,
	.empty = "No file, pipe or socket was read or written.",
};

static const struct list_spec list_disks = {
	.name = "disks",
	.title = "Disks",
	.table = &table_disks,
	.columns =
		"device busy_percent read_ops_rate write_ops_rate discards? flushes? read_rate write_rate "
		"in_flight queue_p99_ns latency_p50_ns? latency_p99_ns latency_max_ns? recent?",
	.sort = "busy_percent",
	.trend = "latency_max_ns",
	.empty = "No disk has been used.",
};

const struct view view_io = {
	.key = '3',
	.lttngtop_key = 4,
	.title = "I/O",
	.hints = "v next list|t group|" LIST_HINTS,
	.drop = 1,
	.lists = { &list_io, &list_files, &list_disks },
};

const struct list_spec list_disk_users = {
	.name = "disk-users",
	.title = "Used by",
	.table = &table_disk_users,
	.columns =
		"pid comm writeback io_bytes read_bytes write_bytes reads writes discards total_ns? max_ns",
	.sort = "io_bytes",
};

const struct list_spec list_requests = {
	.name = "requests",
	.title = "Slowest",
	.table = &table_requests,
	.columns =
		"tid comm op bytes sector? issued_ns queue_ns device_ns in_flight behind behind_percent? writeback?",
};

static void draw_disk(struct detail_page *detail)
{
	static const struct labeled_key values[] = {
		{ "busy%", "busy_percent" },
		{ "in flight", "in_flight" },
		{ "reads", "reads" },
		{ "read", "read_bytes" },
		{ "writes", "writes" },
		{ "written", "write_bytes" },
		{ "flushes", "flushes" },
		{ "discards", "discards" },
		{ "discarded", "discard_bytes" },
		{ 0 },
	};
	static const struct labeled_key histories[] = {
		{ "p99", "latency_p99_ns" }, { "max", "latency_max_ns" },
		{ "queue", "queue_p99_ns" }, { "B/s", "io_rate" },
		{ "busy%", "busy_percent" }, { 0 },
	};
	struct row_ref disk = row_ref_of_subject(detail, &table_disks, scope_of(SCOPE_ALL, 0));

	if (!widget_heading(detail, disk, NULL))
		return;
	widget_values(detail, disk, values);
	widget_list(detail, SECTION_WIDE, &list_disk_users, detail->subject);
	widget_histogram(detail, "Time in the device", &disk.row->disk->latency);
	widget_histogram(detail, "Time queued", &disk.row->disk->queue);
	widget_list(detail, SECTION_WIDE, &list_requests, scope_of(SCOPE_ROW, disk.row->id));
	widget_histories(detail, SECTION_WIDE, disk, histories);
}

void open_disk(struct screen *screen, struct scope subject, const char *name)
{
	static const struct detail_ops ops = { .draw = draw_disk };

	detail_open(screen, &ops, subject, name);
}

/* SPDX-License-Identifier: MIT */
#include "views/report/metrics.h"

#include "views/tables/groups.h"

#define METRIC(type_, name_, key_, ...)                                      \
	{                                                                    \
		.type = (type_), .name = (name_), .key = (key_), __VA_ARGS__ \
	}
#define COUNTER(...) METRIC(METRIC_COUNTER, __VA_ARGS__)
#define GAUGE(...) METRIC(METRIC_GAUGE, __VA_ARGS__)
#define HISTOGRAM(...) METRIC(METRIC_HISTOGRAM, __VA_ARGS__)

#define READS "direction=\"read\""
#define WRITES "direction=\"write\""

static const struct hist *scheduling_latency(struct rows *rows, const struct row *row)
{
	return group_latency(rows, row->group);
}

static const struct hist *disk_latency(G_GNUC_UNUSED struct rows *rows, const struct row *row)
{
	return &row->disk->latency;
}

static const struct hist *disk_queue(G_GNUC_UNUSED struct rows *rows, const struct row *row)
{
	return &row->disk->queue;
}

static const struct hist *span_time(G_GNUC_UNUSED struct rows *rows, const struct row *row)
{
	return &row->span->time;
}

#define STATE_COUNTERS(name, help_)                                         \
	COUNTER(name, "run_ns", .label = "state=\"run\"", .help = (help_)), \
		COUNTER(name, "wait_ns", .label = "state=\"wait\""),        \
		COUNTER(name, "sleep_ns", .label = "state=\"sleep\""),      \
		COUNTER(name, "blocked_ns", .label = "state=\"blocked\""),  \
		COUNTER(name, "unknown_ns", .label = "state=\"unknown\"")

static const struct metric group_metrics[] = {
	STATE_COUNTERS("time_seconds_total", "Where its threads' time went."),
	COUNTER("throttled_seconds_total", "throttled_ns",
		.help = "The part of the wait that a CPU quota imposed."),
	COUNTER("reclaim_seconds_total", "reclaim_ns", .help = "Time in direct memory reclaim."),
	COUNTER("switches_total", "switches", .help = "Times switched in."),
	COUNTER("preemptions_total", "preemptions", .help = "Times switched out while runnable."),
	COUNTER("syscalls_total", "syscalls", .help = "Syscalls entered."),
	COUNTER("io_bytes_total", "read_bytes", .label = READS, .help = "Bytes through syscalls."),
	COUNTER("io_bytes_total", "write_bytes", .label = WRITES),
	COUNTER("disk_bytes_total", "disk_read_bytes", .label = READS,
		.help = "Bytes to and from disks."),
	COUNTER("disk_bytes_total", "disk_write_bytes", .label = WRITES),
	COUNTER("dirtied_bytes_total", "dirtied_bytes", .help = "Bytes dirtied for a disk."),
	COUNTER("major_faults_total", "major_faults", .help = "Page faults that waited for I/O."),
	COUNTER("held_up_seconds_total", "held_up_ns",
		.help = "Time in stalls on others: locks, replies, full pipes, pauses and stopped processes."),
	COUNTER("memory_stall_seconds_total", "memory_stall_ns",
		.help = "Time lost to major faults, reclaim, compaction and throttling."),
	GAUGE("resident_bytes", "rss_bytes",
	      .help = "Resident memory of its processes, with shared pages counted in each."),
	GAUGE("swap_bytes", "swap_bytes", .help = "Private memory of its processes in swap."),
	/* Only cgroups have these two columns. */
	GAUGE("memory_bytes", "memory_bytes", .help = "Its memory.current."),
	GAUGE("memory_limit_bytes", "memory_limit_bytes",
	      .help = "Its memory.max, or an ancestor's if that leaves less room."),
	HISTOGRAM("latency_seconds", "latency_max_ns", .hist = scheduling_latency,
		  .help = "Waits for a CPU, after a wake-up or a preemption."),
	{ 0 },
};

static const struct metric cpu_metrics[] = {
	COUNTER("time_seconds_total", "user_ns", .label = "mode=\"user\"",
		.help = "Where its time went. User includes system while that is unknown."),
	COUNTER("time_seconds_total", "system_ns", .label = "mode=\"system\""),
	COUNTER("time_seconds_total", "irq_ns", .label = "mode=\"irq\""),
	COUNTER("time_seconds_total", "softirq_ns", .label = "mode=\"softirq\""),
	COUNTER("time_seconds_total", "idle_ns", .label = "mode=\"idle\""),
	COUNTER("time_seconds_total", "unknown_ns", .label = "mode=\"unknown\""),
	COUNTER("steal_seconds_total", "steal_ns", .help = "Time that the hypervisor took."),
	COUNTER("wait_seconds_total", "wait_ns", .help = "Time that threads waited for it."),
	COUNTER("switches_total", "switches", .help = "Context switches."),
	COUNTER("interrupts_total", "interrupts", .help = "Interrupts taken."),
	{ 0 },
};

static const struct metric disk_metrics[] = {
	COUNTER("requests_total", "reads", .label = "op=\"read\"", .help = "Requests completed."),
	COUNTER("requests_total", "writes", .label = "op=\"write\""),
	COUNTER("requests_total", "flushes", .label = "op=\"flush\""),
	COUNTER("requests_total", "discards", .label = "op=\"discard\""),
	COUNTER("requests_total", "others", .label = "op=\"other\""),
	COUNTER("discarded_bytes_total", "discard_bytes", .help = "Bytes discarded."),
	COUNTER("bytes_total", "read_bytes", .label = READS, .help = "Bytes transferred."),
	COUNTER("bytes_total", "write_bytes", .label = WRITES),
	COUNTER("busy_seconds_total", "busy_ns", .help = "Time with a request in flight."),
	GAUGE("requests_in_flight", "in_flight", .help = "Requests in the device."),
	HISTOGRAM("queue_seconds", "queue_max_ns", .hist = disk_queue,
		  .help = "From being queued to being issued."),
	HISTOGRAM("latency_seconds", "latency_max_ns", .hist = disk_latency,
		  .help = "From being issued to completion."),
	{ 0 },
};

static const struct metric counter_metrics[] = {
	GAUGE("value", "value", .help = "An application's counter, summed over its processes."),
	{ 0 },
};

static const struct metric event_metrics[] = {
	COUNTER("events_total", "count", .help = "Events emitted."),
	{ 0 },
};

static const struct metric span_metrics[] = {
	STATE_COUNTERS("time_seconds_total", "Where the spans' time went."),
	HISTOGRAM("duration_seconds", "max_ns", .hist = span_time, .help = "How long spans took."),
	{ 0 },
};

static const struct metric function_metrics[] = {
	COUNTER("self_seconds_total", "self_ns", .help = "CPU time in the function itself."),
	COUNTER("inclusive_seconds_total", "total_ns",
		.help = "CPU time in the function and in all that it called."),
	{ 0 },
};

static const struct metric memory_metrics[] = {
	GAUGE("size_bytes", "total_bytes", .help = "The machine's memory."),
	GAUGE("available_bytes", "available_bytes",
	      .help = "What programs could still get without swapping."),
	GAUGE("cache_bytes", "cache_bytes", .help = "The page cache, with buffers and tmpfs."),
	GAUGE("dirty_bytes", "dirty_bytes", .help = "Pages that wait to be written."),
	GAUGE("swap_used_bytes", "swap_used_bytes", .help = "Swap in use."),
	COUNTER("major_faults_total", "major_faults", .help = "Page faults that waited for I/O."),
	COUNTER("stall_seconds_total", "stalled_ns",
		.help = "Time that all threads together lost to memory."),
	{ 0 },
};

static const struct metric peer_metrics[] = {
	COUNTER("slow_replies_total", "slow_replies", .sparse = true,
		.help = "Requests that were answered or given up after 100 ms or more."),
	GAUGE("delay_max_seconds", "delay_max_ns", .maximum = true,
	      .help = "The last interval's longest reply, time unread, connect, accept or blocked write; 0 under 30 ms."),
	COUNTER("bytes_total", "read_bytes", .label = READS, .sparse = true,
		.help = "Bytes over TCP."),
	COUNTER("bytes_total", "write_bytes", .label = WRITES, .sparse = true),
	COUNTER("retransmits_total", "retransmits", .sparse = true,
		.help = "TCP segments sent again."),
	COUNTER("drops_total", "drops", .sparse = true,
		.help = "Connection attempts dropped at a full accept queue, or datagrams at a full buffer."),
	{ 0 },
};

const struct metric_subject *metric_subject_of(const struct table *table)
{
	static const struct metric_subject subjects[] = {
		{ .table = &table_commands,
		  .prefix = "command",
		  .labels = { { "command", "comm" } },
		  .activity = "run_ns",
		  .metrics = group_metrics },
		{ .table = &table_cgroups,
		  .prefix = "cgroup",
		  .labels = { { "cgroup", "cgroup" }, { "name", "name" } },
		  .activity = "run_ns",
		  .metrics = group_metrics },
		{ .table = &table_cpus,
		  .prefix = "cpu",
		  .labels = { { "cpu", "cpu" } },
		  .unbounded = true,
		  .metrics = cpu_metrics },
		{ .table = &table_disks,
		  .prefix = "disk",
		  .labels = { { "device", "device" } },
		  .activity = "busy_ns",
		  .metrics = disk_metrics },
		{ .table = &table_counters,
		  .prefix = "application",
		  .labels = { { "command", "comm" },
			      { "provider", "provider" },
			      { "name", "name" } },
		  .metrics = counter_metrics },
		{ .table = &table_events,
		  .prefix = "application",
		  .labels = { { "command", "comm" }, { "name", "name" } },
		  .metrics = event_metrics },
		{ .table = &table_spans,
		  .prefix = "span",
		  .labels = { { "command", "comm" }, { "name", "name" } },
		  .activity = "total_ns",
		  .metrics = span_metrics },
		{ .table = &table_memory,
		  .prefix = "memory",
		  .unbounded = true,
		  .metrics = memory_metrics },
		{ .table = &table_peers,
		  .prefix = "peer",
		  .labels = { { "command", "comm" }, { "role", "role" }, { "service", "address" } },
		  .activity = "delay_max_ns",
		  .metrics = peer_metrics },
		{ .table = &table_functions,
		  .prefix = "function",
		  .labels = { { "command", "comm" }, { "function", "function" } },
		  .activity = "self_ns",
		  .metrics = function_metrics },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++)
		if (subjects[i].table == table)
			return &subjects[i];
	return NULL;
}

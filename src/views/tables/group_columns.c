/* SPDX-License-Identifier: MIT */
/* The columns that threads, processes, commands and cgroups share. */
#include "views/tables/groups.h"

#define AT(member) offsetof(struct thread_counters, member)
#define COUNTER(getter, member, needs_) \
	.get = (getter), .arg = AT(member), .needs = (needs_), .flags = COLUMN_SUM

#define SCHED CAPABILITY_SCHED
#define WAITS (CAPABILITY_SCHED | CAPABILITY_WAKEUPS)
#define CALLS CAPABILITY_SYSCALLS

static uint64_t run_ns(const struct thread_group *group)
{
	return group_counter(group, AT(user_ns)) + group_counter(group, AT(system_ns)) +
	       group_counter(group, AT(interrupted_ns));
}

static GETTER(sum)
{
	return value_unsigned(group_counter(row->group, arg));
}

static GETTER(rate)
{
	return value_rate(rows, (double)group_counter(row->group, arg));
}

static GETTER(percent)
{
	return value_percent(rows, group_counter(row->group, arg));
}

static GETTER(get_run)
{
	return value_unsigned(run_ns(row->group));
}

static GETTER(get_cpu_percent)
{
	return value_percent(rows, run_ns(row->group));
}

static bool lacks_bytes(const struct thread_group *group)
{
	for (const struct group_member *member = group->members; member; member = member->next)
		if (member->stats && thread_counters_lack_bytes(&member->stats->counters))
			return true;
	return false;
}

/* Marks a figure of syscall bytes if the source could not size some of the group's transfers. */
static struct value checked_bytes(const struct row *row, struct value value)
{
	if (!lacks_bytes(row->group))
		return value;
	value.certainty = PARTIAL;
	return value_number(value) > 0 ? value : value_unknown();
}

static GETTER(bytes)
{
	return checked_bytes(row, sum(rows, row, arg));
}

static GETTER(byte_rate)
{
	return checked_bytes(row, rate(rows, row, arg));
}

static GETTER(get_io_rate)
{
	uint64_t both = group_counter(row->group, AT(read_bytes)) +
			group_counter(row->group, AT(write_bytes));

	return checked_bytes(row, value_rate(rows, (double)both));
}

/* Not the sum of the two layers, which would count a direct read or write twice. */
static GETTER(get_moved_rate)
{
	const struct thread_group *group = row->group;
	const uint32_t layers = CAPABILITY_BYTES | CAPABILITY_BLOCK;
	uint64_t in = MAX(group_counter(group, AT(read_bytes)),
			  group_counter(group, AT(disk_read_bytes)));
	uint64_t out = MAX(group_counter(group, AT(write_bytes)),
			   group_counter(group, AT(disk_write_bytes)));
	struct value value =
		value_rate(rows, (double)(in + MAX(out, group_counter(group, AT(dirtied_bytes)))));

	if (!(capabilities_at_any_time(rows->snapshot) & layers))
		return value_unknown();
	if (capabilities_at_any_time(rows->snapshot) & ~row_capabilities(rows, row) & layers)
		value.certainty = PARTIAL;
	else if (lacks_bytes(group))
		value.certainty = AT_LEAST;
	return value;
}

static GETTER(get_latency_count)
{
	return value_unsigned(group_latency(rows, row->group)->count);
}

static GETTER(get_latency)
{
	return value_percentile(group_latency(rows, row->group), arg);
}

static GETTER(get_irq_latency)
{
	return value_percentile(group_irq_latency(rows, row->group), arg);
}

static const struct stat_entry *main_culprit(struct rows *rows, const struct thread_group *group)
{
	if (group->members && !group->main_culprit) {
		g_autoptr(GArray) culprits = group_culprits(rows, group);
		struct stat_entry *worst = rows_alloc(rows, sizeof(*worst));

		for (guint i = 0; i < culprits->len; i++) {
			const struct culprit *culprit = &g_array_index(culprits, struct culprit, i);

			if (culprit->entry.time.total_ns > worst->time.total_ns)
				*worst = culprit->entry;
		}
		((struct thread_group *)group)->main_culprit = worst;
	}
	return group->main_culprit && group->main_culprit->time.total_ns ? group->main_culprit
									 : NULL;
}

static GETTER(get_behind)
{
	const struct stat_entry *worst = main_culprit(rows, row->group);

	return value_text(worst ? actor_label(&worst->wait.by) : NULL);
}

static GETTER(get_behind_ns)
{
	const struct stat_entry *worst = main_culprit(rows, row->group);

	return worst ? value_unsigned(worst->time.total_ns) : value_unknown();
}

static GETTER(get_waiting_on)
{
	const struct thread_stats stats = { .stat_table = *group_stat_table(rows, row->group,
									    STAT_HELD_UP) };

	return value_text(thread_stats_waiting_on(&stats));
}

GETTER(group_get_perf_count)
{
	uint64_t key = stat_key(STAT_PERF, 0, arg), count = 0;

	for (const struct group_member *member = row->group->members; member;
	     member = member->next) {
		if (!member->stats)
			continue;
		stat_table_for_each(entry, &member->stats->stat_table)
			if (entry->key == key)
				count += entry->count;
	}
	return value_unsigned(count);
}

static GETTER(get_perf)
{
	uint32_t count = rows->snapshot->perf_count;
	struct thread_group *group = (struct thread_group *)row->group;

	if (count && !group->perf) {
		group->perf = rows_alloc(rows, count * sizeof(*group->perf));
		for (uint32_t i = 0; i < count; i++)
			group->perf[i] = (struct field){
				.name = rows->snapshot->perf_names[i],
				.type = FIELD_UNSIGNED,
				.as_unsigned = group_get_perf_count(rows, row, i).as_unsigned,
			};
	}
	return value_fields(group->perf, count);
}

const struct column group_columns[] = {
	COLUMN("cpu_percent", "CPU%", UNIT_PERCENT, "Time on a CPU, in percent of one CPU",
	       .get = get_cpu_percent, .needs = SCHED, .flags = COLUMN_SUM),
	COLUMN("wait_percent", "WAIT%", UNIT_PERCENT, "Time runnable but off a CPU, in percent",
	       COUNTER(percent, wait_ns, WAITS), .drop = 1),
	COLUMN("sleep_percent", "SLEEP%", UNIT_PERCENT, "Time asleep, in percent",
	       COUNTER(percent, sleep_ns, SCHED), .drop = 7),
	COLUMN("blocked_percent", "BLOCK%", UNIT_PERCENT,
	       "Time in uninterruptible sleep, in percent", COUNTER(percent, blocked_ns, SCHED),
	       .drop = 5),
	COLUMN("run_ns", "RUN", UNIT_NS, "Time on a CPU: user, system and interrupted",
	       .get = get_run, .needs = SCHED, .flags = COLUMN_SUM, .drop = 4),
	/* Not a lower bound: it includes system time where the two cannot be told apart. */
	COLUMN("user_ns", "UTIME", UNIT_NS, "Time running in user code", .get = sum,
	       .arg = AT(user_ns), .needs = SCHED | CAPABILITY_MODES, .drop = 4),
	COLUMN("system_ns", "STIME", UNIT_NS,
	       "Time running in syscalls and page faults, or as a kernel thread",
	       COUNTER(sum, system_ns, SCHED | CAPABILITY_MODES), .drop = 4),
	COLUMN("interrupted_ns", "IRQ", UNIT_NS, "Time on a CPU that IRQs and softirqs took",
	       COUNTER(sum, interrupted_ns, SCHED | CAPABILITY_IRQS), .drop = 6),
	COLUMN("wait_ns", "WAIT", UNIT_NS, "Time runnable but off a CPU",
	       COUNTER(sum, wait_ns, WAITS), .drop = 4),
	COLUMN("throttled_ns", "THROTL", UNIT_NS, "The part of the wait that a CPU quota imposed",
	       COUNTER(sum, throttled_ns, WAITS | CAPABILITY_THROTTLE), .drop = 6),
	COLUMN("sleep_ns", "SLEEP", UNIT_NS, "Time asleep, idle or stopped",
	       COUNTER(sum, sleep_ns, SCHED), .drop = 7),
	COLUMN("blocked_ns", "BLOCKED", UNIT_NS, "Time in uninterruptible sleep",
	       COUNTER(sum, blocked_ns, SCHED), .drop = 5),
	COLUMN("unknown_ns", "UNKNOWN", UNIT_NS, "Time that lost events or a trace's start hide",
	       .get = sum, .arg = AT(unknown_ns), .drop = 9),
	COLUMN("reclaim_ns", "RECLAIM", UNIT_NS, "Time in direct memory reclaim",
	       COUNTER(sum, reclaim_ns, CAPABILITY_RECLAIM), .drop = 8),
	COLUMN("switches", "SWITCH", UNIT_COUNT, "Times switched in", COUNTER(sum, switches, SCHED),
	       .drop = 3),
	COLUMN("switch_rate", "SW/s", UNIT_RATE, "Times switched in, a second",
	       COUNTER(rate, switches, SCHED), .drop = 3),
	COLUMN("preemptions", "PREEMPT", UNIT_COUNT, "Times switched out while still runnable",
	       COUNTER(sum, preemptions, SCHED), .drop = 6),
	COLUMN("wakeups", "WAKES", UNIT_COUNT, "Times woken", COUNTER(sum, wakeups, WAITS),
	       .drop = 3),
	COLUMN("migrations", "MIGR", UNIT_COUNT, "Moves to another CPU",
	       COUNTER(sum, migrations, CAPABILITY_MIGRATIONS), .drop = 7),
	COLUMN("syscalls", "CALLS", UNIT_COUNT, "Syscalls entered", COUNTER(sum, syscalls, CALLS),
	       .drop = 3),
	COLUMN("syscall_rate", "CALL/s", UNIT_RATE, "Syscalls entered, a second",
	       COUNTER(rate, syscalls, CALLS), .drop = 3),
	COLUMN("syscall_errors", "ERRORS", UNIT_COUNT, "Syscalls that failed",
	       COUNTER(sum, syscall_errors, CALLS), .drop = 7),
	COLUMN("latency_count", "WAITS", UNIT_COUNT,
	       "Waits for a CPU that ended: the latency samples", .get = get_latency_count,
	       .needs = WAITS, .flags = COLUMN_SUM, .drop = 6),
	COLUMN("latency_p50_ns", "p50", UNIT_NS, "The median wait for a CPU", .get = get_latency,
	       .arg = 50, .needs = WAITS, .width = 6, .drop = 3),
	COLUMN("latency_p99_ns", "p99", UNIT_NS, "The wait for a CPU that 99% do not exceed",
	       .get = get_latency, .arg = 99, .needs = WAITS, .width = 6, .drop = 2),
	COLUMN("latency_max_ns", "MAX", UNIT_NS, "The longest wait for a CPU", .get = get_latency,
	       .arg = 100, .needs = WAITS, .width = 6, .drop = 1),
	COLUMN("irq_latency_p99_ns", "IRQp99", UNIT_NS,
	       "From the entry of the interrupt that woke it to running: the 99th percentile",
	       .get = get_irq_latency, .arg = 99, .needs = WAITS | CAPABILITY_IRQS, .drop = 8),
	COLUMN("irq_latency_max_ns", "IRQMAX", UNIT_NS,
	       "From the entry of the interrupt that woke it to running: the longest",
	       .get = get_irq_latency, .arg = 100, .needs = WAITS | CAPABILITY_IRQS, .drop = 7),
	COLUMN("behind", "BEHIND", UNIT_TEXT,
	       "Who held the CPU for most of its waits; threads of one command count together",
	       .get = get_behind, .needs = WAITS, .width = 10, .flags = COLUMN_GROWS, .drop = 2),
	COLUMN("behind_ns", "FOR", UNIT_NS, "How long it waited behind that one",
	       .get = get_behind_ns, .needs = WAITS, .flags = COLUMN_SUM, .drop = 7),
	COLUMN("read_bytes", "READ", UNIT_BYTES,
	       "Bytes read through syscalls, from any kind of file; without recv and the like while syscalls are not traced",
	       COUNTER(bytes, read_bytes, CAPABILITY_BYTES), .drop = 2),
	COLUMN("write_bytes", "WRITE", UNIT_BYTES,
	       "Bytes written through syscalls; without send and the like while syscalls are not traced",
	       COUNTER(bytes, write_bytes, CAPABILITY_BYTES), .drop = 2),
	COLUMN("read_rate", "READ/s", UNIT_BYTE_RATE, "Bytes read through syscalls, a second",
	       COUNTER(byte_rate, read_bytes, CAPABILITY_BYTES), .drop = 1),
	COLUMN("write_rate", "WRITE/s", UNIT_BYTE_RATE, "Bytes written through syscalls, a second",
	       COUNTER(byte_rate, write_bytes, CAPABILITY_BYTES), .drop = 1),
	COLUMN("io_rate", "I/O/s", UNIT_BYTE_RATE,
	       "Bytes read and written through syscalls, a second", .get = get_io_rate,
	       .needs = CAPABILITY_BYTES, .flags = COLUMN_SUM, .drop = 3),
	COLUMN("reads", "READS", UNIT_COUNT, "Calls of the read family", COUNTER(sum, reads, CALLS),
	       .drop = 4),
	COLUMN("writes", "WRITES", UNIT_COUNT, "Calls of the write family",
	       COUNTER(sum, writes, CALLS), .drop = 4),
	COLUMN("io_ns", "IOTIME", UNIT_NS, "Time in reads, writes and syncs, asleep or not",
	       COUNTER(sum, io_ns, CALLS), .drop = 3),
	COLUMN("syncs", "SYNCS", UNIT_COUNT, "Calls of fsync and the like",
	       COUNTER(sum, syncs, CALLS), .drop = 6),
	COLUMN("sync_ns", "SYNCING", UNIT_NS, "Time in fsync and the like",
	       COUNTER(sum, sync_ns, CALLS), .drop = 6),
	COLUMN("disk_read_bytes", "DISK-R", UNIT_BYTES, "Bytes that came from a disk",
	       COUNTER(sum, disk_read_bytes, CAPABILITY_BLOCK), .drop = 2),
	COLUMN("disk_write_bytes", "DISK-W", UNIT_BYTES, "Bytes that it sent to a disk",
	       COUNTER(sum, disk_write_bytes, CAPABILITY_BLOCK), .drop = 2),
	COLUMN("disk_read_rate", "DSKR/s", UNIT_BYTE_RATE, "Bytes that came from a disk, a second",
	       COUNTER(rate, disk_read_bytes, CAPABILITY_BLOCK), .drop = 2),
	COLUMN("disk_write_rate", "DSKW/s", UNIT_BYTE_RATE,
	       "Bytes that it sent to a disk, a second",
	       COUNTER(rate, disk_write_bytes, CAPABILITY_BLOCK), .drop = 2),
	COLUMN("disk_reads", "DSK-RD", UNIT_COUNT, "Read requests to disks",
	       COUNTER(sum, disk_reads, CAPABILITY_BLOCK), .drop = 7),
	COLUMN("disk_writes", "DSK-WR", UNIT_COUNT, "Write requests to disks",
	       COUNTER(sum, disk_writes, CAPABILITY_BLOCK), .drop = 7),
	COLUMN("perf", "PERF", UNIT_TREE,
	       "Each --perf-counter's count by its name; perf.NAME is the key of one",
	       .get = get_perf, .flags = COLUMN_GROWS, .drop = 9),
	COLUMN("moved_rate", "MOVED/s", UNIT_BYTE_RATE,
	       "Bytes read and written a second, each through syscalls, in dirtied pages or at the disks, whichever is most",
	       .get = get_moved_rate, .flags = COLUMN_SUM, .drop = 3),
	COLUMN("dirtied_bytes", "DIRTIED", UNIT_BYTES,
	       "Bytes that it caused to be written to a disk, now or by later writeback",
	       COUNTER(sum, dirtied_bytes, CAPABILITY_DIRTIED), .drop = 4),
	COLUMN("minor_faults", "MINFLT", UNIT_COUNT, "Page faults that needed no I/O",
	       COUNTER(sum, minor_faults, CAPABILITY_FAULTS), .drop = 7),
	COLUMN("major_faults", "MAJFLT", UNIT_COUNT, "Page faults that waited for I/O",
	       COUNTER(sum, major_faults, CAPABILITY_FAULTS), .drop = 6),
	COLUMN("held_up_ns", "HELD", UNIT_NS,
	       "Time in stalls on others: locks, replies, full pipes, pauses and stopped processes",
	       COUNTER(sum, held_up_ns, WAITS), .drop = 2),
	COLUMN("waiting_on", "HELD-BY", UNIT_TEXT, "What held it up for most of that time",
	       .get = get_waiting_on, .needs = WAITS, .width = 20,
	       .flags = COLUMN_GROWS | COLUMN_ENDS_IN_ID, .drop = 2),
	{ 0 },
};

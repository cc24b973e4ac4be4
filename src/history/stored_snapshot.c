/* SPDX-License-Identifier: MIT */
/* How an interval is stored. What only the rules read, such as its root causes, is not. */
#include <math.h>

#include "history/stored_interval.h"
#include "history/stored_types.h"
#include "state/public/idle_threads.h"
#include "state/public/thread_record.h"

/* clang-format off */
#define STORED struct cpu_record
static const struct stored_type stored_cpu_record = { FIELDS(
	ONE(1, cpu, BELOW(CPU_LIMIT)),
	ONE(2, online, FLAG),
	ONE(3, current, OF(actor)),
	ONE(4, busiest_irq, OF(actor)),
	ONE(5, user_ns, NUMBER),
	ONE(6, system_ns, NUMBER),
	ONE(7, irq_ns, NUMBER),
	ONE(8, softirq_ns, NUMBER),
	ONE(9, idle_ns, NUMBER),
	ONE(10, unknown_ns, NUMBER),
	ONE(11, steal_ns, NUMBER),
	ONE(12, wait_ns, NUMBER),
	ONE(13, switches, NUMBER),
	ONE(14, interrupts, NUMBER),
	ONE(15, latency_max_ns, NUMBER),
	ONE(16, lost_events, NUMBER)) };
#undef STORED

#define STORED struct disk_request
static const struct stored_type stored_disk_request = { FIELDS(
	ONE(1, owner, OF(actor)),
	ONE(2, behind, OF(actor)),
	ONE(3, behind_percent, NUMBER),
	ONE(4, writeback, FLAG),
	ONE(5, in_flight, FLAG),
	ONE(6, op, BELOW(BLOCK_OP_COUNT)),
	ONE(7, bytes, NUMBER),
	ONE(8, sector, NUMBER),
	ONE(9, issued_ns, MOMENT),
	ONE(10, queue_ns, NUMBER),
	ONE(11, device_ns, NUMBER)) };
#undef STORED

#define STORED struct disk_record
static const struct stored_type stored_disk_record = { FIELDS(
	ONE(1, device, NUMBER),
	ONE(2, name, LABEL),
	ONE(3, reads, NUMBER),
	ONE(4, writes, NUMBER),
	ONE(5, flushes, NUMBER),
	ONE(6, discards, NUMBER),
	ONE(7, others, NUMBER),
	ONE(8, read_bytes, NUMBER),
	ONE(9, write_bytes, NUMBER),
	ONE(10, discard_bytes, NUMBER),
	ONE(11, busy_ns, NUMBER),
	ONE(12, in_flight, NUMBER),
	ONE(13, queue, OF(hist)),
	ONE(14, latency, OF(hist)),
	FIXED(15, slowest, COUNTED_BY(slowest_count), OF(disk_request))) };
#undef STORED
/* clang-format on */

static void collect_idle_thread(void *items, const struct thread_record *record,
				bool idle G_GNUC_UNUSED)
{
	struct idle_thread item = { record->identity, record->state, record->reason, record->cpu };

	g_array_append_val((GArray *)items, item);
}

static void collect_idle(const void *idle_threads, GArray *items)
{
	idle_threads_for_each(idle_threads, 0, collect_idle_thread, items);
}

static void insert_idle(void *idle_threads, void *item)
{
	struct idle_thread *thread = item;

	idle_threads_add(idle_threads, &thread->identity, thread->state, thread->reason,
			 thread->cpu);
	thread_identity_clear(&thread->identity);
}

static void prepare_snapshot(void *snapshot)
{
	((struct snapshot *)snapshot)->idle_threads = idle_threads_new();
}

static bool check_snapshot(void *object, const struct rebase *rebase G_GNUC_UNUSED)
{
	const struct snapshot *snapshot = object;

	stat_table_for_each(entry, &snapshot->irqs)
		if (stat_kind(entry) != STAT_IRQ)
			return false;
	for (uint32_t i = 0; i < snapshot->perf_count; i++)
		if (!snapshot->perf_names[i])
			return false;
	for (uint32_t i = 1; i < snapshot->cpu_count; i++)
		if (snapshot->cpus[i].cpu <= snapshot->cpus[i - 1].cpu)
			return false;
	return snapshot->start_ns <= snapshot->end_ns && isfinite(snapshot->overhead);
}

/* clang-format off */
#define STORED struct snapshot
static const struct stored_type stored_snapshot = { FIELDS(
	ONE(1, source, INTERNED),
	ONE(2, host, LABEL),
	ONE(3, wall_offset_ns, SIGNED),
	ONE(4, capabilities, NUMBER),
	ONE(5, shed, NUMBER),
	ONE(6, muted_rules, NUMBER),
	FIXED(7, perf_names, COUNTED_BY(perf_count), LABEL),
	ONE(8, start_ns, MOMENT),
	ONE(9, end_ns, MOMENT),
	ONE(10, events, NUMBER),
	ONE(11, lost_events, NUMBER),
	ONE(12, incomplete, FLAG),
	ONE(13, overhead, REAL),
	FIXED(14, left_out, NUMBER),
	ALLOCATED(15, cpus, cpu_count, OF(cpu_record)),
	ALLOCATED(16, disks, disk_count, OF(disk_record)),
	ONE(17, irqs, OF(stat_table)),
	ALLOCATED(18, records, record_count, TO(thread_record)),
	COLLECTION(19, idle_threads, struct idle_thread, collect_idle, insert_idle, OF(idle_thread)),
	ALLOCATED(20, stalls, stall_count, TO(stall)),
	ALLOCATED(21, findings, finding_count, OF(finding)),
	ONE(22, apps, TO(app_report)),
	ONE(23, processes, TO(process_report)),
	ONE(24, profile, TO(profile_report)),
	ONE(25, locks, TO(lock_report)),
	ONE(26, net, TO(net_report)),
	ONE(27, exits, TO(exit_report)),
	ONE(28, memory, TO(memory_report))),
	.counted = true, .prepare = prepare_snapshot, .finish = check_snapshot };
#undef STORED
/* clang-format on */

/* ---- Outlines ---- */

static bool is_in_order(void *object, const struct rebase *rebase G_GNUC_UNUSED)
{
	const struct interval_times *times = object;

	return times->start_ns <= times->end_ns;
}

/* clang-format off */
#define STORED struct interval_times
static const struct stored_type stored_interval_times = { FIELDS(
	ONE(1, start_ns, MOMENT),
	ONE(2, end_ns, MOMENT)),
	.finish = is_in_order };
#undef STORED

#define STORED struct outline
static const struct stored_type stored_outline = { FIELDS(
	ALLOCATED(1, intervals, interval_count, OF(interval_times), .capacity = 4096),
	ALLOCATED(2, findings, finding_count, OF(logged_finding))) };
#undef STORED

#define STORED struct interval_message
const struct stored_type stored_interval = { FIELDS(
	ONE(1, outline, OF(outline)),
	ONE(2, snapshot, TO(snapshot))) };

/* The same message, for a reader that passes over the snapshot. */
const struct stored_type stored_interval_outline = { FIELDS(
	ONE(1, outline, OF(outline))) };
#undef STORED
/* clang-format on */

void outline_clear(struct outline *outline)
{
	for (uint32_t i = 0; i < outline->finding_count; i++)
		finding_clear(&outline->findings[i].finding);
	g_free(outline->intervals);
	g_free(outline->findings);
	*outline = (struct outline){ 0 };
}

static void outline_put_finding(struct outline *outline, const struct logged_finding *entry)
{
	uint32_t i = 0;

	while (i < outline->finding_count && outline->findings[i].serial != entry->serial)
		i++;
	if (i < outline->finding_count)
		finding_clear(&outline->findings[i].finding);
	else
		outline->findings =
			g_renew(struct logged_finding, outline->findings, ++outline->finding_count);
	outline->findings[i] = *entry;
	finding_hold(&entry->finding);
}

void outline_add(struct outline *outline, const struct snapshot *snapshot)
{
	const struct finding_log *log = snapshot->finding_log;

	outline->intervals =
		g_renew(struct interval_times, outline->intervals, outline->interval_count + 1);
	outline->intervals[outline->interval_count++] =
		(struct interval_times){ snapshot->start_ns, snapshot->end_ns };
	for (uint32_t i = 0; log && i < log->count; i++)
		if (log->entries[i]->last_ns == snapshot->end_ns)
			outline_put_finding(outline, log->entries[i]);
}

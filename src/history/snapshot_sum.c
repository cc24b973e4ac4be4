/* SPDX-License-Identifier: MIT */
#include "history/snapshot_sum.h"

#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "base/hash.h"
#include "base/label.h"
#include "history/sum_parts.h"
#include "state/public/memory_report.h"
#include "state/public/process_report.h"
#include "state/public/profile_report.h"

#define STALL_LIMIT 2000
#define STALLS_PER_THREAD 5
#define SPAN_STACKS_LIMIT 1024

struct snapshot_sum {
	struct snapshot *last; /* it has whatever is as of the end */
	struct snapshot *figures; /* the counts, the flags and the interrupts */
	uint64_t length_ns;
	double overhead_ns;
	uint64_t overhead_known_ns;
	bool perf_changed; /* so the counts of one index are those of several counters */
	struct intmap cpus;
	struct intmap disks;
	struct intmap stalls; /* by victim and start, so that one that goes on is there once */
	GArray *span_stacks;
	struct thread_sums threads;
	struct report_sums reports;
	struct app_sums apps;
};

void *sum_row(struct intmap *rows, uint64_t key, size_t size, uint64_t *left_out)
{
	void *row = intmap_get(rows, key);

	if (!row && rows->count < SUM_ROW_LIMIT) {
		row = g_malloc0(size);
		intmap_put(rows, key, row);
	}
	*left_out += !row;
	return row;
}

struct snapshot_sum *snapshot_sum_new(void)
{
	struct snapshot_sum *sum = g_new0(struct snapshot_sum, 1);

	sum->figures = g_atomic_rc_box_new0(struct snapshot);
	sum->figures->capabilities = ~0U;
	sum->span_stacks = g_array_new(false, false, sizeof(struct span_stacks));
	g_array_set_clear_func(sum->span_stacks, span_stacks_clear);
	return sum;
}

static void free_disk(void *disk)
{
	disk_record_clear(disk);
	g_free(disk);
}

void snapshot_sum_free(struct snapshot_sum *sum)
{
	snapshot_unref(sum->last);
	snapshot_unref(sum->figures);
	intmap_clear(&sum->cpus, g_free);
	intmap_clear(&sum->disks, free_disk);
	intmap_clear(&sum->stalls, stall_unref);
	g_array_unref(sum->span_stacks);
	thread_sums_clear(&sum->threads);
	report_sums_clear(&sum->reports);
	app_sums_clear(&sum->apps);
	g_free(sum);
}

static void add_figures(struct snapshot *sum, const struct snapshot *part)
{
	sum->events += part->events;
	sum->lost_events += part->lost_events;
	sum->incomplete |= part->incomplete;
	sum->capabilities &= part->capabilities | CAPABILITY_OVERHEAD;
	sum->shed |= part->shed;
	for (int kind = 0; kind < LEFT_OUT_KIND_COUNT; kind++)
		sum->left_out[kind] += part->left_out[kind];
	stat_table_merge(&sum->irqs, &part->irqs, STAT_ALL);
}

static void add_cpu(struct cpu_record *sum, const struct cpu_record *part)
{
	sum->cpu = part->cpu;
	sum->online = part->online;
	sum->current = part->current;
	sum->busiest_irq = actor_none();
	sum->user_ns += part->user_ns;
	sum->system_ns += part->system_ns;
	sum->irq_ns += part->irq_ns;
	sum->softirq_ns += part->softirq_ns;
	sum->idle_ns += part->idle_ns;
	sum->unknown_ns += part->unknown_ns;
	sum->steal_ns += part->steal_ns;
	sum->wait_ns += part->wait_ns;
	sum->switches += part->switches;
	sum->interrupts += part->interrupts;
	sum->latency_max_ns = MAX(sum->latency_max_ns, part->latency_max_ns);
	sum->lost_events += part->lost_events;
}

static int slowest_first(const void *a, const void *b)
{
	const struct disk_request *x = a, *y = b;

	return LARGER_FIRST(x->device_ns, y->device_ns);
}

static void add_disk(struct disk_record *sum, const struct disk_record *part)
{
	struct disk_request slowest[2 * DISK_SLOWEST];
	uint32_t count = part->slowest_count;

	sum->device = part->device;
	label_take(&sum->name, label_ref(part->name));
	sum->reads += part->reads;
	sum->writes += part->writes;
	sum->flushes += part->flushes;
	sum->discards += part->discards;
	sum->others += part->others;
	sum->read_bytes += part->read_bytes;
	sum->write_bytes += part->write_bytes;
	sum->discard_bytes += part->discard_bytes;
	sum->busy_ns += part->busy_ns;
	sum->in_flight = part->in_flight;
	hist_merge(&sum->queue, &part->queue);
	hist_merge(&sum->latency, &part->latency);
	memcpy(slowest, part->slowest, sizeof(part->slowest));
	/* A request that was in flight comes again. */
	for (uint32_t i = 0; i < sum->slowest_count; i++)
		if (!sum->slowest[i].in_flight)
			slowest[count++] = sum->slowest[i];
	qsort(slowest, count, sizeof(*slowest), slowest_first);
	memcpy(sum->slowest, slowest, sizeof(sum->slowest));
	sum->slowest_count = MIN(count, DISK_SLOWEST);
}

static uint64_t stall_key(const struct stall *stall)
{
	return hash_mix(stall->victim.id, stall->start_ns);
}

static int longest_first(const void *a, const void *b)
{
	const struct stall *x = *(void *const *)a, *y = *(void *const *)b;

	return LARGER_FIRST(x->duration_ns, y->duration_ns)
		       ?: LARGER_FIRST(y->start_ns, x->start_ns);
}

/* New references to the worst, longest first. */
static GPtrArray *worst_stalls(const struct intmap *stalls, uint64_t *left_out)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();
	GPtrArray *worst = g_ptr_array_new();
	struct intmap per_thread = { 0 };
	uint32_t counts[2] = { 0 };

	intmap_for_each(entry, stalls)
		g_ptr_array_add(all, entry->value);
	g_ptr_array_sort(all, longest_first);
	for (guint i = 0; i < all->len; i++) {
		struct stall *stall = all->pdata[i];

		if (add_to_sum(&per_thread, stall->victim.id, 1) <= STALLS_PER_THREAD &&
		    ++counts[stall->selected] <= STALL_LIMIT)
			g_ptr_array_add(worst, stall_ref(stall));
		else
			*left_out += stall->selected;
	}
	intmap_clear(&per_thread, NULL);
	return worst;
}

static void add_stalls(struct snapshot_sum *sum, const struct snapshot *interval)
{
	for (uint32_t i = 0; i < interval->stall_count; i++)
		stall_unref(intmap_put(&sum->stalls, stall_key(interval->stalls[i]),
				       stall_ref(interval->stalls[i])));
	if (sum->stalls.count < 4 * STALL_LIMIT)
		return;

	g_autoptr(GPtrArray) worst =
		worst_stalls(&sum->stalls, &sum->figures->left_out[LEFT_OUT_STALLS]);

	intmap_clear(&sum->stalls, stall_unref);
	for (guint i = 0; i < worst->len; i++)
		intmap_put(&sum->stalls, stall_key(worst->pdata[i]), worst->pdata[i]);
}

static struct span_stacks hold_span_stacks(const struct span_stacks *stacks)
{
	callstack_ref(stacks->cpu);
	callstack_ref(stacks->sleep);
	return *stacks;
}

static int longest_span_first(const void *a, const void *b)
{
	const struct span_stacks *x = a, *y = b;

	return LARGER_FIRST(x->duration_ns, y->duration_ns);
}

static void add_span_stacks(GArray *kept, const struct profile_report *report)
{
	for (uint32_t i = 0; report && i < report->span_count; i++) {
		struct span_stacks stacks = hold_span_stacks(&report->spans[i]);

		g_array_append_val(kept, stacks);
	}
	if (kept->len > 2 * SPAN_STACKS_LIMIT) {
		g_array_sort(kept, longest_span_first);
		g_array_set_size(kept, SPAN_STACKS_LIMIT);
	}
}

static bool have_same_perf(const struct snapshot *a, const struct snapshot *b)
{
	for (uint32_t i = 0; i < MIN(a->perf_count, b->perf_count); i++)
		if (strcmp(a->perf_names[i], b->perf_names[i]) != 0)
			return false;
	return a->perf_count == b->perf_count;
}

void snapshot_sum_add(struct snapshot_sum *sum, struct snapshot *interval)
{
	uint64_t length_ns = interval->end_ns - interval->start_ns;
	uint64_t *left_out = sum->figures->left_out;
	void *row;

	sum->length_ns += length_ns;
	if (interval->capabilities & CAPABILITY_OVERHEAD) {
		sum->overhead_ns += interval->overhead * (double)length_ns;
		sum->overhead_known_ns += length_ns;
	}
	add_figures(sum->figures, interval);
	for (uint32_t i = 0; i < interval->cpu_count; i++)
		if ((row = sum_row(&sum->cpus, interval->cpus[i].cpu, sizeof(struct cpu_record),
				   &left_out[LEFT_OUT_INTERRUPTS])))
			add_cpu(row, &interval->cpus[i]);
	for (uint32_t i = 0; i < interval->disk_count; i++)
		if ((row = sum_row(&sum->disks, interval->disks[i].device,
				   sizeof(struct disk_record), &left_out[LEFT_OUT_REQUESTS])))
			add_disk(row, &interval->disks[i]);
	add_stalls(sum, interval);
	add_span_stacks(sum->span_stacks, interval->profile);
	thread_sums_add(&sum->threads, interval);
	report_sums_add(&sum->reports, interval, left_out);
	app_sums_add(&sum->apps, interval, left_out);
	sum->perf_changed |= sum->last && !have_same_perf(sum->last, interval);
	snapshot_unref(sum->last);
	sum->last = snapshot_ref(interval);
}

static void report_machine(const struct snapshot_sum *sum, struct snapshot *totals)
{
	totals->cpus = g_new(struct cpu_record, sum->cpus.count);
	for (uint32_t cpu = 0; totals->cpu_count < sum->cpus.count; cpu++) {
		const struct cpu_record *record = intmap_get(&sum->cpus, cpu);

		if (record)
			totals->cpus[totals->cpu_count++] = *record;
	}
	totals->disks = g_new0(struct disk_record, sum->disks.count);
	intmap_for_each(entry, &sum->disks)
		add_disk(&totals->disks[totals->disk_count++], entry->value);
}

static void report_the_end(const struct snapshot_sum *sum, struct snapshot *totals)
{
	const struct snapshot *last = sum->last;

	totals->sequence = last->sequence;
	totals->source = last->source;
	totals->host = label_ref(last->host);
	totals->end_ns = last->end_ns;
	totals->wall_offset_ns = last->wall_offset_ns;
	totals->muted_rules = last->muted_rules;
	totals->perf_count = sum->perf_changed ? 0 : last->perf_count;
	for (uint32_t i = 0; i < totals->perf_count; i++)
		totals->perf_names[i] = label_ref(last->perf_names[i]);
	if (last->processes) {
		totals->processes = g_memdup2(last->processes, sizeof(*last->processes));
		g_hash_table_ref(last->processes->users);
	}
	if (last->memory) {
		totals->memory = g_new0(struct memory_report, 1);
		totals->memory->cgroups = g_hash_table_ref(last->memory->cgroups);
	}
}

static void report_span_stacks(const GArray *kept, struct snapshot *totals)
{
	if (!kept->len)
		return;
	totals->profile = g_new0(struct profile_report, 1);
	totals->profile->span_count = kept->len;
	totals->profile->spans = g_new(struct span_stacks, kept->len);
	for (guint i = 0; i < kept->len; i++)
		totals->profile->spans[i] =
			hold_span_stacks(&g_array_index(kept, struct span_stacks, i));
}

struct snapshot *snapshot_sum_totals(struct snapshot_sum *sum)
{
	if (!sum->last)
		return NULL;

	struct snapshot *totals = g_atomic_rc_box_new0(struct snapshot);

	totals->cumulative = true;
	totals->capabilities = ~0U;
	add_figures(totals, sum->figures);
	report_the_end(sum, totals);
	/* Intervals add up to more than their clock shows if that was set back. */
	totals->end_ns = MAX(totals->end_ns, sum->length_ns);
	totals->start_ns = totals->end_ns - sum->length_ns;
	if (sum->overhead_known_ns)
		totals->overhead = sum->overhead_ns / (double)sum->overhead_known_ns;
	else
		totals->capabilities &= ~CAPABILITY_OVERHEAD;

	GPtrArray *stalls = worst_stalls(&sum->stalls, &totals->left_out[LEFT_OUT_STALLS]);

	totals->stall_count = stalls->len;
	totals->stalls = (struct stall **)g_ptr_array_free(stalls, false);
	report_machine(sum, totals);
	report_span_stacks(sum->span_stacks, totals);
	thread_sums_report(&sum->threads, totals);
	report_sums_report(&sum->reports, totals);
	app_sums_report(&sum->apps, totals);
	return totals;
}

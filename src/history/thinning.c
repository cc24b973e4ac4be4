/* SPDX-License-Identifier: MIT */
#include "history/thinning.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/hist_buckets.h"
#include "history/sum_parts.h"
#include "state/public/callstack.h"
#include "state/public/profile_report.h"
#include "state/public/stat_table.h"
#include "state/public/thread_record.h"

/* Each level begins at a debt of this many budgets more, so a burst is stored whole. */
#define BUDGETS_PER_LEVEL 16
#define LONG_STALL_NS (100 * NS_PER_MS)

struct thin_level {
	uint32_t waits; /* of a thread, besides "others" for each reason */
	uint32_t stacks; /* of a thread that keep all their frames */
	uint32_t stalls; /* besides the long ones */
	uint32_t brief; /* processes that lived only within the interval and keep their own rows */
	uint32_t bits; /* of precision, in the times of waits */
	uint32_t buckets; /* of a histogram that become one */
};

static const struct thin_level levels[] = {
	{ 16, 64, 64, 100, 12, 1 }, { 8, 16, 24, 30, 10, 2 }, { 4, 6, 12, 10, 8, 4 },
	{ 2, 3, 6, 5, 8, 4 },	    { 1, 1, 3, 2, 8, 8 },
};

static uint64_t rounded(uint64_t ns, uint32_t bits)
{
	uint32_t shift = MAX(g_bit_storage(ns), bits) - bits;

	return shift ? ((ns >> (shift - 1)) + 1) >> 1 << shift : ns;
}

/*
 * Each run of `width` buckets gives its samples to their mean bucket, but the buckets of the
 * percentiles that are shown stay by themselves. The caller clears the copy.
 */
static struct hist coarse_copy(const struct hist *whole, uint32_t width)
{
	struct hist coarse = { .count = whole->count,
			       .total_ns = whole->total_ns,
			       .max_ns = whole->max_ns };
	uint64_t counts[HIST_BUCKET_LIMIT], run = 0, weighted = 0;

	if (!whole->used && !whole->recent_count)
		return coarse;

	uint64_t median = hist_bucket(hist_percentile(whole, 0.5));
	uint64_t p99 = hist_bucket(hist_percentile(whole, 0.99));

	hist_count_buckets(whole, counts);
	coarse.cells = g_new(uint64_t, whole->used + whole->recent_count);
	for (uint32_t bucket = hist_bucket(whole->max_ns); bucket; bucket--) {
		uint32_t next = bucket - 1;

		run += counts[bucket];
		weighted += counts[bucket] * bucket;
		if (run && (next % width == 0 || bucket == median || next == median ||
			    bucket == p99 || next == p99)) {
			hist_append_bucket(&coarse, (weighted + run / 2) / run, run);
			run = weighted = 0;
		}
	}
	return coarse;
}

static uint64_t time_of(const struct stat_entry *entry)
{
	return entry->time.total_ns + (stat_kind(entry) == STAT_WAIT ? entry->wait.earlier_ns : 0);
}

static int longest_first(const void *a, const void *b)
{
	uint64_t x = time_of(*(void *const *)a), y = time_of(*(void *const *)b);

	return (x < y) - (x > y);
}

static GPtrArray *entries_by_time(const struct stat_table *table, enum stat_kind kind)
{
	GPtrArray *entries = g_ptr_array_new();

	stat_table_for_each(entry, table)
		if (stat_kind(entry) == kind)
			g_ptr_array_add(entries, entry);
	g_ptr_array_sort(entries, longest_first);
	return entries;
}

static void add_entry(struct stat_table *table, struct stat_entry entry)
{
	stat_table_merge(table, &(struct stat_table){ .rows = &entry, .count = 1 }, STAT_ALL);
}

static struct stat_entry blamed_on(struct stat_entry entry, struct actor by, const char *command)
{
	entry.wait.by = by;
	entry.wait.command = command;
	entry.key = wait_key(stat_variant(&entry), &by);
	return entry;
}

/* The lesser culprits are summed by command, and the lesser of those as "others". */
static void add_waits(struct stat_table *thin, const struct stat_table *whole, uint32_t kept)
{
	g_autoptr(GPtrArray) threads = entries_by_time(whole, STAT_WAIT);
	struct stat_table summed = { 0 };

	for (guint i = 0; i < threads->len; i++) {
		const struct stat_entry *entry = threads->pdata[i];
		const char *command = entry->wait.command;

		add_entry(&summed, i < kept / 2 || !command || threads->len <= kept
					   ? *entry
					   : blamed_on(*entry, actor_of_command(command), command));
	}

	g_autoptr(GPtrArray) sums = entries_by_time(&summed, STAT_WAIT);

	for (guint i = 0; i < sums->len; i++) {
		const struct stat_entry *entry = sums->pdata[i];

		add_entry(thin, i < kept || entry->wait.by.kind == ACTOR_NONE
					? *entry
					: blamed_on(*entry, actor_others(), NULL));
	}
	stat_table_clear(&summed);
}

/* A lesser stack keeps only the program's own innermost function, without its line. */
static void add_stacks(struct stat_table *thin, const struct stat_table *whole, uint32_t kept)
{
	g_autoptr(GPtrArray) entries = entries_by_time(whole, STAT_STACK);
	uint32_t counts[2] = { 0 };

	for (guint i = 0; i < entries->len; i++) {
		struct stat_entry entry = *(struct stat_entry *)entries->pdata[i];

		if (!entry.stack || ++counts[stat_variant(&entry) == PROFILE_CPU] <= kept) {
			add_entry(thin, entry);
			continue;
		}

		struct callframe function = *callstack_own_frame(entry.stack);

		function.line = 0;
		function.inlined = false;

		struct callframe *frame = callframe_new(&function);

		entry.stack = callstack_new(&frame, 1, true);
		entry.key = stat_key_of_stack(stat_variant(&entry), entry.stack);
		add_entry(thin, entry);
		callstack_unref(entry.stack);
		callframe_unref(frame);
	}
}

/* An order that is the same in every interval compresses best. */
static int by_key(const void *a, const void *b)
{
	const struct stat_entry *x = a, *y = b;

	return COMPARE(x->key, y->key);
}

static struct thread_record *thin_record(const struct thread_record *whole,
					 const struct thin_level *level)
{
	struct thread_record record = *whole;
	struct stat_table *table = &record.stats.stat_table;

	*table = (struct stat_table){ 0 };
	stat_table_merge(table, &whole->stats.stat_table,
			 STAT_ALL & ~(1U << STAT_WAIT | 1U << STAT_STACK));
	add_waits(table, &whole->stats.stat_table, level->waits);
	add_stacks(table, &whole->stats.stat_table, level->stacks);
	record.stats.latency = coarse_copy(&whole->stats.latency, level->buckets);
	record.stats.irq_latency = coarse_copy(&whole->stats.irq_latency, level->buckets);
	stat_table_for_each(entry, table) {
		struct hist coarse = coarse_copy(&entry->time, level->buckets);

		hist_clear(&entry->time);
		entry->time = coarse;
		if (stat_kind(entry) != STAT_WAIT)
			continue;
		entry->time.total_ns = rounded(entry->time.total_ns, level->bits);
		entry->time.max_ns = rounded(entry->time.max_ns, level->bits);
	}
	if (table->count)
		qsort(table->rows, table->count, sizeof(*table->rows), by_key);

	struct thread_record *thin = thread_record_pack(&record);

	thread_stats_clear(&record.stats);
	return thin;
}

static int busiest_first(const void *a, const void *b)
{
	const struct thread_record *x = *(void *const *)a, *y = *(void *const *)b;

	return LARGER_FIRST(thread_counters_run_ns(&x->stats.counters),
			    thread_counters_run_ns(&y->stats.counters));
}

static bool is_in_a_finding(const struct snapshot *snapshot, uint32_t process_id)
{
	for (uint32_t i = 0; i < snapshot->finding_count; i++)
		if (snapshot->findings[i].process_id == process_id ||
		    snapshot->findings[i].cause_process_id == process_id)
			return true;
	return false;
}

/* Adds the ids of all but the busiest of the processes that began and ended in the interval. */
static void find_brief_processes(const struct snapshot *snapshot, uint32_t kept, struct intmap *ids)
{
	g_autoptr(GPtrArray) leaders = g_ptr_array_new();

	for (uint32_t i = 0; i < snapshot->record_count; i++) {
		struct thread_record *record = snapshot->records[i];

		if (record->identity.leader && record->state == STATE_EXITED &&
		    record->identity.start_ns > snapshot->start_ns &&
		    !is_in_a_finding(snapshot, record->identity.process_id))
			g_ptr_array_add(leaders, record);
	}
	g_ptr_array_sort(leaders, busiest_first);
	for (guint i = kept; i < leaders->len; i++)
		intmap_put(ids, ((struct thread_record *)leaders->pdata[i])->identity.process_id,
			   ids);
}

static GPtrArray *thin_records(const struct snapshot *whole, const struct thin_level *level)
{
	GPtrArray *records = g_ptr_array_new_with_free_func(thread_record_unref);
	g_autoptr(GPtrArray) folds = g_ptr_array_new_with_free_func(thread_record_unref);
	struct thread_sums sums = { 0 };
	struct intmap brief = { 0 };

	find_brief_processes(whole, level->brief, &brief);
	for (uint32_t i = 0; i < whole->record_count; i++) {
		const struct thread_record *record = whole->records[i];

		if (record->state == STATE_EXITED &&
		    intmap_get(&brief, record->identity.process_id))
			thread_sums_fold(&sums, record);
		else
			g_ptr_array_add(records, thin_record(record, level));
	}
	thread_sums_list_folds(&sums, folds);
	for (guint i = 0; i < folds->len; i++)
		g_ptr_array_add(records, thin_record(folds->pdata[i], level));
	thread_sums_clear(&sums);
	intmap_clear(&brief, NULL);
	return records;
}

/* Those that failed, or that lasted a second, all stay. */
static GPtrArray *thin_exits(const struct exit_report *whole, uint32_t kept, uint64_t *left_out)
{
	GPtrArray *records = g_ptr_array_new();

	for (guint i = 0; whole && i < whole->records->len; i++) {
		struct exit_record *exit = whole->records->pdata[i];

		if (i < kept || exit_record_failed(exit) ||
		    exit_record_duration_ns(exit) >= NS_PER_S)
			g_ptr_array_add(records, exit);
		else
			*left_out += exit->selected;
	}
	return records;
}

static GBytes *write_thin(struct block_writer *writer, const struct snapshot *whole,
			  const struct thin_level *level)
{
	struct snapshot thin = *whole;
	g_autoptr(GPtrArray) records = thin_records(whole, level);
	g_autoptr(GPtrArray) exits =
		thin_exits(whole->exits, level->brief, &thin.left_out[LEFT_OUT_EXITS]);
	struct exit_report exit_report = { exits };

	thin.records = (struct thread_record **)records->pdata;
	thin.record_count = records->len;
	thin.exits = exits->len ? &exit_report : NULL;
	while (thin.stall_count > level->stalls &&
	       thin.stalls[thin.stall_count - 1]->duration_ns < LONG_STALL_NS)
		thin.left_out[LEFT_OUT_STALLS] += thin.stalls[--thin.stall_count]->selected;
	return block_write_snapshot(writer, &thin);
}

GBytes *thinning_write(struct thinning *thinning, struct block_writer *writer,
		       struct snapshot *snapshot)
{
	int64_t budget = (int64_t)thinning->budget_bytes, step = BUDGETS_PER_LEVEL * budget;
	size_t level = MIN((size_t)(thinning->debt_bytes / step), G_N_ELEMENTS(levels));
	GBytes *piece = level ? write_thin(writer, snapshot, &levels[level - 1])
			      : block_write_snapshot(writer, snapshot);

	/* The upper limit lets the detail come back soon after a long overload. */
	if (piece)
		thinning->debt_bytes =
			CLAMP(thinning->debt_bytes + (int64_t)g_bytes_get_size(piece) - budget, 0,
			      step * (int64_t)(G_N_ELEMENTS(levels) + 1));
	return piece;
}

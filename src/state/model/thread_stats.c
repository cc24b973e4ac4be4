/* SPDX-License-Identifier: MIT */
#include "state/model/stat_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/label.h"

/* How many rows of a kind outlive a fold; 0 for the kinds that have a bound of their own. */
static const uint32_t kept_rows[STAT_KIND_COUNT] = {
	[STAT_WAIT] = 128,
	[STAT_FILE] = 2048,
	[STAT_STACK] = 64,
};

static void index_row(struct stat_table *stat_table, uint32_t row)
{
	uint32_t mask = 2 * stat_table->capacity - 1;
	/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): misreads g_realloc */
	uint32_t i = intmap_hash(stat_table->rows[row].key);

	while (stat_table->index[i & mask])
		i++;
	stat_table->index[i & mask] = row + 1;
}

/* The index follows the rows, in one block. */
static size_t index_size(const struct stat_table *stat_table)
{
	return 2 * (size_t)stat_table->capacity * sizeof(*stat_table->index);
}

static void reindex(struct stat_table *stat_table)
{
	stat_table->index =
		memset(stat_table->rows + stat_table->capacity, 0, index_size(stat_table));
	for (uint32_t row = 0; row < stat_table->count; row++)
		index_row(stat_table, row);
}

static void stat_entry_clear(struct stat_entry *entry)
{
	label_unref(entry->label);
	hist_clear(&entry->time);
}

static void stat_entry_add(struct stat_entry *into, const struct stat_entry *from)
{
	hist_merge(&into->time, &from->time);
	switch (stat_kind(from)) {
	case STAT_SYSCALL:
		into->syscall.calls += from->syscall.calls;
		into->syscall.errors += from->syscall.errors;
		break;
	case STAT_WAIT:
		into->wait.earlier_ns += from->wait.earlier_ns;
		break;
	case STAT_FILE:
	case STAT_DISK:
		into->io.read_bytes += from->io.read_bytes;
		into->io.write_bytes += from->io.write_bytes;
		into->io.reads += from->io.reads;
		into->io.writes += from->io.writes;
		into->io.syncs += from->io.syncs;
		into->io.sync_max_ns = MAX(into->io.sync_max_ns, from->io.sync_max_ns);
		break;
	default:
		into->count += from->count;
	}
}

static uint64_t activity(const struct stat_entry *entry)
{
	/* A byte weighs as much as a nanosecond, so that neither slow nor busy files are folded. */
	if (stat_kind(entry) == STAT_FILE)
		return entry->time.total_ns + entry->io.read_bytes + entry->io.write_bytes;
	return entry->time.total_ns + (stat_kind(entry) == STAT_WAIT ? entry->wait.earlier_ns : 0);
}

static int by_kind_and_activity(const void *a, const void *b)
{
	const struct stat_entry *x = a, *y = b;

	if (stat_kind(x) != stat_kind(y))
		return (int)stat_kind(x) - (int)stat_kind(y);
	if (activity(x) != activity(y))
		return activity(x) > activity(y) ? -1 : 1;
	return x->key < y->key ? -1 : 1;
}

static struct stat_entry *fold_target(struct stat_table *folds, const struct stat_entry *entry)
{
	if (stat_kind(entry) == STAT_WAIT) {
		struct actor others = actor_others();

		return stat_table_get_wait(folds, stat_variant(entry), &others);
	}
	return stat_table_get(folds, stat_key(stat_kind(entry), 0, STAT_FOLDED));
}

static void fold_least_active(struct stat_table *stat_table)
{
	uint32_t counts[STAT_KIND_COUNT] = { 0 }, seen[STAT_KIND_COUNT] = { 0 };
	unsigned int crowded = 0;
	struct stat_table folds = { 0 };
	uint32_t kept = 0;

	stat_table_for_each(entry, stat_table)
	{
		enum stat_kind kind = stat_kind(entry);

		if (kept_rows[kind] && ++counts[kind] > kept_rows[kind] * 3 / 2)
			crowded |= 1U << kind;
	}
	if (!crowded)
		return;
	qsort(stat_table->rows, stat_table->count, sizeof(*stat_table->rows), by_kind_and_activity);
	stat_table_for_each(entry, stat_table)
	{
		enum stat_kind kind = stat_kind(entry);

		if (crowded & 1U << kind && ++seen[kind] > kept_rows[kind]) {
			stat_entry_add(fold_target(&folds, entry), entry);
			stat_entry_clear(entry);
		} else {
			stat_table->rows[kept++] = *entry;
		}
	}
	stat_table->count = kept;
	reindex(stat_table);
	stat_table_merge(stat_table, &folds, STAT_ALL);
	stat_table_clear(&folds);
}

struct stat_entry *stat_table_insert(struct stat_table *stat_table, uint64_t key)
{
	if (stat_table->count == stat_table->capacity && stat_table->count) {
		fold_least_active(stat_table);

		struct stat_entry *made_by_fold = stat_table_find(stat_table, key);

		if (made_by_fold)
			return made_by_fold;
	}
	if (stat_table->count == stat_table->capacity) {
		stat_table->capacity = stat_table->capacity ? stat_table->capacity * 2 : 4;
		stat_table->rows = g_realloc(stat_table->rows,
					     stat_table->capacity * sizeof(struct stat_entry) +
						     index_size(stat_table));
		reindex(stat_table);
	}

	struct stat_entry *entry = &stat_table->rows[stat_table->count];

	memset(entry, 0, sizeof(*entry));
	entry->key = key;
	index_row(stat_table, stat_table->count++);
	return entry;
}

struct stat_entry *stat_table_get_anew(struct stat_table *stat_table, uint64_t key, uint16_t *row)
{
	struct stat_entry *entry = stat_table_get(stat_table, key);

	*row = entry - stat_table->rows;
	return entry;
}

void stat_table_merge(struct stat_table *into, const struct stat_table *from, unsigned int kinds)
{
	if (!kinds)
		return;
	stat_table_for_each(entry, from)
	{
		if (!(kinds & 1U << stat_kind(entry)))
			continue;

		struct stat_entry *sum = stat_table_get(into, entry->key);

		/* The later name is the better one. */
		if (sum->label != entry->label)
			label_take(&sum->label, label_ref(entry->label));
		if (stat_kind(entry) == STAT_WAIT)
			sum->wait.by = entry->wait.by;
		stat_entry_add(sum, entry);
	}
}

void stat_table_clear(struct stat_table *stat_table)
{
	stat_table_for_each(entry, stat_table) stat_entry_clear(entry);
	g_free(stat_table->rows);
	*stat_table = (struct stat_table){ 0 };
}

void thread_stats_merge(struct thread_stats *into, const struct thread_stats *from,
			unsigned int kinds)
{
	uint64_t *sums = (uint64_t *)&into->counters;
	const uint64_t *terms = (const uint64_t *)&from->counters;

	for (size_t i = 0; i < sizeof(struct thread_counters) / sizeof(uint64_t); i++)
		sums[i] += terms[i];
	hist_merge(&into->latency, &from->latency);
	hist_merge(&into->irq_latency, &from->irq_latency);
	stat_table_merge(&into->stat_table, &from->stat_table, kinds);
}

void thread_stats_clear(struct thread_stats *stats)
{
	hist_clear(&stats->latency);
	hist_clear(&stats->irq_latency);
	stat_table_clear(&stats->stat_table);
	stats->counters = (struct thread_counters){ 0 };
}

void thread_stats_reset(struct thread_stats *stats)
{
	struct stat_table *stat_table = &stats->stat_table;

	stats->counters = (struct thread_counters){ 0 };
	hist_reset(&stats->latency);
	hist_reset(&stats->irq_latency);
	if (stat_table->count <= stat_table->capacity / 4) {
		stat_table_clear(stat_table);
		return;
	}
	stat_table_for_each(entry, stat_table) stat_entry_clear(entry);
	stat_table->count = 0;
	memset(stat_table->index, 0, index_size(stat_table));
}

size_t thread_stats_packed_size(const struct thread_stats *stats)
{
	size_t cells = stats->latency.used + stats->irq_latency.used;

	stat_table_for_each(entry, &stats->stat_table) cells += entry->time.used;
	return stats->stat_table.count * sizeof(struct stat_entry) + cells * sizeof(uint64_t);
}

void thread_stats_pack(struct thread_stats *copy, const struct thread_stats *from, void *memory)
{
	uint32_t count = from->stat_table.count;
	struct stat_entry *rows = memory;
	uint64_t *cells = (uint64_t *)(rows + count);

	copy->counters = from->counters;
	cells = hist_pack(&copy->latency, &from->latency, cells);
	cells = hist_pack(&copy->irq_latency, &from->irq_latency, cells);
	copy->stat_table = (struct stat_table){ .rows = rows, .count = count, .capacity = count };
	for (uint32_t i = 0; i < count; i++) {
		rows[i] = from->stat_table.rows[i];
		label_ref(rows[i].label);
		cells = hist_pack(&rows[i].time, &from->stat_table.rows[i].time, cells);
	}
}

void thread_stats_release_packed(struct thread_stats *stats)
{
	stat_table_for_each(entry, &stats->stat_table) label_unref(entry->label);
}

/* SPDX-License-Identifier: MIT */
/*
 * Adds entries to stat tables, and packs statistics for snapshots. A table that is being written
 * belongs to the capture thread. Readers of snapshots need only thread_stats.h.
 */
#pragma once

#include "base/intmap.h"
#include "state/public/thread_stats.h"

struct stat_entry *stat_table_insert(struct stat_table *table, uint64_t key);

static inline struct stat_entry *stat_table_find(const struct stat_table *table, uint64_t key)
{
	if (!table->count)
		return NULL;
	for (uint32_t i = intmap_hash(key);; i++) {
		uint32_t row = table->index[i & (2 * table->capacity - 1)];

		if (!row)
			return NULL;
		if (G_LIKELY(table->rows[row - 1].key == key))
			return &table->rows[row - 1];
	}
}

/*
 * The entry with this key, all zeroes if it is new. Adding an entry moves the others. To bound the
 * table, it may also fold the least active files, stacks or culprits into one entry each.
 */
static inline struct stat_entry *stat_table_get(struct stat_table *table, uint64_t key)
{
	struct stat_entry *entry = stat_table_find(table, key);

	return G_LIKELY(entry) ? entry : stat_table_insert(table, key);
}

struct stat_entry *stat_table_get_anew(struct stat_table *table, uint64_t key, uint16_t *row);

/* stat_table_get(), but first tries `*row`, where the caller last found the entry. */
static inline struct stat_entry *stat_table_get_hinted(struct stat_table *table, uint64_t key,
						       uint16_t *row)
{
	if (G_LIKELY(*row < table->count && table->rows[*row].key == key))
		return &table->rows[*row];

	return stat_table_get_anew(table, key, row);
}

/* Prefetches as many entries as a busy thread is likely to use. */
static inline void stat_table_prefetch(const struct stat_table *table)
{
	if (!table->capacity)
		return;
	prefetch(table->index, CACHE_LINE);
	prefetch(table->rows, 4 * sizeof(*table->rows));
	if (table->capacity > 4)
		prefetch(table->rows + 4, 4 * sizeof(*table->rows));
	if (table->count > 8)
		prefetch(table->rows + 8, 4 * sizeof(*table->rows));
}

static inline uint64_t wait_key(enum reason reason, const struct actor *by)
{
	return stat_key(STAT_WAIT, reason, (uint64_t)by->kind << 32 | by->id);
}

static inline struct stat_entry *stat_table_get_wait_hinted(struct stat_table *table,
							    enum reason reason,
							    const struct actor *by, uint16_t *row)
{
	struct stat_entry *entry = row ? stat_table_get_hinted(table, wait_key(reason, by), row)
				       : stat_table_get(table, wait_key(reason, by));

	entry->wait.by = *by;
	return entry;
}

static inline struct stat_entry *stat_table_get_wait(struct stat_table *table, enum reason reason,
						     const struct actor *by)
{
	return stat_table_get_wait_hinted(table, reason, by, NULL);
}

/* These empty their argument, and keep the memory that the next interval is likely to need. */
void stat_table_reset(struct stat_table *table);
void thread_stats_reset(struct thread_stats *stats);

/* Packed statistics are read-only, and lie in memory that their owner provides. */
size_t thread_stats_packed_size(const struct thread_stats *stats);
void thread_stats_pack(struct thread_stats *copy, const struct thread_stats *from, void *memory);
void thread_stats_release_packed(struct thread_stats *stats);

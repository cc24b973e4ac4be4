/* SPDX-License-Identifier: MIT */
/* Writing to ledgers, and freezing them for snapshots. For the state machine only. */
#pragma once

#include "base/intmap.h"
#include "state/model/thread_stats.h"

struct stat_entry *stat_table_insert(struct stat_table *stat_table, uint64_t key);

static inline struct stat_entry *stat_table_find(const struct stat_table *stat_table, uint64_t key)
{
	if (!stat_table->count)
		return NULL;
	for (uint32_t i = intmap_hash(key);; i++) {
		uint32_t row = stat_table->index[i & (2 * stat_table->capacity - 1)];

		if (!row)
			return NULL;
		if (G_LIKELY(stat_table->rows[row - 1].key == key))
			return &stat_table->rows[row - 1];
	}
}

/*
 * The tally of this key, all zeroes if it is new. A new one moves the others, and may fold the
 * least active files, stacks or culprits into one row each, which is what bounds a ledger.
 */
static inline struct stat_entry *stat_table_get(struct stat_table *stat_table, uint64_t key)
{
	struct stat_entry *entry = stat_table_find(stat_table, key);

	return G_LIKELY(entry) ? entry : stat_table_insert(stat_table, key);
}

struct stat_entry *stat_table_get_anew(struct stat_table *stat_table, uint64_t key, uint16_t *row);

/* The same, starting with the row where the caller last found it, which saves the search. */
static inline struct stat_entry *stat_table_get_hinted(struct stat_table *stat_table, uint64_t key,
						       uint16_t *row)
{
	if (G_LIKELY(*row < stat_table->count && stat_table->rows[*row].key == key))
		return &stat_table->rows[*row];

	return stat_table_get_anew(stat_table, key, row);
}

/* As much of it as a busy thread is likely to use. */
static inline void stat_table_prefetch(const struct stat_table *stat_table)
{
	if (!stat_table->capacity)
		return;
	prefetch(stat_table->index, CACHE_LINE);
	prefetch(stat_table->rows, 4 * sizeof(*stat_table->rows));
	if (stat_table->capacity > 4)
		prefetch(stat_table->rows + 4, 4 * sizeof(*stat_table->rows));
	if (stat_table->count > 8)
		prefetch(stat_table->rows + 8, 4 * sizeof(*stat_table->rows));
}

static inline uint64_t wait_key(enum reason reason, const struct actor *by)
{
	return stat_key(STAT_WAIT, reason, (uint64_t)by->kind << 32 | by->id);
}

static inline struct stat_entry *stat_table_get_wait_hinted(struct stat_table *stat_table,
							    enum reason reason,
							    const struct actor *by, uint16_t *row)
{
	struct stat_entry *entry =
		row ? stat_table_get_hinted(stat_table, wait_key(reason, by), row)
		    : stat_table_get(stat_table, wait_key(reason, by));

	entry->wait.by = *by;
	return entry;
}

static inline struct stat_entry *stat_table_get_wait(struct stat_table *stat_table,
						     enum reason reason, const struct actor *by)
{
	return stat_table_get_wait_hinted(stat_table, reason, by, NULL);
}

static inline struct actor actor_others(void)
{
	return (struct actor){ 0, NO_ID, "others", ACTOR_OTHERS, POLICY_UNKNOWN, 0 };
}

static inline struct actor actor_none(void)
{
	return (struct actor){ 0, NO_ID, "", ACTOR_NONE, POLICY_UNKNOWN, 0 };
}

/* Empties it, and keeps the memory that the next interval is likely to need. */
void thread_stats_reset(struct thread_stats *stats);

/* A packed account lies in memory that its owner provides, and is only read. */
size_t thread_stats_packed_size(const struct thread_stats *stats);
void thread_stats_pack(struct thread_stats *copy, const struct thread_stats *from, void *memory);
void thread_stats_release_packed(struct thread_stats *stats);

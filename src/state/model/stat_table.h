/* SPDX-License-Identifier: MIT */
/* Writing to ledgers, and freezing them for snapshots. For the state machine only. */
#pragma once

#include "base/intmap.h"
#include "state/model/thread_stats.h"

struct tally *ledger_insert(struct ledger *ledger, uint64_t key);

static inline struct tally *ledger_find(const struct ledger *ledger, uint64_t key)
{
	if (!ledger->count)
		return NULL;
	for (uint32_t i = intmap_hash(key);; i++) {
		uint32_t row = ledger->index[i & (2 * ledger->capacity - 1)];

		if (!row)
			return NULL;
		if (G_LIKELY(ledger->rows[row - 1].key == key))
			return &ledger->rows[row - 1];
	}
}

/*
 * The tally of this key, all zeroes if it is new. A new one moves the others, and may fold the
 * least active files, stacks or culprits into one row each, which is what bounds a ledger.
 */
static inline struct tally *ledger_get(struct ledger *ledger, uint64_t key)
{
	struct tally *tally = ledger_find(ledger, key);

	return G_LIKELY(tally) ? tally : ledger_insert(ledger, key);
}

struct tally *ledger_get_anew(struct ledger *ledger, uint64_t key, uint16_t *row);

/* The same, starting with the row where the caller last found it, which saves the search. */
static inline struct tally *ledger_get_hinted(struct ledger *ledger, uint64_t key, uint16_t *row)
{
	if (G_LIKELY(*row < ledger->count && ledger->rows[*row].key == key))
		return &ledger->rows[*row];

	return ledger_get_anew(ledger, key, row);
}

/* As much of it as a busy thread is likely to use. */
static inline void ledger_prefetch(const struct ledger *ledger)
{
	if (!ledger->capacity)
		return;
	prefetch(ledger->index, CACHE_LINE);
	prefetch(ledger->rows, 4 * sizeof(*ledger->rows));
	if (ledger->capacity > 4)
		prefetch(ledger->rows + 4, 4 * sizeof(*ledger->rows));
	if (ledger->count > 8)
		prefetch(ledger->rows + 8, 4 * sizeof(*ledger->rows));
}

static inline uint64_t wait_key(enum reason reason, const struct party *by)
{
	return tally_key(TALLY_WAIT, reason, (uint64_t)by->kind << 32 | by->id);
}

static inline struct tally *ledger_get_wait_hinted(struct ledger *ledger, enum reason reason,
						   const struct party *by, uint16_t *row)
{
	struct tally *tally = row ? ledger_get_hinted(ledger, wait_key(reason, by), row)
				  : ledger_get(ledger, wait_key(reason, by));

	tally->wait.by = *by;
	return tally;
}

static inline struct tally *ledger_get_wait(struct ledger *ledger, enum reason reason,
					    const struct party *by)
{
	return ledger_get_wait_hinted(ledger, reason, by, NULL);
}

static inline struct party party_others(void)
{
	return (struct party){ 0, NO_ID, "others", PARTY_OTHERS, POLICY_UNKNOWN, 0 };
}

static inline struct party party_none(void)
{
	return (struct party){ 0, NO_ID, "", PARTY_NONE, POLICY_UNKNOWN, 0 };
}

/* Empties it, and keeps the memory that the next interval is likely to need. */
void account_reset(struct account *account);

/* A packed account lies in memory that its owner provides, and is only read. */
size_t account_packed_size(const struct account *account);
void account_pack(struct account *copy, const struct account *from, void *memory);
void account_release_packed(struct account *account);

/* SPDX-License-Identifier: MIT */
#include "state/model/stat_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/label.h"

/* How many rows of a kind outlive a fold; 0 for the kinds that have a bound of their own. */
static const uint32_t kept_rows[TALLY_KIND_COUNT] = {
	[TALLY_WAIT] = 128,
	[TALLY_FILE] = 2048,
	[TALLY_STACK] = 64,
};

static void index_row(struct ledger *ledger, uint32_t row)
{
	uint32_t mask = 2 * ledger->capacity - 1;
	/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): misreads g_realloc */
	uint32_t i = intmap_hash(ledger->rows[row].key);

	while (ledger->index[i & mask])
		i++;
	ledger->index[i & mask] = row + 1;
}

/* The index follows the rows, in one block. */
static size_t index_size(const struct ledger *ledger)
{
	return 2 * (size_t)ledger->capacity * sizeof(*ledger->index);
}

static void reindex(struct ledger *ledger)
{
	ledger->index = memset(ledger->rows + ledger->capacity, 0, index_size(ledger));
	for (uint32_t row = 0; row < ledger->count; row++)
		index_row(ledger, row);
}

static void tally_clear(struct tally *tally)
{
	label_unref(tally->label);
	hist_clear(&tally->time);
}

static void tally_add(struct tally *into, const struct tally *from)
{
	hist_merge(&into->time, &from->time);
	switch (tally_kind(from)) {
	case TALLY_SYSCALL:
		into->syscall.calls += from->syscall.calls;
		into->syscall.errors += from->syscall.errors;
		break;
	case TALLY_WAIT:
		into->wait.earlier_ns += from->wait.earlier_ns;
		break;
	case TALLY_FILE:
	case TALLY_DISK:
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

static uint64_t activity(const struct tally *tally)
{
	/* A byte weighs as much as a nanosecond, so that neither slow nor busy files are folded. */
	if (tally_kind(tally) == TALLY_FILE)
		return tally->time.total_ns + tally->io.read_bytes + tally->io.write_bytes;
	return tally->time.total_ns +
	       (tally_kind(tally) == TALLY_WAIT ? tally->wait.earlier_ns : 0);
}

static int by_kind_and_activity(const void *a, const void *b)
{
	const struct tally *x = a, *y = b;

	if (tally_kind(x) != tally_kind(y))
		return (int)tally_kind(x) - (int)tally_kind(y);
	if (activity(x) != activity(y))
		return activity(x) > activity(y) ? -1 : 1;
	return x->key < y->key ? -1 : 1;
}

static struct tally *fold_target(struct ledger *folds, const struct tally *tally)
{
	if (tally_kind(tally) == TALLY_WAIT) {
		struct party others = party_others();

		return ledger_get_wait(folds, tally_variant(tally), &others);
	}
	return ledger_get(folds, tally_key(tally_kind(tally), 0, TALLY_FOLDED));
}

static void fold_least_active(struct ledger *ledger)
{
	uint32_t counts[TALLY_KIND_COUNT] = { 0 }, seen[TALLY_KIND_COUNT] = { 0 };
	unsigned int crowded = 0;
	struct ledger folds = { 0 };
	uint32_t kept = 0;

	ledger_for_each(tally, ledger) {
		enum tally_kind kind = tally_kind(tally);

		if (kept_rows[kind] && ++counts[kind] > kept_rows[kind] * 3 / 2)
			crowded |= 1U << kind;
	}
	if (!crowded)
		return;
	qsort(ledger->rows, ledger->count, sizeof(*ledger->rows), by_kind_and_activity);
	ledger_for_each(tally, ledger) {
		enum tally_kind kind = tally_kind(tally);

		if (crowded & 1U << kind && ++seen[kind] > kept_rows[kind]) {
			tally_add(fold_target(&folds, tally), tally);
			tally_clear(tally);
		} else {
			ledger->rows[kept++] = *tally;
		}
	}
	ledger->count = kept;
	reindex(ledger);
	ledger_merge(ledger, &folds, TALLY_ALL);
	ledger_clear(&folds);
}

struct tally *ledger_insert(struct ledger *ledger, uint64_t key)
{
	if (ledger->count == ledger->capacity && ledger->count) {
		fold_least_active(ledger);

		struct tally *made_by_fold = ledger_find(ledger, key);

		if (made_by_fold)
			return made_by_fold;
	}
	if (ledger->count == ledger->capacity) {
		ledger->capacity = ledger->capacity ? ledger->capacity * 2 : 4;
		ledger->rows = g_realloc(ledger->rows, ledger->capacity * sizeof(struct tally) +
							       index_size(ledger));
		reindex(ledger);
	}

	struct tally *tally = &ledger->rows[ledger->count];

	memset(tally, 0, sizeof(*tally));
	tally->key = key;
	index_row(ledger, ledger->count++);
	return tally;
}

struct tally *ledger_get_anew(struct ledger *ledger, uint64_t key, uint16_t *row)
{
	struct tally *tally = ledger_get(ledger, key);

	*row = tally - ledger->rows;
	return tally;
}

void ledger_merge(struct ledger *into, const struct ledger *from, unsigned int kinds)
{
	if (!kinds)
		return;
	ledger_for_each(tally, from) {
		if (!(kinds & 1U << tally_kind(tally)))
			continue;

		struct tally *sum = ledger_get(into, tally->key);

		/* The later name is the better one. */
		if (sum->label != tally->label)
			label_take(&sum->label, label_ref(tally->label));
		if (tally_kind(tally) == TALLY_WAIT)
			sum->wait.by = tally->wait.by;
		tally_add(sum, tally);
	}
}

void ledger_clear(struct ledger *ledger)
{
	ledger_for_each(tally, ledger)
		tally_clear(tally);
	g_free(ledger->rows);
	*ledger = (struct ledger){ 0 };
}

void account_merge(struct account *into, const struct account *from, unsigned int kinds)
{
	uint64_t *sums = (uint64_t *)&into->figures;
	const uint64_t *terms = (const uint64_t *)&from->figures;

	for (size_t i = 0; i < sizeof(struct figures) / sizeof(uint64_t); i++)
		sums[i] += terms[i];
	hist_merge(&into->latency, &from->latency);
	hist_merge(&into->irq_latency, &from->irq_latency);
	ledger_merge(&into->ledger, &from->ledger, kinds);
}

void account_clear(struct account *account)
{
	hist_clear(&account->latency);
	hist_clear(&account->irq_latency);
	ledger_clear(&account->ledger);
	account->figures = (struct figures){ 0 };
}

void account_reset(struct account *account)
{
	struct ledger *ledger = &account->ledger;

	account->figures = (struct figures){ 0 };
	hist_reset(&account->latency);
	hist_reset(&account->irq_latency);
	if (ledger->count <= ledger->capacity / 4) {
		ledger_clear(ledger);
		return;
	}
	ledger_for_each(tally, ledger)
		tally_clear(tally);
	ledger->count = 0;
	memset(ledger->index, 0, index_size(ledger));
}

size_t account_packed_size(const struct account *account)
{
	size_t cells = account->latency.used + account->irq_latency.used;

	ledger_for_each(tally, &account->ledger)
		cells += tally->time.used;
	return account->ledger.count * sizeof(struct tally) + cells * sizeof(uint64_t);
}

void account_pack(struct account *copy, const struct account *from, void *memory)
{
	uint32_t count = from->ledger.count;
	struct tally *rows = memory;
	uint64_t *cells = (uint64_t *)(rows + count);

	copy->figures = from->figures;
	cells = hist_pack(&copy->latency, &from->latency, cells);
	cells = hist_pack(&copy->irq_latency, &from->irq_latency, cells);
	copy->ledger = (struct ledger){ .rows = rows, .count = count, .capacity = count };
	for (uint32_t i = 0; i < count; i++) {
		rows[i] = from->ledger.rows[i];
		label_ref(rows[i].label);
		cells = hist_pack(&rows[i].time, &from->ledger.rows[i].time, cells);
	}
}

void account_release_packed(struct account *account)
{
	ledger_for_each(tally, &account->ledger)
		label_unref(tally->label);
}

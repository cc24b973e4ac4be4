/* SPDX-License-Identifier: MIT */
#include "state/public/stat_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/label.h"
#include "state/public/callstack.h"

/* How many entries of a kind a fold keeps; 0 for the kinds that are bounded anyway. */
static const uint32_t kept_rows[STAT_KIND_COUNT] = {
	[STAT_WAIT] = 128,
	[STAT_FILE] = 2048,
	[STAT_STACK] = 4096,
	[STAT_HELD_UP] = 16,
};

static void index_row(struct stat_table *table, uint32_t row)
{
	uint32_t mask = 2 * table->capacity - 1;
	/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): misreads g_realloc */
	uint32_t i = intmap_hash(table->rows[row].key);

	while (table->index[i & mask])
		i++;
	table->index[i & mask] = row + 1;
}

/* The index is stored after the rows, in the same allocation. */
static size_t index_size(const struct stat_table *table)
{
	return 2 * (size_t)table->capacity * sizeof(*table->index);
}

static void reindex(struct stat_table *table)
{
	table->index = memset(table->rows + table->capacity, 0, index_size(table));
	for (uint32_t row = 0; row < table->count; row++)
		index_row(table, row);
}

static void grow(struct stat_table *table, uint32_t capacity)
{
	table->capacity = capacity;
	table->rows =
		g_realloc(table->rows, capacity * sizeof(struct stat_entry) + index_size(table));
	reindex(table);
}

static void stat_entry_clear(struct stat_entry *entry)
{
	label_unref(entry->label);
	if (stat_kind(entry) == STAT_STACK)
		callstack_unref(entry->stack);
	hist_clear(&entry->time);
}

static void stat_entry_add(struct stat_entry *into, const struct stat_entry *from)
{
	hist_merge(&into->time, &from->time);
	switch (stat_kind(from)) {
	case STAT_SYSCALL:
		into->syscall.calls += from->syscall.calls;
		into->syscall.errors += from->syscall.errors;
		into->syscall.failures += from->syscall.failures;
		break;
	case STAT_ERROR: {
		uint64_t count = into->error.count;

		into->error = from->error;
		into->error.count += count;
		break;
	}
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
	case STAT_STACK:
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

/* `to_commands` folds a thread that held the CPU into its command, and not into "others". */
static struct stat_entry *fold_target(struct stat_table *folds, const struct stat_entry *entry,
				      bool to_commands)
{
	if (stat_kind(entry) == STAT_STACK)
		return stat_table_get(folds,
				      stat_key(STAT_STACK, stat_variant(entry), STAT_FOLDED));
	if (stat_kind(entry) != STAT_WAIT)
		return stat_table_get(folds, stat_key(stat_kind(entry), 0, STAT_FOLDED));

	const char *command = to_commands ? entry->wait.command : NULL;
	struct actor by = command ? actor_of_command(command) : actor_others();
	struct stat_entry *target = stat_table_get_wait(folds, stat_variant(entry), &by);

	target->wait.command = command;
	return target;
}

/* Folds each kind that has more than `percent` of its kept entries. Returns whether any had. */
static bool fold_least_active(struct stat_table *table, uint32_t percent, bool to_commands)
{
	uint32_t counts[STAT_KIND_COUNT] = { 0 }, seen[STAT_KIND_COUNT] = { 0 };
	unsigned int crowded = 0;
	uint32_t kept = 0;

	stat_table_for_each(entry, table) {
		enum stat_kind kind = stat_kind(entry);

		if (kept_rows[kind] && ++counts[kind] > kept_rows[kind] * percent / 100)
			crowded |= 1U << kind;
	}
	if (!crowded)
		return false;

	/* It has room for every entry, so that it never has to fold its own. */
	struct stat_table folds = { 0 };

	grow(&folds, table->capacity);
	qsort(table->rows, table->count, sizeof(*table->rows), by_kind_and_activity);
	stat_table_for_each(entry, table) {
		enum stat_kind kind = stat_kind(entry);

		if (crowded & 1U << kind && ++seen[kind] > kept_rows[kind]) {
			stat_entry_add(fold_target(&folds, entry, to_commands), entry);
			stat_entry_clear(entry);
		} else {
			table->rows[kept++] = *entry;
		}
	}
	table->count = kept;
	reindex(table);
	stat_table_merge(table, &folds, STAT_ALL);
	stat_table_clear(&folds);
	return true;
}

struct stat_entry *stat_table_insert(struct stat_table *table, uint64_t key)
{
	if (table->count == table->capacity && table->count) {
		/* If there are many commands too, the first fold makes too little room. */
		if (fold_least_active(table, 150, true))
			fold_least_active(table, 125, false);

		struct stat_entry *made_by_fold = stat_table_find(table, key);

		if (made_by_fold)
			return made_by_fold;
	}
	if (table->count == table->capacity)
		grow(table, table->capacity ? table->capacity * 2 : 4);

	struct stat_entry *entry = &table->rows[table->count];

	memset(entry, 0, sizeof(*entry));
	entry->key = key;
	index_row(table, table->count++);
	return entry;
}

struct stat_entry *stat_table_get_anew(struct stat_table *table, uint64_t key, uint16_t *row)
{
	struct stat_entry *entry = stat_table_get(table, key);

	*row = entry - table->rows;
	return entry;
}

void stat_table_merge(struct stat_table *into, const struct stat_table *from, unsigned int kinds)
{
	if (!kinds)
		return;
	stat_table_for_each(entry, from) {
		if (!(kinds & 1U << stat_kind(entry)))
			continue;

		struct stat_entry *sum = stat_table_get(into, entry->key);

		/* If the two labels differ, that of `from` is the newer. */
		if (sum->label != entry->label)
			label_take(&sum->label, label_ref(entry->label));
		if (stat_kind(entry) == STAT_WAIT) {
			sum->wait.by = entry->wait.by;
			sum->wait.command = entry->wait.command;
		} else if (stat_kind(entry) == STAT_STACK && !sum->stack) {
			sum->stack = callstack_ref(entry->stack);
		}
		stat_entry_add(sum, entry);
	}
}

void stat_table_clear(struct stat_table *table)
{
	stat_table_for_each(entry, table)
		stat_entry_clear(entry);
	g_free(table->rows);
	*table = (struct stat_table){ 0 };
}

void stat_table_reset(struct stat_table *table)
{
	if (table->count <= table->capacity / 4) {
		stat_table_clear(table);
		return;
	}
	stat_table_for_each(entry, table)
		stat_entry_clear(entry);
	table->count = 0;
	memset(table->index, 0, index_size(table));
}

/* SPDX-License-Identifier: MIT */
/* A set of rows: its memory, and how values are read from it. */
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/intmap.h"
#include "views/builder.h"
#include "views/tables/groups.h"

#define BLOCK_SIZE 16384
#define FROM_SYSCALLS (CAPABILITY_SYSCALLS | CAPABILITY_MODES | CAPABILITY_BYTES)

/* Shared by a set of rows and those nested in it. */
struct rows_store {
	GPtrArray *blocks;
	char *free_space;
	size_t free_size;
	GStringChunk *strings;
	GPtrArray *thread_stats;
	struct intmap nested; /* struct rows, by their table and their parent */
	struct column perf[PERF_COUNTER_LIMIT];
};

void *rows_alloc(struct rows *rows, size_t size)
{
	struct rows_store *store = rows->store;

	size = (size + 7) & ~(size_t)7;
	if (size > store->free_size) {
		store->free_size = MAX(size, BLOCK_SIZE);
		store->free_space = g_malloc0(store->free_size);
		g_ptr_array_add(store->blocks, store->free_space);
	}
	store->free_size -= size;
	store->free_space += size;
	return store->free_space - size;
}

const char *rows_keep(struct rows *rows, const char *text)
{
	return text ? g_string_chunk_insert_const(rows->store->strings, text) : NULL;
}

const char *rows_keep_and_free(struct rows *rows, char *text)
{
	const char *kept = rows_keep(rows, text);

	g_free(text);
	return kept;
}

struct thread_stats *rows_stats(struct rows *rows)
{
	struct thread_stats *stats = rows_alloc(rows, sizeof(*stats));

	g_ptr_array_add(rows->store->thread_stats, stats);
	return stats;
}

struct row *rows_add(struct rows *rows, uint64_t id, const void *data)
{
	/* The room doubles whenever the count reaches a power of two. */
	if (!(rows->count & (rows->count - 1)))
		rows->row = g_renew(struct row, rows->row, MAX(rows->count * 2, 1));

	struct row *row = &rows->row[rows->count++];

	*row = (struct row){ .id = id, .tid = NO_ID, .pid = NO_ID, .data = data };
	return row;
}

uint32_t capabilities_at_any_time(const struct snapshot *snapshot)
{
	return snapshot->capabilities | snapshot->shed |
	       (snapshot->shed & CAPABILITY_SYSCALLS ? FROM_SYSCALLS : 0);
}

uint32_t row_capabilities(const struct rows *rows, const struct row *row)
{
	bool spared = row->fully_traced && rows->snapshot->shed & CAPABILITY_SYSCALLS;

	return rows->snapshot->capabilities | (spared ? FROM_SYSCALLS : 0);
}

static bool has_capabilities(const struct snapshot *snapshot, uint32_t needs)
{
	return !(needs & ~capabilities_at_any_time(snapshot));
}

static void build(struct rows *rows)
{
	const struct table *table = rows->table;
	struct rows parents = *rows;

	if (!table->parent && rows->scope.kind != SCOPE_ROW) {
		table->build(rows);
		return;
	}
	parents.table = table->parent ? table->parent : table;
	if (rows->scope.kind == SCOPE_ROW)
		parents.scope = scope_of(SCOPE_ALL, 0);
	build(&parents);
	for (uint32_t i = 0; i < parents.count; i++) {
		const struct row *parent = &parents.row[i];

		if (rows->scope.kind == SCOPE_ROW && parent->id != rows->scope.id)
			continue;
		if (table->parent)
			table->expand(rows, parent);
		else
			*rows_add(rows, 0, NULL) = *parent;
	}
	g_free(parents.row);
}

static void clear_stats(void *stats)
{
	thread_stats_clear(stats);
}

static struct rows *rows_new(const struct table *table, struct snapshot *snapshot,
			     struct scope scope, bool active_only, const struct baseline *baseline)
{
	struct rows *rows = g_new0(struct rows, 1);

	rows->table = table;
	rows->snapshot = snapshot_ref(snapshot);
	rows->scope = scope;
	rows->active_only = active_only;
	rows->baseline = baseline;
	rows->store = g_new0(struct rows_store, 1);
	rows->store->blocks = g_ptr_array_new_with_free_func(g_free);
	rows->store->strings = g_string_chunk_new(1024);
	rows->store->thread_stats = g_ptr_array_new_with_free_func(clear_stats);
	if (scope.kind != SCOPE_NONE && has_capabilities(snapshot, table->needs) &&
	    (baseline || !table->compares))
		build(rows);
	return rows;
}

struct rows *rows_build(const struct table *table, struct snapshot *snapshot, struct scope scope)
{
	return rows_new(table, snapshot, scope, false, NULL);
}

struct rows *rows_build_active(const struct table *table, struct snapshot *snapshot,
			       struct scope scope)
{
	return rows_new(table, snapshot, scope, true, NULL);
}

struct rows *rows_build_compared(const struct table *table, struct snapshot *snapshot,
				 struct scope scope, const struct baseline *baseline)
{
	return rows_new(table, snapshot, scope, false, baseline);
}

static void free_nested(void *rows)
{
	g_free(((struct rows *)rows)->row);
}

void rows_free(struct rows *rows)
{
	if (!rows)
		return;
	intmap_clear(&rows->store->nested, free_nested);
	g_ptr_array_unref(rows->store->thread_stats);
	g_ptr_array_unref(rows->store->blocks);
	g_string_chunk_free(rows->store->strings);
	g_free(rows->store);
	snapshot_unref(rows->snapshot);
	g_free(rows->row);
	g_free(rows);
}

static const struct column *perf_column(struct rows *rows, const char *key, size_t index)
{
	struct column *column = &rows->store->perf[index];

	if (!column->key) {
		const char *name = rows->snapshot->perf_names[index];
		g_autofree char *clean = text_clean(name, CHARSET_ASCII);

		*column = (struct column)COLUMN(
			rows_keep(rows, key), rows_keep_and_free(rows, g_ascii_strup(clean, -1)),
			UNIT_COUNT, "What this perf counter counted while its threads ran",
			.drop = index, .flags = COLUMN_SUM, .get = group_get_perf_count,
			.arg = index);
	}
	return column;
}

const struct column *rows_column(struct rows *rows, const char *key)
{
	if (!g_str_has_prefix(key, PERF_KEY_PREFIX) || !table_column(rows->table, "perf"))
		return table_column(rows->table, key);
	for (size_t i = 0; i < rows->snapshot->perf_count; i++)
		if (!g_strcmp0(key + strlen(PERF_KEY_PREFIX), rows->snapshot->perf_names[i]))
			return perf_column(rows, key, i);
	return NULL;
}

static struct value nested_value(struct rows *rows, const struct row *row,
				 const struct table *table)
{
	uint64_t key = hash_mix((uintptr_t)table, (uintptr_t)row->data);
	struct rows *nested = intmap_get(&rows->store->nested, key);

	if (!nested) {
		nested = rows_alloc(rows, sizeof(*nested));
		*nested = (struct rows){ .table = table,
					 .snapshot = rows->snapshot,
					 .scope = scope_of(SCOPE_ROW, row->id),
					 .symbols = rows->symbols,
					 .store = rows->store };
		table->expand(nested, row);
		intmap_put(&rows->store->nested, key, nested);
	}
	return (struct value){ .type = VALUE_ROWS, .as_rows = nested };
}

struct value rows_value(struct rows *rows, const struct row *row, const struct column *column)
{
	const struct snapshot *snapshot = rows->snapshot;
	uint32_t needs = column->needs | rows->table->needs;
	bool sum = column->flags & COLUMN_SUM;

	if (!has_capabilities(snapshot, needs))
		return value_unknown();

	struct value value = column->nested ? nested_value(rows, row, column->nested)
					    : column->get(rows, row, column->arg);

	if (value.type == VALUE_REAL && !isfinite(value.as_real))
		return value_unknown();
	if (column->needs & ~snapshot->capabilities &&
	    column->needs & ~row_capabilities(rows, row)) {
		if (!sum || !(value_number(value) > 0))
			return value_unknown();
		value.certainty = PARTIAL;
	} else if (sum && snapshot->incomplete && value.certainty == CERTAIN) {
		value.certainty = AT_LEAST;
	}
	return value;
}

struct value rows_get(struct rows *rows, const struct row *row, const char *key)
{
	const struct column *column = rows_column(rows, key);

	return column ? rows_value(rows, row, column) : value_unknown();
}

int rows_find(const struct rows *rows, uint64_t id)
{
	for (uint32_t i = 0; i < rows->count; i++)
		if (rows->row[i].id == id)
			return (int)i;
	return -1;
}

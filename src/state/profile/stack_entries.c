/* SPDX-License-Identifier: MIT */
#include "state/profile/stack_entries.h"

#include "state/public/stat_table.h"

static void add_to_entry(struct stat_table *table, uint64_t key, struct callstack *stack,
			 const struct hist *time)
{
	struct stat_entry *entry = stat_table_get(table, key);

	if (!entry->stack)
		entry->stack = callstack_ref(stack);
	entry->time.total_ns += time->total_ns;
	entry->time.count += time->count;
	entry->time.max_ns = MAX(entry->time.max_ns, time->max_ns);
}

void stack_entries_add(struct stat_table *table, enum profile_kind kind, struct callstack *stack,
		       uint64_t ns, uint64_t count)
{
	add_to_entry(table, stat_key_of_stack(kind, stack), stack,
		     &(struct hist){ .count = count, .total_ns = ns });
}

void stack_entries_add_sleep(struct stat_table *table, struct callstack *stack, uint64_t ns,
			     uint64_t whole_ns, bool counts)
{
	add_to_entry(table, stat_key_of_stack(PROFILE_SLEEP, stack), stack,
		     &(struct hist){ .count = counts, .total_ns = ns, .max_ns = whole_ns });
}

uint32_t stack_entries_count(const struct stat_table *table)
{
	uint32_t count = 0;

	stat_table_for_each(entry, table)
		count += stat_kind(entry) == STAT_STACK;
	return count;
}

static int longest_first(const void *a, const void *b)
{
	const struct stat_entry *x = *(struct stat_entry *const *)a;
	const struct stat_entry *y = *(struct stat_entry *const *)b;

	if (x->time.total_ns != y->time.total_ns)
		return x->time.total_ns > y->time.total_ns ? -1 : 1;
	return x->key < y->key ? -1 : 1;
}

static void add_without_callers(struct stat_table *table, const struct stat_entry *entry,
				bool has_room)
{
	const struct callstack *whole = entry->stack;
	uint32_t depth = whole->own + 1;
	struct callstack *inner =
		callstack_new(whole->frames, depth, whole->truncated || depth < whole->depth);
	uint64_t key = stat_key_of_stack(stat_variant(entry), inner);

	if (has_room || stat_table_find(table, key))
		add_to_entry(table, key, inner, &entry->time);
	else
		add_to_entry(table, stat_key(STAT_STACK, stat_variant(entry), STAT_FOLDED), NULL,
			     &entry->time);
	callstack_unref(inner);
}

void stack_entries_trim(struct stat_table *table, uint32_t kept)
{
	g_autoptr(GPtrArray) entries = g_ptr_array_new();
	struct stat_table trimmed = { 0 };

	stat_table_for_each(entry, table)
		if (stat_kind(entry) == STAT_STACK)
			g_ptr_array_add(entries, entry);
	g_ptr_array_sort(entries, longest_first);
	for (guint i = 0; i < entries->len; i++) {
		const struct stat_entry *entry = entries->pdata[i];

		if (i < kept / 2 || !entry->stack)
			add_to_entry(&trimmed, entry->key, entry->stack, &entry->time);
		else
			add_without_callers(&trimmed, entry, trimmed.count < kept);
	}
	stat_table_merge(&trimmed, table, STAT_ALL & ~(1U << STAT_STACK));
	stat_table_clear(table);
	*table = trimmed;
}

/* SPDX-License-Identifier: MIT */
#include "views/table.h"

#include <string.h>

const struct table *const *table_list(void)
{
	static const struct table *const tables[] = {
		&table_threads,
		&table_processes,
		&table_commands,
		&table_cgroups,
		&table_cpus,
		&table_syscalls,
		&table_irqs,
		&table_waits,
		&table_stalls,
		&table_findings,
		&table_files,
		&table_disks,
		&table_counters,
		&table_events,
		&table_spans,
		&table_slow_spans,
		&table_behind,
		&table_behind_commands,
		&table_sleeps,
		&table_disk_users,
		&table_errors,
		&table_exits,
		&table_locks,
		&table_longest,
		&table_memory,
		&table_peers,
		&table_stacks,
		&table_functions,
		&table_new_findings,
		&table_command_changes,
		&table_function_changes,
		&table_syscall_changes,
		&table_peer_changes,
		NULL,
	};

	return tables;
}

const struct table *table_find(const char *name)
{
	const struct table *const *table = table_list();

	while (*table && strcmp((*table)->name, name) != 0)
		table++;
	return *table;
}

const struct column *table_column(const struct table *table, const char *key)
{
	for (const struct column *const *set = table->columns; *set; set++)
		for (const struct column *column = *set; column->key; column++)
			if (!strcmp(column->key, key))
				return column;
	return NULL;
}

const struct column *table_column_at(const struct table *table, size_t index)
{
	for (const struct column *const *set = table->columns; *set; set++)
		for (const struct column *column = *set; column->key; column++)
			if (!index--)
				return column;
	return NULL;
}

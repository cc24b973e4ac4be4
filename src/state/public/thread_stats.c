/* SPDX-License-Identifier: MIT */
#include "state/public/thread_stats.h"

#include "base/label.h"
#include "state/public/callstack.h"
#include "state/public/stat_table.h"

struct actor actor_of_command(const char *command)
{
	struct actor actor = { g_str_hash(command), NO_ID, "", ACTOR_COMMAND, POLICY_UNKNOWN, 0 };

	g_strlcpy(actor.name, command, sizeof(actor.name));
	return actor;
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

const char *thread_stats_waiting_on(const struct thread_stats *stats)
{
	const struct stat_entry *largest = NULL;

	stat_table_for_each(entry, &stats->stat_table)
		if (stat_kind(entry) == STAT_HELD_UP && entry->label &&
		    (!largest || entry->time.total_ns > largest->time.total_ns))
			largest = entry;
	return largest ? largest->label : NULL;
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
	stats->counters = (struct thread_counters){ 0 };
	hist_reset(&stats->latency);
	hist_reset(&stats->irq_latency);
	stat_table_reset(&stats->stat_table);
}

size_t thread_stats_packed_size(const struct thread_stats *stats)
{
	size_t cells = stats->latency.used + stats->irq_latency.used;

	stat_table_for_each(entry, &stats->stat_table)
		cells += entry->time.used;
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
		if (stat_kind(&rows[i]) == STAT_STACK)
			callstack_ref(rows[i].stack);
		cells = hist_pack(&rows[i].time, &from->stat_table.rows[i].time, cells);
	}
}

void thread_stats_release_packed(struct thread_stats *stats)
{
	stat_table_for_each(entry, &stats->stat_table) {
		label_unref(entry->label);
		if (stat_kind(entry) == STAT_STACK)
			callstack_unref(entry->stack);
	}
}

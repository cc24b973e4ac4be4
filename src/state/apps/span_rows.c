/* SPDX-License-Identifier: MIT */
#include "state/apps/span_rows.h"

#include "base/hash.h"
#include "state/apps/app_owners.h"

#define FOLDED_INDEX UINT32_MAX

struct span_stats {
	struct hist time;
	struct span_parts parts;
	uint32_t slowest_count;
	struct span_instance slowest[SPAN_SLOWEST];
};

/* What a row times. */
struct span_subject {
	uint32_t index;
	uint32_t execs; /* of its process, for an address that is in no known binary */
	struct ust_code_site function;
};

struct span_row {
	struct span_subject subject;
	struct app_process *process;
	struct cds_list_head link;
	struct span_stats stats[PERIOD_COUNT];
};

static uint64_t key_of(const struct span_subject *subject)
{
	return hash_mix((uint64_t)subject->execs << 32 | subject->index,
			site_hash(subject->function));
}

static struct span_row *find_row(struct apps *apps, struct app_process *process,
				 const struct span_subject *subject)
{
	struct span_row *row = intmap_get(&process->spans, key_of(subject));

	if (G_LIKELY(row))
		return row;
	if (!owners_is_overflow(apps, process) && apps->span_rows >= SPAN_ROW_LIMIT)
		return find_row(apps, owners_overflow(apps, process), subject);
	/* A bare address means nothing outside its own process. */
	if (owners_is_overflow(apps, process) && subject->index == apps->function_index &&
	    (process->spans.count >= OVERFLOW_ROWS || !subject->function.binary))
		return find_row(apps, process, &(struct span_subject){ .index = FOLDED_INDEX });
	row = g_new0(struct span_row, 1);
	row->subject = (struct span_subject){ .index = subject->index, .execs = subject->execs };
	site_set(&row->subject.function, subject->function);
	row->process = process;
	cds_list_add_tail(&row->link, &apps->idle_spans);
	intmap_put(&process->spans, key_of(subject), row);
	apps->span_rows++;
	return row;
}

static void forget_slowest(struct span_stats *stats)
{
	while (stats->slowest_count)
		label_unref(stats->slowest[--stats->slowest_count].text);
}

static void row_free(struct apps *apps, struct span_row *row)
{
	cds_list_del(&row->link);
	for (int period = 0; period < PERIOD_COUNT; period++) {
		hist_clear(&row->stats[period].time);
		forget_slowest(&row->stats[period]);
	}
	site_set(&row->subject.function, (struct ust_code_site){ 0 });
	apps->span_rows--;
	g_free(row);
}

static void add_parts(struct span_parts *into, const struct span_parts *from)
{
	into->run_ns += from->run_ns;
	into->wait_ns += from->wait_ns;
	into->sleep_ns += from->sleep_ns;
	into->blocked_ns += from->blocked_ns;
	into->unknown_ns += from->unknown_ns;
	into->held_up_ns += from->held_up_ns;
}

static struct span_instance *keep_if_slow(struct span_stats *stats,
					  const struct span_instance *span)
{
	uint32_t place = stats->slowest_count;

	while (place && stats->slowest[place - 1].duration_ns < span->duration_ns)
		place--;
	if (place == SPAN_SLOWEST)
		return NULL;
	if (stats->slowest_count == SPAN_SLOWEST)
		label_unref(stats->slowest[SPAN_SLOWEST - 1].text);
	else
		stats->slowest_count++;
	for (uint32_t i = stats->slowest_count - 1; i > place; i--)
		stats->slowest[i] = stats->slowest[i - 1];
	stats->slowest[place] = *span;
	label_ref(span->text);
	return &stats->slowest[place];
}

static void merge_stats(struct span_stats *into, const struct span_stats *from)
{
	hist_merge(&into->time, &from->time);
	add_parts(&into->parts, &from->parts);
	for (uint32_t i = 0; i < from->slowest_count; i++)
		keep_if_slow(into, &from->slowest[i]);
}

static void merge_row(struct apps *apps, struct span_row *into, const struct span_row *from)
{
	for (int period = 0; period < PERIOD_COUNT; period++)
		merge_stats(&into->stats[period], &from->stats[period]);
	if (from->stats[PERIOD_INTERVAL].time.count)
		cds_list_move(&into->link, &apps->active_spans);
}

struct span_instance *span_rows_add(struct apps *apps, struct app_process *process, uint32_t index,
				    uint64_t address, const struct span_instance *span)
{
	struct span_subject subject = { .index = index };

	if (index == apps->function_index) {
		subject.function = mappings_find(process->mappings, address);
		subject.execs = subject.function.binary ? 0 : process->execs;
	}

	struct span_row *row = find_row(apps, process, &subject);
	struct span_stats *stats = &row->stats[PERIOD_INTERVAL];

	if (G_UNLIKELY(!stats->time.count))
		cds_list_move(&row->link, &apps->active_spans);
	hist_add(&stats->time, span->duration_ns);
	add_parts(&stats->parts, &span->parts);
	return keep_if_slow(stats, span);
}

void span_rows_move(struct apps *apps, struct app_process *into, struct app_process *from)
{
	intmap_for_each(entry, &from->spans) {
		struct span_row *row = entry->value;

		if (into)
			merge_row(apps, find_row(apps, into, &row->subject), row);
		row_free(apps, row);
	}
	intmap_clear(&from->spans, NULL);
}

void span_rows_locate(struct apps *apps)
{
	g_autoptr(GPtrArray) unplaced = g_ptr_array_new();
	struct span_row *row;

	cds_list_for_each_entry(row, &apps->active_spans, link)
		if (row->subject.index == apps->function_index && !row->subject.function.binary &&
		    row->subject.execs == row->process->execs)
			g_ptr_array_add(unplaced, row);
	for (uint32_t i = 0; i < unplaced->len; i++) {
		row = unplaced->pdata[i];

		struct span_subject placed = {
			.index = apps->function_index,
			.function =
				mappings_find(row->process->mappings, row->subject.function.offset),
		};

		if (!placed.function.binary)
			continue;
		intmap_remove(&row->process->spans, key_of(&row->subject));
		merge_row(apps, find_row(apps, row->process, &placed), row);
		row_free(apps, row);
	}
}

static void fill_record(struct apps *apps, const struct span_row *row,
			const struct span_stats *stats, struct span_record *record)
{
	record->owner = owner_of(apps, row->process);
	if (row->subject.index == FOLDED_INDEX)
		record->name = label_ref(apps->folded_name->text);
	else if (row->subject.index < apps->span_count)
		record->name = label_ref(apps->span_names[row->subject.index]);
	record->function = site_place(row->subject.function);
	hist_pack(&record->time, &stats->time, g_new(uint64_t, stats->time.used));
	record->parts = stats->parts;
	record->slowest_count = stats->slowest_count;
	memcpy(record->slowest, stats->slowest, sizeof(record->slowest));
	for (uint32_t i = 0; i < record->slowest_count; i++)
		label_ref(record->slowest[i].text);
}

void span_rows_report(struct apps *apps, enum app_period period, struct app_report *report)
{
	struct cds_list_head *rows =
		period == PERIOD_TOTAL ? &apps->idle_spans : &apps->active_spans;
	struct span_row *row;
	uint32_t count = 0;

	cds_list_for_each_entry(row, rows, link)
		count += !!row->stats[period].time.count;
	report->spans = g_new0(struct span_record, count);
	cds_list_for_each_entry(row, rows, link) {
		const struct span_stats *stats = &row->stats[period];

		if (!stats->time.count)
			continue;
		fill_record(apps, row, stats, &report->spans[report->span_count++]);
		report->bytes += sizeof(struct span_record) + stats->time.used * sizeof(uint64_t);
		for (uint32_t i = 0; i < stats->slowest_count; i++)
			report->bytes += strlen(stats->slowest[i].text ?: "");
	}
}

void span_rows_next_interval(struct apps *apps, bool keep)
{
	struct span_row *row, *next;

	cds_list_for_each_entry_safe(row, next, &apps->active_spans, link) {
		struct span_stats *stats = &row->stats[PERIOD_INTERVAL];

		if (keep)
			merge_stats(&row->stats[PERIOD_TOTAL], stats);
		hist_reset(&stats->time);
		stats->parts = (struct span_parts){ 0 };
		forget_slowest(stats);
		cds_list_move(&row->link, &apps->idle_spans);
	}
}

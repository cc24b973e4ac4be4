/* SPDX-License-Identifier: MIT */
/* Adds up applications' counters, events and spans. A copy is a sum of one. */
#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "base/hash.h"
#include "base/label.h"
#include "history/stored_interval.h"
#include "history/sum_parts.h"
#include "state/public/payload_copy.h"

static void set_label(char **place, char *label)
{
	label_take(place, label_ref(label));
}

static void set_place(struct code_place *place, const struct code_place *from)
{
	set_label(&place->binary, from->binary);
	set_label(&place->build_id, from->build_id);
	place->offset = from->offset;
}

static void add_counter(struct counter_record *sum, const struct counter_record *part,
			uint64_t length_ns)
{
	sum->owner = part->owner;
	sum->id = part->id;
	set_label(&sum->provider, part->provider);
	set_label(&sum->name, part->name);
	sum->value = part->value;
	sum->exited = part->exited;
	if (!part->has_delta)
		return;
	/*
	 * One that began within the totals has their whole length, as it has its first interval's.
	 */
	if (sum->has_delta ? sum->delta_ns : part->delta_ns)
		sum->delta_ns += part->delta_ns ?: length_ns;
	sum->has_delta = true;
	sum->delta = (int64_t)((uint64_t)sum->delta + (uint64_t)part->delta);
}

static void add_field_stats(struct event_record *event, const struct field_stats *part)
{
	for (uint32_t i = 0; i < event->stats_count; i++) {
		struct field_stats *sum = &event->stats[i];

		if (g_strcmp0(sum->name, part->name) != 0 || sum->min.type != part->min.type)
			continue;
		if (part->count && (!sum->count || field_is_less(&part->min, &sum->min)))
			sum->min = part->min;
		if (part->count && (!sum->count || field_is_less(&sum->max, &part->max)))
			sum->max = part->max;
		sum->sum += part->sum;
		sum->count += part->count;
		return;
	}
	if (event->stats_count == FIELD_LIMIT)
		return;
	event->stats = g_renew(struct field_stats, event->stats, event->stats_count + 1);
	event->stats[event->stats_count++] = *part;
	label_ref(part->name);
}

static void add_event(struct event_record *sum, const struct event_record *part)
{
	sum->owner = part->owner;
	set_label(&sum->name, part->name);
	set_place(&sum->place, &part->place);
	sum->count += part->count;
	sum->last_ns = part->last_ns ?: sum->last_ns;
	if (part->has_last) {
		g_free(sum->last);
		sum->has_last = true;
		sum->last = payload_copy(part->last, part->last_count);
		sum->last_count = part->last_count;
	}
	for (uint32_t i = 0; i < part->stats_count; i++)
		add_field_stats(sum, &part->stats[i]);
}

static int slowest_first(const void *a, const void *b)
{
	const struct span_instance *x = a, *y = b;

	return LARGER_FIRST(x->duration_ns, y->duration_ns)
		       ?: LARGER_FIRST(y->start_ns, x->start_ns);
}

static void add_span(struct span_record *sum, const struct span_record *part)
{
	struct span_instance slowest[2 * SPAN_SLOWEST];
	uint32_t count = sum->slowest_count + part->slowest_count;

	sum->owner = part->owner;
	set_label(&sum->name, part->name);
	set_place(&sum->function, &part->function);
	hist_merge(&sum->time, &part->time);
	sum->parts.run_ns += part->parts.run_ns;
	sum->parts.wait_ns += part->parts.wait_ns;
	sum->parts.sleep_ns += part->parts.sleep_ns;
	sum->parts.blocked_ns += part->parts.blocked_ns;
	sum->parts.unknown_ns += part->parts.unknown_ns;
	sum->parts.held_up_ns += part->parts.held_up_ns;
	for (uint32_t i = 0; i < part->slowest_count; i++)
		label_ref(part->slowest[i].text);
	memcpy(slowest, sum->slowest, sizeof(sum->slowest));
	memcpy(slowest + sum->slowest_count, part->slowest, sizeof(part->slowest));
	qsort(slowest, count, sizeof(*slowest), slowest_first);
	memcpy(sum->slowest, slowest, sizeof(sum->slowest));
	sum->slowest_count = MIN(count, SPAN_SLOWEST);
	for (uint32_t i = SPAN_SLOWEST; i < count; i++)
		label_unref(slowest[i].text);
}

static uint64_t key_of(const struct app_owner *owner, const char *name)
{
	return hash_mix(hash_mix(owner->process_id, owner->process_id ? 0 : hash_text(owner->comm)),
			hash_text(name));
}

void app_sums_add(struct app_sums *sums, const struct snapshot *interval, uint64_t *left_out)
{
	const struct app_report *report = interval->apps;
	void *sum;

	if (!report)
		return;
	sums->any = true;
	sums->counters_left_out = MAX(sums->counters_left_out, report->counters_left_out);
	for (uint32_t i = 0; i < report->counter_count; i++) {
		const struct counter_record *part = &report->counters[i];

		if ((sum = sum_row(&sums->counters, part->id, sizeof(*part),
				   &sums->counters_left_out)))
			add_counter(sum, part, interval->end_ns - interval->start_ns);
	}
	for (uint32_t i = 0; i < report->event_count; i++) {
		const struct event_record *part = &report->events[i];

		if ((sum = sum_row(&sums->events, key_of(&part->owner, part->name), sizeof(*part),
				   &left_out[LEFT_OUT_FIELDS])))
			add_event(sum, part);
	}
	for (uint32_t i = 0; i < report->span_count; i++) {
		const struct span_record *part = &report->spans[i];
		uint64_t key = hash_mix(key_of(&part->owner, part->name ?: part->function.binary),
					part->function.offset);

		if ((sum = sum_row(&sums->spans, key, sizeof(*part), &left_out[LEFT_OUT_SPANS])))
			add_span(sum, part);
	}
}

static struct app_report *new_report(const struct app_sums *sums)
{
	struct app_report *report = g_new0(struct app_report, 1);

	report->counters = g_new0(struct counter_record, sums->counters.count);
	report->events = g_new0(struct event_record, sums->events.count);
	report->spans = g_new0(struct span_record, sums->spans.count);
	report->counters_left_out = sums->counters_left_out;
	return report;
}

void app_sums_report(const struct app_sums *sums, struct snapshot *totals)
{
	if (!sums->any)
		return;

	struct app_report *report = totals->apps = new_report(sums);

	intmap_for_each(entry, &sums->counters)
		add_counter(&report->counters[report->counter_count++], entry->value, 0);
	intmap_for_each(entry, &sums->events)
		add_event(&report->events[report->event_count++], entry->value);
	intmap_for_each(entry, &sums->spans)
		add_span(&report->spans[report->span_count++], entry->value);
}

/* A report knows how to free its rows, so they are moved into one. */
void app_sums_clear(struct app_sums *sums)
{
	struct app_report *report = new_report(sums);

	intmap_for_each(entry, &sums->counters)
		report->counters[report->counter_count++] = *(struct counter_record *)entry->value;
	intmap_for_each(entry, &sums->events)
		report->events[report->event_count++] = *(struct event_record *)entry->value;
	intmap_for_each(entry, &sums->spans)
		report->spans[report->span_count++] = *(struct span_record *)entry->value;
	app_report_free(report);
	intmap_clear(&sums->counters, g_free);
	intmap_clear(&sums->events, g_free);
	intmap_clear(&sums->spans, g_free);
}

/* SPDX-License-Identifier: MIT */
#include "state/apps/payload_stats.h"

#include <math.h>

#include "base/label.h"
#include "state/public/payload_copy.h"

#define PAYLOAD_SIZE_LIMIT (256U << 10)
#define TRACKED_FIELD_LIMIT 32

struct tracked_field {
	const char *source; /* the decoder's own name for it, which spares comparing the text */
	struct field_stats stats;
};

void payload_decode(struct payload_fields *fields, const struct event *event)
{
	const struct payload_decoder *decoder = event->payload.decoder;

	fields->count = decoder ? decoder->decode(decoder, event->payload.data, event->payload.size,
						  fields->items)
				: 0;
}

/* The index of the field after this one and its members. */
static uint32_t skip_field(const struct payload_fields *fields, uint32_t index)
{
	int depth = 0;

	do {
		uint8_t type = fields->items[index++].type;

		depth += (type == FIELD_STRUCT || type == FIELD_ARRAY) - (type == FIELD_END);
	} while (depth > 0 && index < fields->count);
	return index;
}

const struct field *payload_find(const struct payload_fields *fields, const char *name)
{
	for (uint32_t i = 0; i < fields->count; i = skip_field(fields, i))
		if (fields->items[i].name && !strcmp(fields->items[i].name, name))
			return &fields->items[i];
	return NULL;
}

static bool is_integer(const struct field *field)
{
	return field->type == FIELD_SIGNED || field->type == FIELD_UNSIGNED;
}

uint64_t payload_integer(const struct payload_fields *fields, const char *name)
{
	const struct field *field = payload_find(fields, name);

	return field && is_integer(field) ? field->as_unsigned : 0;
}

char *payload_label(const struct payload_fields *fields, const char *name, size_t limit)
{
	const struct field *field = payload_find(fields, name);

	if (!field || field->type != FIELD_STRING || !field->length || field->length > limit)
		return NULL;
	return g_ref_string_new_len(field->as_string, field->length);
}

bool payload_grow(struct kept_payload *kept, uint32_t size, struct mem_budget *budget)
{
	if (size > PAYLOAD_SIZE_LIMIT)
		return false;

	uint32_t capacity = 1U << g_bit_storage((size - 1) | 31);

	if (!mem_budget_take(budget, capacity - kept->capacity))
		return false;
	g_free(kept->data);
	kept->data = g_malloc(capacity);
	kept->capacity = capacity;
	return true;
}

void payload_clear(struct kept_payload *kept, struct mem_budget *budget)
{
	mem_budget_give(budget, kept->capacity);
	g_free(kept->data);
	*kept = (struct kept_payload){ 0 };
}

size_t payload_report(const struct kept_payload *kept, struct payload_fields *room,
		      struct event_record *record)
{
	record->has_last = !kept->missing;
	if (kept->missing || !kept->decoder)
		return 0;

	uint32_t count =
		kept->decoder->decode(kept->decoder, kept->data ?: "", kept->size, room->items);

	record->last = payload_copy(room->items, count);
	record->last_count = count;
	return payload_copy_size(room->items, count);
}

static double real_of(const struct field *field)
{
	if (field->type == FIELD_SIGNED)
		return (double)field->as_signed;
	return field->type == FIELD_UNSIGNED ? (double)field->as_unsigned : field->as_real;
}

static void widen(struct field_stats *stats, const struct field *min, const struct field *max)
{
	if (!stats->count || field_is_less(min, &stats->min))
		stats->min.as_unsigned = min->as_unsigned;
	if (!stats->count || field_is_less(&stats->max, max))
		stats->max.as_unsigned = max->as_unsigned;
}

static struct tracked_field *track(struct payload_stats *stats, const char *name, uint8_t type,
				   struct mem_budget *budget)
{
	for (uint32_t i = 0; i < stats->count; i++)
		if (stats->items[i].stats.min.type == type &&
		    !strcmp(stats->items[i].stats.name, name))
			return &stats->items[i];
	if (stats->count == TRACKED_FIELD_LIMIT ||
	    !mem_budget_take(budget, sizeof(*stats->items) + strlen(name)))
		return NULL;
	stats->items = g_renew(struct tracked_field, stats->items, stats->count + 1);
	stats->items[stats->count] = (struct tracked_field){
		.stats = { .name = g_ref_string_new(name), .min.type = type, .max.type = type },
	};
	return &stats->items[stats->count++];
}

bool payload_stats_add(struct payload_stats *stats, const struct payload_fields *fields,
		       struct mem_budget *budget, uint64_t *left_out)
{
	uint32_t position = 0;

	for (uint32_t i = 0; i < fields->count; i = skip_field(fields, i)) {
		const struct field *field = &fields->items[i];

		/* The mean of addresses or of bit masks means nothing. */
		if (!field->name || (is_integer(field) ? field->hex : field->type != FIELD_REAL))
			continue;
		if (position == TRACKED_FIELD_LIMIT) {
			++*left_out;
			continue;
		}

		struct tracked_field *tracked =
			position < stats->count ? &stats->items[position] : NULL;
		double value = real_of(field);

		position++;
		if (G_UNLIKELY(!tracked || tracked->source != field->name ||
			       tracked->stats.min.type != field->type))
			tracked = track(stats, field->name, field->type, budget);
		*left_out += !tracked;
		if (!tracked || !isfinite(value))
			continue;
		tracked->source = field->name;
		widen(&tracked->stats, field, field);
		tracked->stats.sum += value;
		tracked->stats.count++;
	}
	return position;
}

void payload_stats_merge(struct payload_stats *into, const struct payload_stats *from,
			 struct mem_budget *budget)
{
	for (uint32_t i = 0; i < from->count; i++) {
		const struct field_stats *part = &from->items[i].stats;
		struct tracked_field *sum =
			part->count ? track(into, part->name, part->min.type, budget) : NULL;

		if (!sum)
			continue;
		widen(&sum->stats, &part->min, &part->max);
		sum->stats.sum += part->sum;
		sum->stats.count += part->count;
	}
}

void payload_stats_reset(struct payload_stats *stats)
{
	for (uint32_t i = 0; i < stats->count; i++) {
		stats->items[i].stats.sum = 0;
		stats->items[i].stats.count = 0;
	}
}

void payload_stats_clear(struct payload_stats *stats, struct mem_budget *budget)
{
	for (uint32_t i = 0; i < stats->count; i++) {
		mem_budget_give(budget, sizeof(*stats->items) + strlen(stats->items[i].stats.name));
		label_unref(stats->items[i].stats.name);
	}
	g_free(stats->items);
	*stats = (struct payload_stats){ 0 };
}

size_t payload_stats_report(const struct payload_stats *stats, struct event_record *record)
{
	record->stats = g_new(struct field_stats, stats->count);
	for (uint32_t i = 0; i < stats->count; i++) {
		if (!stats->items[i].stats.count)
			continue;
		record->stats[record->stats_count++] = stats->items[i].stats;
		label_ref(stats->items[i].stats.name);
	}
	return stats->count * sizeof(struct field_stats);
}

/* SPDX-License-Identifier: MIT */
#include "views/trend.h"

#include <math.h>
#include <stdlib.h>

struct trend_point {
	uint64_t id;
	double number;
};

/* One interval's values, sorted by row id. Most are zero, and those are left out. */
struct trend_slot {
	uint64_t sequence;
	GArray *points;
	bool unknown;
};

struct trend {
	const struct table *table;
	struct scope scope;
	char *key;
	struct trend_slot slots[TREND_LENGTH];
};

struct trend *trend_new(const struct table *table, struct scope scope, const char *key)
{
	struct trend *trend = g_new0(struct trend, 1);

	trend->table = table;
	trend->scope = scope;
	trend->key = g_strdup(key);
	return trend;
}

void trend_free(struct trend *trend)
{
	if (!trend)
		return;
	for (size_t i = 0; i < TREND_LENGTH; i++)
		if (trend->slots[i].points)
			g_array_unref(trend->slots[i].points);
	g_free(trend->key);
	g_free(trend);
}

static int compare_points(const void *first, const void *second)
{
	const struct trend_point *a = first, *b = second;

	return (a->id > b->id) - (a->id < b->id);
}

static struct trend_slot measure(const struct trend *trend, struct snapshot *interval)
{
	struct rows *rows = rows_build_active(trend->table, interval, trend->scope);
	const struct column *column = rows_column(rows, trend->key);
	struct trend_slot slot = {
		.sequence = interval->sequence,
		.points = g_array_new(false, false, sizeof(struct trend_point)),
		.unknown =
			!column || (column->needs | trend->table->needs) & ~interval->capabilities,
	};

	for (uint32_t i = 0; !slot.unknown && i < rows->count; i++) {
		const struct row *row = &rows->row[i];
		struct trend_point point = { row->id, value_number(rows_value(rows, row, column)) };

		if (point.number != 0 && !isnan(point.number))
			g_array_append_val(slot.points, point);
	}
	g_array_sort(slot.points, compare_points);
	rows_free(rows);
	return slot;
}

static double value_in(const struct trend_slot *slot, uint64_t row_id)
{
	const struct trend_point wanted = { .id = row_id }, *found = NULL;

	if (slot->unknown)
		return NAN;
	if (slot->points->len)
		found = bsearch(&wanted, slot->points->data, slot->points->len, sizeof(wanted),
				compare_points);
	return found ? found->number : 0;
}

bool trend_recall(const struct trend *trend, uint64_t sequence, uint64_t row_id, double *value)
{
	const struct trend_slot *slot = &trend->slots[sequence % TREND_LENGTH];

	if (slot->sequence != sequence || !slot->points)
		return false;
	*value = value_in(slot, row_id);
	return true;
}

double trend_value(struct trend *trend, struct snapshot *interval, uint64_t row_id)
{
	struct trend_slot *slot = &trend->slots[interval->sequence % TREND_LENGTH];

	if (slot->sequence != interval->sequence)
		g_clear_pointer(&slot->points, g_array_unref);
	if (!slot->points)
		*slot = measure(trend, interval);
	return value_in(slot, row_id);
}

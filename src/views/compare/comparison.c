/* SPDX-License-Identifier: MIT */
#include "views/compare/comparison.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

static guint hash_names(const void *key)
{
	const struct named_rates *row = key;
	guint hash = 0;

	for (size_t i = 0; i < COMPARED_NAMES; i++)
		hash = 31 * hash + g_str_hash(row->names[i] ?: "");
	return hash;
}

static gboolean have_same_names(const void *first, const void *second)
{
	const struct named_rates *a = first, *b = second;

	for (size_t i = 0; i < COMPARED_NAMES; i++)
		if (g_strcmp0(a->names[i], b->names[i]) != 0)
			return false;
	return true;
}

static void free_row(void *data)
{
	struct named_rates *row = data;

	for (size_t i = 0; i < COMPARED_NAMES; i++)
		g_free(row->names[i]);
	g_free(row);
}

/* A figure that was traced for only a part of the time has no rate. */
static bool was_traced(const struct comparison *comparison, const struct compared_figure *figure,
		       const struct snapshot *snapshot)
{
	uint32_t needs;

	if (!figure->keys[0] || snapshot->end_ns == snapshot->start_ns)
		return false;
	needs = comparison->needs | comparison->source->needs |
		table_column(comparison->source, figure->keys[0])->needs;
	return !(needs & ~snapshot->capabilities);
}

static struct named_rates *sum_for(struct rate_set *set, const struct comparison *comparison,
				   struct rows *rows, const struct row *row)
{
	struct named_rates wanted = set->absent, *sum;

	for (size_t i = 0; i < COMPARED_NAMES && comparison->names[i]; i++) {
		struct value name = rows_get(rows, row, comparison->names[i]);

		wanted.names[i] = name.type == VALUE_TEXT ? (char *)name.as_text : NULL;
	}
	sum = g_hash_table_lookup(set->rows, &wanted);
	if (sum)
		return sum;
	sum = g_memdup2(&wanted, sizeof(wanted));
	for (size_t i = 0; i < COMPARED_NAMES; i++)
		sum->names[i] = g_strdup(wanted.names[i]);
	g_hash_table_add(set->rows, sum);
	return sum;
}

static void add_column(struct named_rates *sum, size_t figure, struct rows *rows,
		       const struct row *row, const char *key)
{
	const struct column *column = rows_column(rows, key);
	struct value value = rows_value(rows, row, column);
	double length_ns = (double)(rows->snapshot->end_ns - rows->snapshot->start_ns);
	double scale = column->unit == UNIT_NS ? 100 : NS_PER_S;

	sum->rates[figure] +=
		value.certainty == PARTIAL ? NAN : value_number(value) * scale / length_ns;
	sum->lower_bound |= value.certainty == AT_LEAST;
}

void rate_set_init(struct rate_set *set, const struct comparison *comparison,
		   struct snapshot *snapshot, struct scope scope)
{
	struct rows *rows = rows_build(comparison->source, snapshot, scope);
	const struct compared_figure *figures = comparison->figures;

	*set = (struct rate_set){ .rows = g_hash_table_new_full(hash_names, have_same_names,
								free_row, NULL),
				  .absent.lower_bound = snapshot->incomplete };
	for (size_t i = 0; i < COMPARED_FIGURES; i++)
		set->absent.rates[i] = was_traced(comparison, &figures[i], snapshot) ? 0 : NAN;
	for (const struct row *row = rows->row; rows->count && row < rows->row + rows->count;
	     row++) {
		struct named_rates *sum = sum_for(set, comparison, rows, row);

		for (size_t i = 0; i < COMPARED_FIGURES; i++)
			for (size_t k = 0; k < G_N_ELEMENTS(figures->keys) && figures[i].keys[k] &&
					   !isnan(sum->rates[i]);
			     k++)
				add_column(sum, i, rows, row, figures[i].keys[k]);
	}
	rows_free(rows);
}

void rate_set_clear(struct rate_set *set)
{
	g_clear_pointer(&set->rows, g_hash_table_unref);
}

const struct named_rates *rate_set_find(const struct rate_set *set, const struct named_rates *like)
{
	return g_hash_table_lookup(set->rows, like) ?: &set->absent;
}

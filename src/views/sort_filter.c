/* SPDX-License-Identifier: MIT */
/* Sorting and filtering, the same for every table. */
#include <stdlib.h>
#include <string.h>

#include "views/builder.h"
#include "views/cell.h"

struct sort_item {
	struct value value;
	struct value tie;
	struct row row;
};

/* An object sorts by its first member if that is a number. Other trees sort by their text. */
static struct value sort_value(struct rows *rows, const struct row *row,
			       const struct column *column)
{
	struct value value = rows_value(rows, row, column);

	if (value.type != VALUE_FIELDS && value.type != VALUE_ROWS)
		return value;
	if (value.type == VALUE_FIELDS && value.field_count &&
	    value_number(value_of_field(value.as_fields)) >= -G_MAXDOUBLE)
		return value_of_field(value.as_fields);

	g_autoptr(GString) text = g_string_new(NULL);

	cell_append(text, rows, row, column, CHARSET_UTF8);
	return value_text(text->len ? rows_keep(rows, text->str) : NULL);
}

static int compare_values(const struct value *a, const struct value *b, int direction)
{
	if (a->type == VALUE_UNKNOWN || b->type == VALUE_UNKNOWN)
		return (a->type == VALUE_UNKNOWN) - (b->type == VALUE_UNKNOWN);
	return direction * value_compare(*a, *b);
}

static int compare_items(const void *first, const void *second, void *direction)
{
	const struct sort_item *a = *(const struct sort_item *const *)first;
	const struct sort_item *b = *(const struct sort_item *const *)second;
	int order = compare_values(&a->value, &b->value, *(int *)direction);

	if (!order)
		order = compare_values(&a->tie, &b->tie, 1);
	if (order)
		return order;
	/* Ties go by id, so that equal rows keep their places from one snapshot to the next. */
	if (a->row.pid != b->row.pid)
		return (uint32_t)a->row.pid < (uint32_t)b->row.pid ? -1 : 1;
	if (a->row.tid != b->row.tid)
		return (uint32_t)a->row.tid < (uint32_t)b->row.tid ? -1 : 1;
	return (a->row.id > b->row.id) - (a->row.id < b->row.id);
}

void rows_sort(struct rows *rows, const struct column *column, bool reverse)
{
	if (!column || rows->count < 2)
		return;

	const struct column *tie = rows->table->sort ? rows_column(rows, rows->table->sort) : NULL;
	g_autofree struct sort_item *items = g_new(struct sort_item, rows->count);
	g_autofree struct sort_item **order = g_new(struct sort_item *, rows->count);
	int direction = reverse ? -1 : 1;

	for (uint32_t i = 0; i < rows->count; i++) {
		const struct row *row = &rows->row[i];

		items[i].value = sort_value(rows, row, column);
		items[i].tie = tie && tie != column ? sort_value(rows, row, tie) : value_unknown();
		items[i].row = *row;
		order[i] = &items[i];
	}
	qsort_r(order, rows->count, sizeof(*order), compare_items, &direction);
	for (uint32_t i = 0; i < rows->count; i++)
		rows->row[i] = order[i]->row;
}

static bool contains(const char *clean, const char *folded)
{
	if (g_str_is_ascii(clean))
		return strcasestr(clean, folded);

	g_autofree char *text = g_utf8_casefold(clean, -1);

	return strstr(text, folded);
}

void rows_filter(struct rows *rows, const char *text)
{
	if (!text || !*text)
		return;

	g_autofree char *clean = text_clean(text, CHARSET_UTF8);
	g_autofree char *folded = g_utf8_casefold(clean, -1);
	g_autoptr(GPtrArray) columns = g_ptr_array_new();
	g_autoptr(GString) names = g_string_new(NULL);
	const struct column *column;
	uint32_t kept = 0;

	for (size_t i = 0; (column = table_column_at(rows->table, i)); i++)
		if (column->flags & COLUMN_NAMES)
			g_ptr_array_add(columns, (void *)column);
	for (uint32_t i = 0; i < rows->count; i++) {
		g_string_truncate(names, 0);
		for (guint c = 0; c < columns->len; c++) {
			if (rows_value(rows, &rows->row[i], columns->pdata[c]).type ==
			    VALUE_UNKNOWN)
				continue;
			cell_append(names, rows, &rows->row[i], columns->pdata[c], CHARSET_UTF8);
			g_string_append_c(names, '\n');
		}
		if (contains(names->str, folded))
			rows->row[kept++] = rows->row[i];
	}
	rows->count = kept;
}

void rows_raise_id(struct rows *rows, const char *text)
{
	gint64 id;

	if (!text || !rows->count || !g_ascii_string_to_signed(text, 10, 0, INT32_MAX, &id, NULL))
		return;

	g_autofree struct row *all = g_memdup2(rows->row, rows->count * sizeof(*all));
	uint32_t placed = 0;

	for (int rank = 0; rank < 3; rank++)
		for (uint32_t i = 0; i < rows->count; i++)
			if (rank == (all[i].tid == id ? 0 : all[i].pid == id ? 1 : 2))
				rows->row[placed++] = all[i];
}

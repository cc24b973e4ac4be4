/* SPDX-License-Identifier: MIT */
#include "state/exits/exit_list.h"

#include <stdlib.h>
#include <string.h>

#include "base/compare.h"

static int newest_first(const void *a, const void *b)
{
	const struct exit_record *x = *(struct exit_record *const *)a;
	const struct exit_record *y = *(struct exit_record *const *)b;

	if (x->selected != y->selected)
		return LARGER_FIRST(x->selected, y->selected);
	return LARGER_FIRST(x->end_ns, y->end_ns) ?: LARGER_FIRST(x->process.id, y->process.id);
}

static int failed_first(const void *a, const void *b)
{
	const struct exit_record *x = *(struct exit_record *const *)a;
	const struct exit_record *y = *(struct exit_record *const *)b;

	if (x->selected != y->selected)
		return LARGER_FIRST(x->selected, y->selected);
	return LARGER_FIRST(exit_record_failed(x), exit_record_failed(y)) ?: newest_first(a, b);
}

static int longest_first(const void *a, const void *b)
{
	const struct exit_record *x = *(struct exit_record *const *)a;
	const struct exit_record *y = *(struct exit_record *const *)b;

	if (x->selected != y->selected)
		return LARGER_FIRST(x->selected, y->selected);
	return LARGER_FIRST(exit_record_duration_ns(x), exit_record_duration_ns(y))
		       ?: newest_first(a, b);
}

static void trim(struct exit_list *list)
{
	static const GCompareFunc orders[] = { failed_first, longest_first, newest_first };
	GPtrArray *records = list->records;
	guint kept = 0;

	if (records->len <= G_N_ELEMENTS(orders) * list->limit)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(orders); i++, kept += list->limit)
		qsort(records->pdata + kept, records->len - kept, sizeof(void *), orders[i]);
	for (guint i = kept; i < records->len; i++)
		list->left_out += ((struct exit_record *)records->pdata[i])->selected;
	g_ptr_array_set_size(records, (int)kept);
}

void exit_list_init(struct exit_list *list, uint32_t limit)
{
	*list = (struct exit_list){ g_ptr_array_new_with_free_func(exit_record_unref), limit, 0 };
}

void exit_list_clear(struct exit_list *list)
{
	g_ptr_array_unref(list->records);
}

void exit_list_empty(struct exit_list *list)
{
	g_ptr_array_set_size(list->records, 0);
	list->left_out = 0;
}

void exit_list_add(struct exit_list *list, struct exit_record *record)
{
	g_ptr_array_add(list->records, exit_record_ref(record));
	if (list->records->len >= 6 * list->limit)
		trim(list);
}

void exit_list_report(struct exit_list *list, struct snapshot *snapshot)
{
	trim(list);
	snapshot->left_out[LEFT_OUT_EXITS] = list->left_out;
	if (!list->records->len)
		return;
	g_ptr_array_sort(list->records, failed_first);
	snapshot->exits = g_new(struct exit_report, 1);
	snapshot->exits->records = g_ptr_array_new_full(list->records->len, exit_record_unref);
	for (guint i = 0; i < list->records->len; i++) {
		struct exit_record *record = list->records->pdata[i];

		g_ptr_array_add(snapshot->exits->records, exit_record_ref(record));
		snapshot->bytes +=
			sizeof(*record) + (record->cmdline ? strlen(record->cmdline) : 0);
	}
}

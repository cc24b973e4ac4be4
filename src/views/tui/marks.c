/* SPDX-License-Identifier: MIT */
#include "views/tui/marks.h"

struct row_mark {
	struct scope subject;
	uint32_t process_id;
};

GArray *marks_new(void)
{
	return g_array_new(false, false, sizeof(struct row_mark));
}

struct scope marks_subject(const GArray *marks, guint index)
{
	return g_array_index(marks, struct row_mark, index).subject;
}

struct scope row_task(const struct row *row)
{
	if (row->process_id && row->subject.kind != SCOPE_THREAD)
		return scope_of(SCOPE_PROCESS, row->process_id);
	return row->subject;
}

static struct row_mark mark_of(const struct row *row)
{
	struct row_mark mark = { row_task(row), row->process_id };

	if (mark.subject.kind == SCOPE_NONE)
		mark.subject = scope_of(SCOPE_ROW, row->id);
	return mark;
}

/* A process matches a mark on one of its threads and vice versa. Sibling threads do not. */
static int find(const GArray *marks, struct row_mark wanted)
{
	for (guint i = 0; i < marks->len; i++) {
		const struct row_mark *mark = &g_array_index(marks, struct row_mark, i);

		if (scope_equal(mark->subject, wanted.subject) ||
		    (mark->process_id && mark->process_id == wanted.process_id &&
		     mark->subject.kind != wanted.subject.kind))
			return i;
	}
	return -1;
}

bool marks_contain(const GArray *marks, const struct row *row)
{
	return find(marks, mark_of(row)) >= 0;
}

void marks_toggle(GArray *marks, const struct row *row)
{
	struct row_mark mark = mark_of(row);
	int index = find(marks, mark);

	if (index < 0)
		g_array_append_val(marks, mark);
	for (; index >= 0; index = find(marks, mark))
		g_array_remove_index_fast(marks, index);
}

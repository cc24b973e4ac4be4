/* SPDX-License-Identifier: MIT */
/* The Locks view, and the locks of a drill-down. */
#include "state/public/lock_report.h"
#include "views/tui/view.h"

/* Any busy machine has some short waits, which are not worth a tab. */
#define NOTABLE_WAIT_NS UINT64_C(10000000)

/* The holder is what to look into next. */
static void open_holder(struct screen *screen, struct rows *rows G_GNUC_UNUSED,
			const struct row *row)
{
	const struct actor *holder = &((const struct lock_record *)row->data)->holder;

	if (holder->kind == ACTOR_THREAD)
		open_subject(screen, scope_of_actor(holder), holder->name);
	else
		open_subject(screen, row->subject, row->name);
}

static const struct list_spec list_locks = {
	.name = "locks",
	.title = "Locks",
	.table = &table_locks,
	.columns =
		"pid comm kind lock waits total_ns max_ns waiting? holder_tid holder holder_function waiter_function",
	.sort = "total_ns",
	.empty = "No thread slept on a lock.",
	.in_totals = "all waits since the start",
	.open = open_holder,
};

const struct list_spec list_own_locks = {
	.name = "own-locks",
	.title = "Locks",
	.table = &table_locks,
	.columns =
		"kind lock waits total_ns max_ns holder_tid holder holder_function waiter_function",
	.sort = "total_ns",
	.active = "total_ns",
	.open = open_holder,
};

static bool has_notable_lock(const struct snapshot *snapshot)
{
	const struct lock_report *report = snapshot->locks;

	return report && report->records->selected && report->records->total_ns >= NOTABLE_WAIT_NS;
}

const struct view view_locks = {
	.key = 'L',
	.title = "Locks",
	.about = "Enter opens the thread that held the lock.",
	.hints = LIST_HINTS,
	.drop = 8,
	.has_content = has_notable_lock,
	.lists = { &list_locks },
	.inner_lists = (const struct list_spec *const[]){ &list_own_locks, NULL },
};

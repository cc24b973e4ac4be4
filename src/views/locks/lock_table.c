/* SPDX-License-Identifier: MIT */
/* The `locks` table. */
#include <inttypes.h>

#include "state/public/callstack.h"
#include "state/public/lock_report.h"
#include "views/tables/groups.h"

#define LOCK(getter, member) READ(getter, struct lock_record, member)

static const struct lock_record *record_of(const struct row *row)
{
	return row->data;
}

static GETTER(get_kind)
{
	return value_text(lock_kind_name(record_of(row)->kind));
}

static GETTER(get_address)
{
	const struct lock_record *lock = record_of(row);

	/* Without that capability only the address's low half is known. */
	if (lock_kind_is_kernels(lock->kind) || lock_kind_is_process_owned(lock->kind) ||
	    !(capabilities_at_any_time(rows->snapshot) & CAPABILITY_LOCK_OWNERS))
		return value_unknown();
	return value_text(rows_keep_and_free(rows, g_strdup_printf("0x%" PRIx64, lock->address)));
}

static GETTER(get_lock)
{
	const struct lock_record *lock = record_of(row);

	if (lock->path)
		return value_text(lock->path);
	if (!lock_kind_is_process_owned(lock->kind))
		return get_address(rows, row, 0);
	return value_text(rows_keep_and_free(
		rows,
		g_strdup_printf("%s %" PRIu64, lock->kind == LOCK_KIND_FILE ? "inode" : "semid",
				lock->address)));
}

/* `arg` is the offset of a stack. */
static GETTER(get_function)
{
	return value_text(
		callstack_function(*(struct callstack *const *)((const char *)row->data + arg)));
}

static const struct column columns[] = {
	PID_COLUMN,
	COMM_COLUMN("The name of the process that had the longest wait"),
	COLUMN("kind", "KIND", UNIT_TEXT,
	       "mutex, rwlock, gil, monitor, java-lock, file or semaphore; in the kernel, mmap, inode, kernel-mutex or kernel-rwsem",
	       .get = get_kind, .flags = COLUMN_NAMES, .width = 9),
	COLUMN("address", "ADDRESS", UNIT_TEXT, "Where the lock is in the process's memory",
	       .get = get_address, .flags = COLUMN_NAMES, .width = 14, .drop = 6),
	COLUMN("lock", "LOCK", UNIT_PATH,
	       "That address, the locked file's path, or the semaphore's id", .get = get_lock,
	       .flags = COLUMN_NAMES | COLUMN_GROWS, .width = 14, .drop = 4),
	COLUMN("waits", "WAITS", UNIT_COUNT, "Times that a thread went to sleep on it",
	       LOCK(get_u64, waits), .flags = COLUMN_SUM, .drop = 1),
	COLUMN("total_ns", "WAITED", UNIT_NS, "The time of those sleeps, summed over all threads",
	       LOCK(get_u64, total_ns), .flags = COLUMN_SUM),
	COLUMN("max_ns", "MAX", UNIT_NS, "The longest wait, with its part in earlier intervals",
	       LOCK(get_u64, max_ns), .drop = 3),
	COLUMN("waiting", "NOW", UNIT_COUNT, "Threads that still waited at the end",
	       LOCK(get_u32, waiting), .drop = 5),
	COLUMN("holder_tid", "TID", UNIT_ID, "The thread that held it longest while others waited",
	       LOCK(get_actor_tid, holder), .flags = COLUMN_NAMES, .drop = 2),
	COLUMN("holder", "HOLDER", UNIT_TEXT, "That thread's name", LOCK(get_actor_name, holder),
	       .flags = COLUMN_NAMES, .width = 10),
	COLUMN("holder_function", "HELD IN", UNIT_TEXT, "The function that the holder was in",
	       LOCK(get_function, holder_stack), .flags = COLUMN_NAMES | COLUMN_GROWS, .width = 13),
	COLUMN("waiter_function", "WAITED IN", UNIT_TEXT, "The function of the longest wait",
	       LOCK(get_function, waiter_stack), .flags = COLUMN_NAMES | COLUMN_GROWS, .width = 13,
	       .drop = 3),
	{ 0 },
};

static void build(struct rows *rows)
{
	const struct lock_report *report = rows->snapshot->locks;
	struct process_filter filter;

	if (!report)
		return;
	process_filter_init(&filter, rows);
	for (uint32_t i = 0; i < report->count; i++) {
		const struct lock_record *lock = &report->records[i];

		if (process_filter_has(&filter, lock->process_id, lock->selected))
			row_set_process(rows_add(rows, lock->id, lock), lock->process_id, lock->pid,
					lock->command);
	}
	process_filter_clear(&filter);
}

static uint64_t locks_left_out(const struct snapshot *snapshot)
{
	return snapshot->left_out[LEFT_OUT_LOCKS];
}

const struct table table_locks = {
	.name = "locks",
	.help = "lock that was waited for",
	.columns = COLUMN_SETS(columns),
	.sort = "total_ns",
	.brief =
		"pid comm kind lock waits total_ns max_ns holder_tid holder holder_function waiter_function",
	.needs = CAPABILITY_WAKEUPS,
	.build = build,
	.left_out = locks_left_out,
};

/* SPDX-License-Identifier: MIT */
#include "state/public/lock_report.h"

#include "base/label.h"
#include "state/public/callstack.h"

static const struct {
	const char *name;
	const char *words;
} kinds[LOCK_KIND_COUNT] = {
	[LOCK_KIND_MUTEX] = { "mutex", "a mutex" },
	[LOCK_KIND_RWLOCK] = { "rwlock", "a read-write lock" },
	[LOCK_KIND_GIL] = { "gil", "Python's GIL" },
	[LOCK_KIND_MONITOR] = { "monitor", "a Java monitor" },
	[LOCK_KIND_JAVA_LOCK] = { "java-lock", "a java.util.concurrent lock" },
	[LOCK_KIND_SAFEPOINT] = { "safepoint", "a safepoint of the JVM" },
	[LOCK_KIND_FILE] = { "file", "a file lock" },
	[LOCK_KIND_SEMAPHORE] = { "semaphore", "a System V semaphore" },
	[LOCK_KIND_MEMORY_MAP] = { "mmap", "the process's memory map" },
	[LOCK_KIND_INODE] = { "inode", "the kernel's lock on a file" },
	[LOCK_KIND_KERNEL_MUTEX] = { "kernel-mutex", "a mutex in the kernel" },
	[LOCK_KIND_KERNEL_RWSEM] = { "kernel-rwsem", "a read-write lock in the kernel" },
};

const char *lock_kind_name(enum lock_kind kind)
{
	return kinds[kind].name;
}

const char *lock_kind_words(enum lock_kind kind)
{
	return kinds[kind].words;
}

void lock_record_hold(const struct lock_record *record)
{
	label_ref(record->path);
	callstack_ref(record->holder_stack);
	callstack_ref(record->waiter_stack);
}

void lock_record_clear(struct lock_record *record)
{
	label_unref(record->path);
	callstack_unref(record->holder_stack);
	callstack_unref(record->waiter_stack);
}

void lock_report_free(struct lock_report *report)
{
	for (uint32_t i = 0; report && i < report->count; i++)
		lock_record_clear(&report->records[i]);
	g_free(report);
}

const struct lock_record *lock_report_find(const struct lock_report *report, uint64_t id)
{
	for (uint32_t i = 0; report && i < report->count; i++)
		if (report->records[i].id == id)
			return &report->records[i];
	return NULL;
}

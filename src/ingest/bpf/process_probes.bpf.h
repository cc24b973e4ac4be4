/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reports a program's arguments and user as it starts, and its peak of memory as it exits. A
 * process that lives for a millisecond is gone before anything can be read from /proc.
 */
#pragma once

#include "syscalls.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct___program {
	unsigned long arg_start, arg_end;
};

struct cred___program {
	struct {
		__u32 val;
	} euid;
};

struct signal_struct___program {
	unsigned long maxrss;
	struct {
		int counter;
	} live;
};

struct task_struct___program {
	struct mm_struct___program *mm;
	const struct cred___program *real_cred;
	struct signal_struct___program *signal;
};

#pragma clang attribute pop

/* Of the current thread. The kernel has just written the arguments, so their pages are present. */
__noinline int emit_program(int started)
{
	const struct task_struct___program *task = (void *)bpf_get_current_task();
	__u64 start = BPF_CORE_READ(task, mm, arg_start);
	__u64 whole = started ? BPF_CORE_READ(task, mm, arg_end) - start : 0;
	/* A small ring must still have room for the events around this one. */
	__u64 length = whole < settings.ring_bytes / 16 ? whole : settings.ring_bytes / 16;
	struct ring_claim claim;

	asm volatile("" : "+r"(length));
	if (length > ARGUMENT_BYTES)
		length = ARGUMENT_BYTES;

	__u32 size = (sizeof(struct program_record) + length + 7) & ~7U;
	struct program_record *record = reserve(size, &claim);

	if (!record)
		return 0;
	record->tid = (__s32)bpf_get_current_pid_tgid();
	record->uid = BPF_CORE_READ(task, real_cred, euid.val);
	record->max_rss_pages = BPF_CORE_READ(task, signal, maxrss);
	record->length = length;
	record->cut = length < whole;
	record->started = started;
	bpf_probe_read_user(record->arguments, length, (const void *)start);
	commit(&claim, RECORD_PROGRAM, size);
	return 0;
}

/* After the RECORD_EXEC. */
static __always_inline void report_program_start(void)
{
	emit_program(true);
}

/* Before the RECORD_THREAD_EXIT. Only the last thread's exit brings `maxrss` up to date. */
static __always_inline void report_program_end(void)
{
	const struct task_struct___program *task = (void *)bpf_get_current_task();

	if (!BPF_CORE_READ(task, signal, live.counter))
		emit_program(false);
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Helpers of the probes that read a thread's ids, its settings and the syscall it sleeps in. */
#pragma once

#include "paths.bpf.h"

#define DESCRIBED_SLOTS 65536

const volatile __u8 syscall_classes[SYSCALL_IDS];

/* tracetop's pid namespace; level 0 is the root. */
__u64 own_namespace;
__u32 own_level;
/* By tid: a hash of the settings with which a thread was last described. */
__u32 described[DESCRIBED_SLOTS];

static __always_inline __u32 syscall_id(unsigned long number, bool compat)
{
	return number < SYSCALL_NUMBERS ? number + (compat ? SYSCALL_NUMBERS : 0) : ID_ODD;
}

static __always_inline __u8 class_of(__u64 id)
{
	asm volatile("" : "+r"(id));
	return id < SYSCALL_IDS ? syscall_classes[id] : 0;
}

static __always_inline bool is_kernel_thread(const struct task_struct *task)
{
	return task->flags & (PF_KTHREAD | PF_IO_WORKER);
}

static __always_inline __u32 cpu_of(const struct task_struct *task)
{
	return bpf_core_field_exists(task->wake_cpu) ? task->wake_cpu : 0;
}

static __always_inline struct upid upid_at(const struct pid *pid, __u32 level)
{
	struct upid *number = (void *)((char *)pid + bpf_core_field_offset(pid->numbers) +
				       level * bpf_core_type_size(struct upid));

	return (struct upid){ BPF_CORE_READ(number, nr), BPF_CORE_READ(number, ns) };
}

/* The number in tracetop's namespace of the struct pid at this address, or 0. */
__noinline int local_id(__u64 address)
{
	const struct pid *pid = (void *)address;

	if (BPF_CORE_READ(pid, level) < own_level)
		return 0;

	struct upid number = upid_at(pid, own_level);

	return (__u64)number.ns == own_namespace ? number.nr : 0;
}

static __always_inline int local_tid(const struct task_struct *task)
{
	return own_level ? local_id((__u64)BPF_CORE_READ(task, thread_pid)) : task->pid;
}

static __always_inline void read_sleep(struct task_struct *task, __u32 state, bool with_file,
				       struct sleep_info *sleep)
{
	*sleep = (struct sleep_info){ .syscall = ID_UNKNOWN_SYSCALL };
	/* A stopped thread's registers name a syscall that it has already left. */
	if (!state || is_kernel_thread(task) || state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN))
		return;

	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	bool compat = in_compat_call(task);
	long number = call_number(regs), args[3];
	__u32 id = syscall_id(number, compat);
	__u8 class = class_of(id);

	if (id == ID_ODD) {
		sleep->syscall = number < 0 ? ID_NO_SYSCALL : ID_UNKNOWN_SYSCALL;
		return;
	}
	call_args(regs, compat, args);
	sleep->syscall = id;
	sleep->args[0] = (__s32)args[1];
	sleep->args[1] = (__s32)args[2];
	/* Of a call with two files, the first argument is the pipe or the socket as a rule. */
	if (with_file && class & CLASS_FILES)
		sleep->file_mode = file_mode_at(task, args[0]);
}

static __always_inline bool has_cgroups(const struct task_struct *task)
{
	return bpf_core_field_exists(task->cgroups);
}

static __always_inline __u32 settings_hash(const struct task_struct *task)
{
	__u64 hash = (__u64)task->pid << 32 | task->policy << 24 |
		     (task->normal_prio & 0xff) << 16 | task->nr_cpus_allowed;

	return mix(mix(0, hash), task->cpus_mask.bits[0]) >> 32;
}

/* Call before reserving a task_info_record: naming the cgroup may write a record of its own. */
static __always_inline void prepare_description(const struct task_struct *task)
{
	if (has_cgroups(task))
		name_cgroup((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp));
}

static __always_inline void fill_description(struct task_struct *task,
					     struct task_info_record *record)
{
	__u32 mask_bytes = bpf_core_field_size(task->cpus_mask);

	__builtin_memset(record, 0, sizeof(*record));
	record->tid = task->pid;
	record->pid = task->tgid;
	record->ppid = task->real_parent->tgid;
	if (own_level) {
		record->local_tid = local_tid(task);
		record->local_pid = local_tid(task->group_leader);
		record->local_ppid = local_tid(task->real_parent->group_leader);
	}
	bpf_core_read(record->comm, sizeof(record->comm), &task->comm);
	bpf_core_read(record->affinity,
		      mask_bytes < sizeof(record->affinity) ? mask_bytes : sizeof(record->affinity),
		      &task->cpus_mask);
	record->start_ns = task->start_time;
	record->cgroup = has_cgroups(task) ? BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id) : 0;
	record->cpu = cpu_of(task);
	record->prio = (__s16)task->normal_prio;
	record->policy = task->policy;
	record->kernel = is_kernel_thread(task);
}

static __noinline int describe(struct task_struct *task, enum record_type type)
{
	struct ring_claim claim;

	prepare_description(task);

	struct task_info_record *record = reserve(sizeof(*record), &claim);

	if (!record)
		return 0;
	fill_description(task, record);
	commit(&claim, type, 0);
	described[(__u32)task->pid % DESCRIBED_SLOTS] = settings_hash(task);
	return 0;
}

/* No tracepoint reports a new policy or affinity, so each switch checks for one. */
static __always_inline void describe_if_changed(struct task_struct *task)
{
	__u32 tid = task->pid;

	if (tid && described[tid % DESCRIBED_SLOTS] != settings_hash(task))
		describe(task, RECORD_THREAD);
}

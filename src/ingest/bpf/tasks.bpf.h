/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Helpers of the probes that read a thread's ids, its settings and the syscall it sleeps in. */
#pragma once

#include "paths.bpf.h"

/* A thread that stays on its CPU has its counts reported after each so much CPU time. */
#define USAGE_STEP_NS 10000000
#define SYSCALL_SUB_CALLS 25 /* as in base/syscalls.h */

/* A syscall as it is reported: a call through socketcall or ipc is the call that it stands for. */
struct decoded_call {
	__u32 id;
	__u32 class;
	long args[4];
};

static __always_inline __u32 syscall_id(unsigned long number, bool compat)
{
	return number < SYSCALL_NUMBERS ? number + (compat ? SYSCALL_NUMBERS : 0) : ID_ODD;
}

static __always_inline __u32 class_of(__u64 id)
{
	asm volatile("" : "+r"(id));
	return id < SYSCALL_IDS ? settings.syscall_classes[id] : 0;
}

/* Only the current thread's memory, where socketcall has its arguments, can be read. */
static __always_inline void decode_call(const struct pt_regs *regs, bool compat, __u32 id,
					bool is_current, struct decoded_call *call)
{
	call->id = id;
	call->class = class_of(id);
	call_args(regs, compat, call->args);
	if (!(call->class & CLASS_MULTIPLEXES))
		return;

	__u32 sub_call = call->args[0] & 0xffff, words[4] = { 0 };
	const __u32 *user_words = (void *)call->args[1];

	if (!sub_call || sub_call >= SYSCALL_SUB_CALLS)
		return;
	call->id = syscall_id(CLASS_SUB_CALL_BASE(call->class) + sub_call, true);
	call->class = class_of(call->id);
	/* The calls on a file have at least three arguments. */
	if (!is_current || !(call->class & CLASS_FILES) ||
	    bpf_probe_read_user(words, 3 * sizeof(*words), user_words))
		words[0] = -1;
	else
		bpf_probe_read_user(&words[3], sizeof(*words), user_words + 3);
	for (int i = 0; i < 4; i++)
		call->args[i] = words[i];
}

static __always_inline bool is_kernel_thread(const struct task_struct *task)
{
	return task->flags & settings.kernel_task_flags;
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

	if (BPF_CORE_READ(pid, level) < globals.own_level)
		return 0;

	struct upid number = upid_at(pid, globals.own_level);

	return (__u64)number.ns == globals.own_namespace ? number.nr : 0;
}

static __always_inline int local_tid(const struct task_struct *task)
{
	return globals.own_level ? local_id((__u64)BPF_CORE_READ(task, thread_pid)) : task->pid;
}

/* `call` is left as it is unless the thread sleeps in a known syscall. */
static __always_inline void read_sleep(struct task_struct *task, __u32 state, bool is_current,
				       struct sleep_info *sleep, struct decoded_call *call)
{
	*sleep = (struct sleep_info){ .syscall = ID_UNKNOWN_SYSCALL };
	/* A stopped thread's registers name a syscall that it has already left. */
	if (!state || is_kernel_thread(task) || state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN))
		return;

	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	bool compat = in_compat_call(task);
	long number = call_number(regs);
	__u32 id = syscall_id(number, compat);

	if (id == ID_ODD) {
		sleep->syscall = number < 0 ? ID_NO_SYSCALL : ID_UNKNOWN_SYSCALL;
		return;
	}
	decode_call(regs, compat, id, is_current, call);
	sleep->syscall = call->id;
	sleep->args[0] = (__s32)call->args[1];
	sleep->args[1] = (__s32)call->args[2];
	/*
	 * The syscall probes have named the file, if they saw the entry. Of a call with two files,
	 * the first argument is the pipe or the socket as a rule.
	 */
	if (call->class & CLASS_FILES && !(is_current && globals.syscalls_traced))
		sleep->file_mode = file_mode_at(task, call->args[0]);
}

static __always_inline bool has_cgroups(const struct task_struct *task)
{
	return bpf_core_field_exists(task->cgroups);
}

static __always_inline __u32 settings_hash(const struct task_struct *task)
{
	__u64 hash = (__u64)task->pid << 32 | task->policy << 24 |
		     (task->normal_prio & 0xff) << 16 | task->nr_cpus_allowed;
	const unsigned long *mask = (void *)&task->cpus_mask;
	__u32 words = settings.affinity_words;

	/* Or libbpf would take the first load for one of the whole mask, and refuse its size. */
	asm volatile("" : "+r"(mask));
	hash = mix(0, hash);
#pragma unroll
	for (__u32 i = 0; i < AFFINITY_WORDS; i++)
		if (i < words)
			hash = mix(hash, mask[i]);
	return hash >> 32;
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
	if (globals.own_level) {
		record->local_tid = local_tid(task);
		record->local_pid = local_tid(task->group_leader);
		record->local_ppid = local_tid(task->real_parent->group_leader);
	}
	bpf_core_read(record->comm, sizeof(record->comm), &task->comm);
	BPF_CORE_READ_INTO(&record->process_comm, task, group_leader, comm);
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

	if (ring_drops_at_once())
		return 0;
	prepare_description(task);

	struct task_info_record *record = reserve(sizeof(*record), &claim);

	if (!record)
		return 0;
	fill_description(task, record);
	commit(&claim, type, 0);
	globals.described[(__u32)task->pid % LENGTH(globals.described)] = settings_hash(task);
	return 0;
}

/* No tracepoint reports a new policy or affinity, so each switch checks for one. */
static __always_inline void describe_if_changed(struct task_struct *task)
{
	__u32 tid = task->pid;

	if (tid && globals.described[tid % LENGTH(globals.described)] != settings_hash(task))
		describe(task, RECORD_THREAD);
}

/* TIF_SIGPENDING is not in BTF, so the flags only rule out most wake-ups cheaply. */
static __always_inline bool has_signal_pending(const struct task_struct *task)
{
	if (!(task->thread_info.flags & settings.signal_flags))
		return false;

	__u64 pending = task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0];

	return pending & ~task->blocked.sig[0] || task->jobctl & JOBCTL_STOP_OR_TRAP;
}

static __always_inline void read_usage(const struct task_struct *task, struct usage_record *usage)
{
	*usage = (struct usage_record){ .user_ns = task->utime,
					.system_ns = task->stime,
					.minor_faults = task->min_flt,
					.major_faults = task->maj_flt };
	if (bpf_core_field_exists(task->ioac.rchar)) {
		usage->read_bytes = task->ioac.rchar;
		usage->write_bytes = task->ioac.wchar;
	}
	if (bpf_core_field_exists(task->ioac.read_bytes)) {
		usage->disk_read_bytes = task->ioac.read_bytes;
		usage->dirtied_bytes = task->ioac.write_bytes;
	}
}

/* Each count only grows, so the sum changes whenever one of them does. */
static __always_inline __u64 sum_usage(const struct task_struct *task)
{
	struct usage_record usage;

	read_usage(task, &usage);
	return usage.user_ns + usage.system_ns + usage.read_bytes + usage.write_bytes +
	       usage.disk_read_bytes + usage.dirtied_bytes + usage.minor_faults +
	       usage.major_faults;
}

static __always_inline void set_usage_reported(struct ring_control *control,
					       const struct task_struct *task)
{
	control->reported_cpu_ns = task->utime + task->stime;
	control->reported_sum = sum_usage(task);
}

__noinline int emit_current_usage(void)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct ring_control *control = control_of(bpf_get_smp_processor_id());
	struct ring_claim claim;
	struct usage_record *record =
		is_kernel_thread(task) ? NULL : reserve(sizeof(*record), &claim);

	if (control)
		set_usage_reported(control, task);
	if (record) {
		read_usage(task, record);
		commit(&claim, RECORD_USAGE, task->pid);
	}
	return 0;
}

/* `task` is the current thread. */
static __always_inline bool has_new_usage(const struct ring_control *control,
					  const struct task_struct *task)
{
	return !is_kernel_thread(task) && sum_usage(task) != control->reported_sum;
}

static __always_inline void report_usage_if_due(void)
{
	const struct ring_control *control = control_of(bpf_get_smp_processor_id());
	const struct task_struct *task = bpf_get_current_task_btf();

	if (control && task->utime + task->stime - control->reported_cpu_ns >= USAGE_STEP_NS)
		emit_current_usage();
}

/* Only a wait for a private lock: glibc's value for "contended", or a priority-inheriting one. */
static __always_inline bool waits_for_lock(__u32 operation, __u32 value)
{
	const __u32 private = 128, wait = 0, lock_pi = 6, wait_bitset = 9, lock_pi2 = 13;
	__u32 command = operation % private;

	if (!(operation & private))
		return false;
	if (command == wait || command == wait_bitset)
		return value == 2 || value >> 31;
	return command == lock_pi || command == lock_pi2;
}

/* While syscalls are not traced, only this names the lock or the file that a thread sleeps on. */
static __always_inline void report_sleep(const struct decoded_call *call, __u32 state)
{
	bool on_lock = call->class & CLASS_FUTEX && waits_for_lock(call->args[1], call->args[2]);
	bool on_file = call->class & CLASS_FILES && state & TASK_UNINTERRUPTIBLE;
	__u32 slot = on_file ? identify_fd_afresh(call->args[0]) : 0;
	struct ring_claim claim;
	struct sleep_record *record = on_lock || slot ? reserve(sizeof(*record), &claim) : NULL;

	if (record) {
		record->slot = slot;
		commit(&claim, RECORD_SLEEP, on_lock ? call->args[0] : 0);
	}
}

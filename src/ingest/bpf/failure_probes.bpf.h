/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sends a syscall's whole arguments, with the paths and addresses that they point to, signals,
 * and a process's exit status. Arguments are read at the syscall's exit: the registers still hold
 * them, and the kernel has by then faulted their pages in.
 */
#pragma once

#include "../../base/terms.h"
#include "attach.bpf.h"
#include "tasks.bpf.h"

#define EINTR 4
#define EAGAIN 11
#define ENOMEM 12
#define ENFILE 23
#define EMFILE 24
#define ENOSPC 28
#define EADDRNOTAVAIL 99
#define ECONNREFUSED 111
#define EDQUOT 122
#define FIRST_RESTART_CODE 512
#define SOCKET_LEVEL 1
#define SOCKET_ERROR_OPTION 4
#define OPEN_FILE_LIMIT 7
#define SIGNAL_GROUP_EXIT 4
#define SIGKILL 9
#define SIGSTOP 19
#define SIGTTOU 22
#define SIGURG 23
#define SIGRTMIN 32
#define SI_USER 0
#define SI_QUEUE (-1)
#define SI_TKILL (-6)
#define ARGV_LIMIT 32
#define ARGV_WORD_BYTES 256

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rlimit___failure {
	unsigned long rlim_cur;
};

struct signal_struct___failure {
	struct {
		int counter;
	} live;
	int group_exit_code;
	unsigned int flags;
	struct rlimit___failure rlim[16];
};

struct task_struct___failure {
	int exit_code;
};

struct kernel_siginfo___failure {
	int si_code;
};

struct pt_regs___failure {
	unsigned long r8, r9;
};

#pragma clang attribute pop

/* Returns how many it has read: a 32-bit syscall gives only its first four. */
static __always_inline __u32 read_all_args(const struct pt_regs *regs, bool compat, long args[6])
{
	call_args(regs, compat, args);
	if (compat) {
		for (int i = 0; i < 4; i++)
			args[i] = (__u32)args[i];
		return 4;
	}
#if defined(__TARGET_ARCH_arm64)
	args[4] = (long)regs->regs[4];
	args[5] = (long)regs->regs[5];
#else
	args[4] = (long)((const struct pt_regs___failure *)regs)->r8;
	args[5] = (long)((const struct pt_regs___failure *)regs)->r9;
#endif
	return 6;
}

/* `n` counts from 1. A helper does the indexing, which the verifier refuses on the stack. */
static __always_inline __u64 argument_at(const long args[6], __u32 n)
{
	__u64 value = 0;

	if (n >= 1 && n <= 6)
		bpf_probe_read_kernel(&value, sizeof(value), &args[(n - 1) & 7]);
	return value;
}

/* What every CPU copies a string into to learn its length. Nothing reads it. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, ARGUMENT_TEXT_BYTES);
} measured_text SEC(".maps");

/* With its NUL, or 0 if it cannot be read. */
__noinline int user_text_length(__u64 address)
{
	__u32 key = 0;
	char *scratch = bpf_map_lookup_elem(&measured_text, &key);
	long length = scratch && address ? bpf_probe_read_user_str(scratch, ARGUMENT_TEXT_BYTES,
								   (void *)address)
					 : 0;

	return length > 0 ? (int)length : 0;
}

static __always_inline __u16 copy_text(char *to, __u64 size, __u64 address, bool raw)
{
	asm volatile("" : "+r"(size));
	if (!size || size > ARGUMENT_TEXT_BYTES)
		return 0;
	if (raw)
		return bpf_probe_read_user(to, size, (void *)address) ? 0 : size;

	long length = bpf_probe_read_user_str(to, size, (void *)address);

	return length > 0 ? length : 0;
}

/* Each word keeps its NUL. */
static __always_inline void copy_argv(struct arguments_record *record, char *to, __u64 argv)
{
	__u64 used = 0;

	record->argv_is_cut = true;
	for (int i = 0; i < ARGV_LIMIT && used <= ARGUMENT_TEXT_BYTES - ARGV_WORD_BYTES; i++) {
		__u64 word = 0;

		if (bpf_probe_read_user(&word, sizeof(word), (void *)(argv + i * sizeof(word))))
			break;
		if (!word) {
			record->argv_is_cut = false;
			break;
		}

		long length = bpf_probe_read_user_str(to + used, ARGV_WORD_BYTES, (void *)word);

		if (length <= 0 || length > ARGV_WORD_BYTES)
			break;
		used += length;
		record->lengths[1] = used;
		if (length == ARGV_WORD_BYTES)
			break;
	}
}

/* The result of a non-blocking connect, if that is what this getsockopt has just fetched. */
static __always_inline __u32 socket_error(const long args[6])
{
	__u32 error = 0;

	if ((int)args[1] == SOCKET_LEVEL && (int)args[2] == SOCKET_ERROR_OPTION)
		bpf_probe_read_user(&error, sizeof(error), (void *)args[3]);
	return error < FIRST_RESTART_CODE ? error : 0;
}

static __always_inline struct argument_class argument_class_of(__u64 id)
{
	struct argument_class class = { 0 };

	asm volatile("" : "+r"(id));
	if (id < SYSCALL_IDS) {
		class.first = settings.argument_classes[id].first;
		class.second = settings.argument_classes[id].second;
		class.flags = settings.argument_classes[id].flags;
	}
	return class;
}

/* `flags` are those of enum arguments_flag. */
__noinline int send_arguments(__u32 id, __u32 error, __u32 flags)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct argument_class class = argument_class_of(id);
	long args[8] = { 0 };
	struct ring_claim claim;

	if (read_all_args((void *)bpf_task_pt_regs(task), in_compat_call(task), args) < 6)
		flags |= ARGUMENTS_FOUR;
	if (class.flags & GETS_SOCKET_OPTION && !error && (error = socket_error(args)))
		flags |= ARGUMENTS_OF_CONNECT;
	if (!error && (flags & ARGUMENTS_SAMPLED || !(class.flags & SENT_AT_SUCCESS)))
		return 0;
	if (ring_drops_at_once())
		return 0;

	__u64 first = argument_at(args, class.first), second = argument_at(args, class.second);
	__u64 first_bytes = class.flags & FIRST_IS_ADDRESS
				    ? (__u32)argument_at(args, class.first + 1)
				    : (__u32)user_text_length(first);
	__u64 second_bytes = class.flags & SECOND_IS_ARGV ? ARGUMENT_TEXT_BYTES
							  : (__u32)user_text_length(second);

	if (class.flags & FIRST_IS_ADDRESS && first_bytes > SOCKET_ADDRESS_BYTES)
		first_bytes = SOCKET_ADDRESS_BYTES;
	asm volatile("" : "+r"(first_bytes), "+r"(second_bytes));
	if (first_bytes > ARGUMENT_TEXT_BYTES || second_bytes > ARGUMENT_TEXT_BYTES)
		return 0;

	__u32 size = (sizeof(struct arguments_record) + first_bytes + second_bytes + 7) & ~7;
	struct arguments_record *record = reserve(size, &claim);

	if (!record)
		return 0;
	*record = (struct arguments_record){ .id = id,
					     .error = error,
					     .second_at = first_bytes,
					     .class_flags = class.flags,
					     .flags = flags };
	for (int i = 0; i < 6; i++)
		record->values[i] = args[i];
	if (error == EMFILE)
		record->open_file_limit =
			BPF_CORE_READ((struct signal_struct___failure *)task->signal,
				      rlim[OPEN_FILE_LIMIT].rlim_cur);
	record->lengths[0] =
		copy_text(record->text, first_bytes, first, class.flags & FIRST_IS_ADDRESS);
	if (class.flags & SECOND_IS_ARGV)
		copy_argv(record, record->text + first_bytes, second);
	else
		record->lengths[1] =
			copy_text(record->text + first_bytes, second_bytes, second, false);
	commit(&claim, RECORD_ARGUMENTS, size);
	return 0;
}

/* For the probe of every syscall's exit. */
static __always_inline void report_arguments(__u32 id, __u32 class, long result)
{
	__u32 error = result < 0 && result > -FIRST_RESTART_CODE ? -result : 0;
	bool explains_failure = error && error != EAGAIN && error != EINTR &&
				(error == EMFILE || argument_class_of(id).first);

	if (explains_failure || class & CLASS_ARGUMENTS_AT_EXIT)
		send_arguments(id, error, 0);
}

/* Attached for a moment now and then while syscalls are shed; see failure_source.c. */
SEC("raw_tp/sys_exit") int sample_failures(const __u64 *args)
{
	long result = (long)args[1];

	if (result > 0 || result < -EDQUOT)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	__u32 id = syscall_id(call_number((void *)bpf_task_pt_regs(task)), in_compat_call(task));
	__u32 flags = argument_class_of(id).flags, error = -result;

	if (error == ENOMEM || error == ENFILE || error == EMFILE || error == ENOSPC ||
	    error == EADDRNOTAVAIL || error == ECONNREFUSED || error == EDQUOT ||
	    (error == EAGAIN && flags & FORKS) || (!error && flags & GETS_SOCKET_OPTION))
		send_arguments(id, error, ARGUMENTS_SAMPLED);
	return 0;
}

/* For the probe of a thread's exit. Two threads that exit at once may both send it. */
static __always_inline void report_exit_status(const struct task_struct *task)
{
	const struct signal_struct___failure *signal = (void *)task->signal;
	const struct task_struct___failure *leader = (void *)task->group_leader;

	if (!signal->live.counter && !is_kernel_thread(task))
		emit(RECORD_EXIT_STATUS, signal->flags & SIGNAL_GROUP_EXIT ? signal->group_exit_code
									   : leader->exit_code);
}

/* In place of an `info`, the kernel passes 0 for a user's signal and 1 for its own. */
static __always_inline bool is_from_kernel(__u64 info, bool to_itself)
{
	if (info <= 1)
		return info || to_itself;

	int code = BPF_CORE_READ((struct kernel_siginfo___failure *)info, si_code);

	return code != SI_USER && code != SI_QUEUE && code != SI_TKILL;
}

PROBE(signal_generate)
{
	const struct task_struct *target = (void *)args[2];
	bool to_itself = target->tgid == bpf_get_current_task_btf()->tgid;
	__u32 signal = args[0];
	__u64 info = 0;
	struct ring_claim claim;

	/* Runtimes preempt and suspend their own threads with these. */
	if (to_itself && (signal == SIGURG || signal >= SIGRTMIN))
		return 0;
	bpf_probe_read_kernel(&info, sizeof(info), &args[1]);

	bool from_kernel = is_from_kernel(info, to_itself);

	if (from_kernel && signal != SIGKILL && (signal < SIGSTOP || signal > SIGTTOU))
		return 0;

	struct signal_record *record = reserve(sizeof(*record), &claim);

	if (record) {
		*record = (struct signal_record){ signal, from_kernel };
		commit(&claim, RECORD_SIGNAL, target->pid);
	}
	return 0;
}

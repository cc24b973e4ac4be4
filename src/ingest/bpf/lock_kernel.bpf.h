/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The members of kernel structs that only the lock probes read, and what those probes share. */
#pragma once

#include "../../base/lock_terms.h"
#include "syscalls.bpf.h"

#define TID_LIMIT (1 << 22)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head___locks {
	struct list_head___locks *next;
};

struct xarray___locks {
	void *xa_head;
};

struct xa_node___locks {
	unsigned char shift;
	void *slots[64];
};

struct idr___locks {
	struct xarray___locks idr_rt;
};

struct pid_namespace___locks {
	struct idr___locks idr;
};

struct rw_semaphore___locks {
	struct {
		long long counter;
	} owner;
};

struct mutex___locks {
	struct {
		long long counter;
	} owner;
};

struct rt_mutex_base___locks {
	struct task_struct *owner;
};

struct mm_struct___locks {
	struct rw_semaphore___locks mmap_lock;
};

struct ipc_ids___locks {
	struct idr___locks ipcs_idr;
};

struct ipc_namespace___locks {
	struct ipc_ids___locks ids[3];
};

struct nsproxy___locks {
	struct ipc_namespace___locks *ipc_ns;
};

struct sem___locks {
	struct pid *sempid;
	long long sem_otime;
};

struct sem_array___locks {
	struct sem___locks sems[0];
};

struct signal_struct___locks {
	struct list_head___locks thread_head;
};

struct task_struct___locks {
	struct mm_struct___locks *mm;
	struct nsproxy___locks *nsproxy;
	struct signal_struct___locks *signal;
	struct list_head___locks thread_node;
	int *clear_child_tid;
	unsigned long nvcsw;
};

struct pt_regs___locks {
	unsigned long sp;
};

struct file_lock_context___locks {
	struct list_head___locks flc_flock, flc_posix;
};

struct super_block___locks {
	__u32 s_dev;
};

struct inode___locks {
	struct super_block___locks *i_sb;
	struct rw_semaphore___locks i_rwsem;
	struct file_lock_context___locks *i_flctx;
};

/* From Linux 6.9. */
struct file_lock_core___locks {
	struct list_head___locks flc_list, flc_blocked_requests, flc_blocked_member;
	int flc_pid;
};

struct file_lock___locks {
	struct list_head___locks fl_list, fl_blocked_requests, fl_blocked_member;
	int fl_pid;
};

#pragma clang attribute pop

#define OFFSET_OF(type, member) bpf_core_field_offset(((struct type *)0)->member)

/* A sleeping thread. Only an iterator that may sleep can read the memory of another than itself. */
struct sleeper {
	struct task_struct *task;
	bool is_current;
};

/* False if that memory is not there, and `to` is then zeroes. */
static __always_inline bool read_memory(struct sleeper sleeper, void *to, __u32 size, __u64 from)
{
	return !(sleeper.is_current
			 ? bpf_probe_read_user(to, size, (void *)from)
			 : bpf_copy_from_user_task(to, size, (void *)from, sleeper.task, 0));
}

static __always_inline __u64 read_u64(struct sleeper sleeper, __u64 from)
{
	__u64 value = 0;

	read_memory(sleeper, &value, sizeof(value), from);
	return value;
}

static __always_inline __u32 read_u32(struct sleeper sleeper, __u64 from)
{
	__u32 value = 0;

	read_memory(sleeper, &value, sizeof(value), from);
	return value;
}

static __always_inline __u64 read_kernel_u64(__u64 from)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (void *)from);
	return value;
}

static __always_inline bool is_tid(__u64 value)
{
	return value && value < TID_LIMIT;
}

static __always_inline bool is_user_pointer(__u64 value)
{
	return value >= TID_LIMIT && !(value >> 52) && !(value % 8);
}

/* No recording may hold an address of the kernel's. */
static __always_inline __u64 hash_of_address(__u64 address)
{
	return mix(mix(settings.tag_cookie, address), settings.tag_cookie) >> 16;
}

/* The entry with this id in the IDR whose radix tree starts at `entry`, or 0. */
static __always_inline __u64 idr_lookup(__u64 entry, __u32 id)
{
	const __u64 node_tag = 2, levels = 4, slots = 64;

	if (entry % 4 != node_tag)
		return id ? 0 : entry;
	for (__u64 level = 0; level < levels && entry % 4 == node_tag; level++) {
		const struct xa_node___locks *node = (void *)(entry - node_tag);
		__u32 slot = id >> (BPF_CORE_READ(node, shift) % 32);

		if (!level && slot >= slots)
			return 0;
		entry = read_kernel_u64((__u64)node + OFFSET_OF(xa_node___locks, slots) +
					slot % slots * sizeof(void *));
	}
	return entry;
}

static __always_inline int kernel_id_of(const struct pid *pid)
{
	return pid ? upid_at(pid, 0).nr : 0;
}

/* The kernel's tid for one that the owner of this struct pid has from gettid(), or 0. */
__noinline int kernel_tid(__u64 own_pid, __u32 inner_tid)
{
	const struct pid *pid = (void *)own_pid;
	__u32 level = BPF_CORE_READ(pid, level);

	if (!is_tid(inner_tid))
		return 0;
	if (!level)
		return (int)inner_tid;

	const struct pid_namespace___locks *namespace = upid_at(pid, level).ns;

	if (!bpf_core_field_exists(namespace->idr))
		return 0;
	return kernel_id_of(
		(void *)idr_lookup((__u64)BPF_CORE_READ(namespace, idr.idr_rt.xa_head), inner_tid));
}

static __always_inline void set_owner(struct sleeper sleeper, struct lock_wait_record *wait,
				      __u32 inner_tid)
{
	struct task_struct *task = sleeper.task;

	wait->owner = kernel_tid((__u64)BPF_CORE_READ(task, thread_pid), inner_tid);
}

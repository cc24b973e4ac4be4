/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds what a Java thread waits for. The JVM parks each thread on a condition variable of its own,
 * whether it is idle or wants a lock, so only the JVM's own records tell. Those change while they
 * are read, so a pointer to a thread counts only if that thread's object points back to it.
 */
#pragma once

#include "lock_futex.bpf.h"
#include "lock_jvm_layout.h"

#define BPF_MAP_TYPE_HASH 1
#define JAVA_THREAD_BLOCKED 10 /* of enum JavaThreadState */
#define STACK_SEARCH_THREADS 512
#define STACK_BYTES_LIMIT (8 << 20)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, JVM_LIMIT);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct jvm_entry));
} jvms SEC(".maps");

/* It lies in glibc's struct pthread, which is at the top of the thread's stack. */
static __always_inline __u64 anchor_of(const void *task)
{
	const struct task_struct___locks *thread = task;

	return (__u64)BPF_CORE_READ(thread, clear_child_tid);
}

/* Every JVM starts a thread of this name, which goes to sleep at once. */
static __always_inline bool is_reference_handler(const struct task_struct *task)
{
	return task->comm[0] == 'R' && task->comm[1] == 'e' && task->comm[2] == 'f' &&
	       task->comm[9] == ' ' && task->comm[10] == 'H';
}

/* `address` is that of the JVM's reference handler. */
__noinline int add_jvm(__u64 address)
{
	const struct task_struct *task = (void *)address;
	__u32 pid = BPF_CORE_READ(task, tgid);
	const struct jvm_entry *known = bpf_map_lookup_elem(&jvms, &pid);
	const struct pid *own = BPF_CORE_READ(task, thread_pid);
	struct jvm_entry found;

	__builtin_memset(&found, 0, sizeof(found));
	found.anchor = anchor_of(task);
	found.inner_tid = upid_at(own, BPF_CORE_READ(own, level)).nr;
	found.local_pid = local_id((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
	if (found.local_pid && (!known || known->anchor != found.anchor))
		bpf_map_update_elem(&jvms, &pid, &found, 0);
	return 0;
}

/*
 * The kernel's tid of the thread whose stack has this address, or 0. `head` is the address of the
 * process's list of threads.
 */
__noinline int stack_owner(__u64 head, __u64 address)
{
	__u64 node = read_kernel_u64(head), nearest = STACK_BYTES_LIMIT;
	const struct task_struct *owner = NULL;

	for (int i = 0; i < STACK_SEARCH_THREADS && node && node != head; i++) {
		const void *task = (void *)(node - OFFSET_OF(task_struct___locks, thread_node));
		__u64 distance = anchor_of(task) - address;

		if (distance < nearest) {
			nearest = distance;
			owner = task;
		}
		node = read_kernel_u64(node);
	}
	return node == head ? BPF_CORE_READ(owner, pid) : 0;
}

static __always_inline __u64 read_reference(struct sleeper sleeper, const struct jvm_layout *jvm,
					    __u64 from)
{
	if (!jvm->compresses_references)
		return read_u64(sleeper, from);

	__u64 compressed = read_u32(sleeper, from);

	return compressed ? jvm->heap_base + (compressed << jvm->heap_shift % 8) : 0;
}

/* The java.lang.Thread of a JavaThread. 0 for a pointer to anything else. */
static __always_inline __u64 thread_object(struct sleeper sleeper, const struct jvm_layout *jvm,
					   __u64 thread)
{
	/* A read that faults is slow. */
	if (!is_user_pointer(thread))
		return 0;

	__u64 handle = read_u64(sleeper, thread + jvm->thread_object);
	__u64 object = is_user_pointer(handle) ? read_u64(sleeper, handle) : 0;

	return is_user_pointer(object) && read_u64(sleeper, object + jvm->eetop) == thread ? object
											   : 0;
}

static __always_inline void set_java_owner(struct sleeper sleeper, const struct jvm_layout *jvm,
					   struct lock_wait_record *wait, __u64 thread)
{
	set_owner(sleeper, wait,
		  read_u32(sleeper, read_u64(sleeper, thread + jvm->os_thread) + jvm->tid));
}

/* If the owner took the monitor before it was contended, it is named by an address in its stack. */
static __always_inline bool find_monitor(struct sleeper sleeper, const struct jvm_layout *jvm,
					 __u64 thread, struct lock_wait_record *wait)
{
	const struct task_struct___locks *task = (void *)sleeper.task;
	__u64 monitor = read_u64(sleeper, thread + jvm->pending_monitor);

	if (!monitor)
		return false;

	__u64 owner = read_u64(sleeper, monitor + jvm->monitor_owner);

	wait->kind = LOCK_KIND_MONITOR;
	wait->address = monitor;
	if (thread_object(sleeper, jvm, owner))
		set_java_owner(sleeper, jvm, wait, owner);
	else if (is_user_pointer(owner))
		wait->owner = stack_owner((__u64)BPF_CORE_READ(task, signal) +
						  OFFSET_OF(signal_struct___locks, thread_head),
					  owner);
	return true;
}

/* A thread is parked on some object. That is a lock if its first field is a thread. */
static __always_inline bool find_java_lock(struct sleeper sleeper, const struct jvm_layout *jvm,
					   __u64 object, struct lock_wait_record *wait)
{
	__u64 blocker = read_reference(sleeper, jvm, object + jvm->park_blocker);
	__u64 owner = blocker ? read_reference(sleeper, jvm, blocker + jvm->exclusive_owner) : 0;

	if (!blocker)
		return false;

	__u64 thread = owner >= TID_LIMIT ? read_u64(sleeper, owner + jvm->eetop) : 0;

	wait->kind = LOCK_KIND_JAVA_LOCK;
	wait->address = blocker;
	if (owner && thread_object(sleeper, jvm, thread) == owner)
		set_java_owner(sleeper, jvm, wait, thread);
	else if (!owner)
		wait->flags = LOCK_WAIT_IF_KNOWN;
	else
		wait->kind = LOCK_KIND_NONE;
	return wait->kind != LOCK_KIND_NONE;
}

static __always_inline bool find_jvm_lock(struct sleeper sleeper, const struct futex_call *call,
					  struct lock_wait_record *wait)
{
	__u32 pid = sleeper.task->tgid;
	const struct jvm_entry *entry = bpf_map_lookup_elem(&jvms, &pid);

	if (!entry || entry->state != JVM_READY)
		return false;

	const struct jvm_layout *jvm = &entry->layout;
	__u64 thread = read_u64(sleeper, anchor_of(sleeper.task) + jvm->java_thread);
	__u64 object = thread_object(sleeper, jvm, thread);

	if (!object || read_u32(sleeper, thread + jvm->thread_state) != JAVA_THREAD_BLOCKED)
		return false;
	if (futex_command(call) == FUTEX_WAIT_BITSET)
		return find_monitor(sleeper, jvm, thread, wait) ||
		       find_java_lock(sleeper, jvm, object, wait);
	/* The barrier of a safepoint is waited on with the safepoint's number, which is odd. */
	if (futex_command(call) != FUTEX_WAIT || !(call->value % 2))
		return false;
	wait->kind = LOCK_KIND_SAFEPOINT;
	wait->address = call->address;
	return true;
}

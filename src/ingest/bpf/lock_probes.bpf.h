/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Says which lock a thread has gone to sleep on, and who owns it. Nothing runs when a lock is taken
 * or released without a wait: the wake-up that ends the sleep shows who released it.
 */
#pragma once

#include "lock_jvm.bpf.h"

#if defined(__TARGET_ARCH_arm64)
enum lock_syscall {
	CALL_FCNTL = 25,
	CALL_FLOCK = 32,
	CALL_SEMTIMEDOP = 192,
	CALL_SEMOP = 193,
};
#else
enum lock_syscall {
	CALL_SEMOP = 65,
	CALL_FCNTL = 72,
	CALL_FLOCK = 73,
	CALL_SEMTIMEDOP = 220,
};
#endif

#define F_SETLKW 7
#define F_OFD_SETLKW 38
#define FILE_LOCKS_SEARCHED 64
#define SEM_UNDO 0x1000
#define SEM_INDEX_MASK 0x7fff

/* The flags of the tracepoint contention_begin. */
#define CONTENTION_SPIN 1
#define CONTENTION_READ_OR_WRITE 6
#define CONTENTION_RT 8
#define CONTENTION_MUTEX 32
/* The kernel can skip the probe that ends a contention, so one lasts for at most so many sleeps. */
#define CONTENTION_SLEEPS 8

/* The threads that are in the slow path of a sleeping lock of the kernel's. */
struct contender {
	__u64 lock;
	__s32 tid;
	__u16 flags;
	__u16 sleeps; /* the thread's count of them as of then */
};

struct lock_probe_state {
	struct contender contenders[16384]; /* by tid; a collision loses a wait */
	__u64 named_files[256]; /* what name_locked_file() has sent of late */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct lock_probe_state));
} lock_state SEC(".maps");

static __always_inline struct lock_probe_state *lock_probe_state(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&lock_state, &only);
}

static __always_inline struct contender *contender_of(__u32 tid)
{
	struct lock_probe_state *state = lock_probe_state();

	return state ? &state->contenders[tid % LENGTH(state->contenders)] : NULL;
}

/* A struct semaphore has no flags. It has no owner either, and often waits for a disk. */
PROBE(contention_begin)
{
	__u32 flags = args[1];

	if (flags & CONTENTION_SPIN || !flags)
		return 0;

	const struct task_struct___locks *thread = (void *)bpf_get_current_task();
	__u32 tid = bpf_get_current_pid_tgid();
	struct contender *contender = contender_of(tid);

	if (contender)
		*contender = (struct contender){ args[0], (__s32)tid, flags,
						 BPF_CORE_READ(thread, nvcsw) };
	return 0;
}

PROBE(contention_end)
{
	struct contender *contender = contender_of(bpf_get_current_pid_tgid());

	if (contender && contender->lock == args[0])
		contender->tid = 0;
	return 0;
}

/* The low bits of an owner are flags. A rwsem that readers hold names only the latest of them. */
static __always_inline const struct task_struct *kernel_lock_owner(__u64 lock, __u32 flags)
{
	const struct rt_mutex_base___locks *rt_mutex = (void *)lock;
	const struct rw_semaphore___locks *rwsem = (void *)lock;
	const struct mutex___locks *mutex = (void *)lock;
	const __u64 reader_owned = 1, flag_bits = 7;
	__u64 owner = 0;

	if (flags == CONTENTION_RT && bpf_core_field_exists(rt_mutex->owner))
		owner = (__u64)BPF_CORE_READ(rt_mutex, owner) & ~flag_bits;
	else if (flags & CONTENTION_MUTEX && bpf_core_field_exists(mutex->owner))
		owner = BPF_CORE_READ(mutex, owner.counter) & ~flag_bits;
	else if (!(flags & ~CONTENTION_READ_OR_WRITE) && bpf_core_field_exists(rwsem->owner))
		owner = BPF_CORE_READ(rwsem, owner.counter);
	return owner & reader_owned ? NULL : (void *)(owner & ~flag_bits);
}

/* `file` is the one that the thread's syscall is on, or NULL. */
static __always_inline bool find_kernel_lock(const struct task_struct *task, struct file *file,
					     struct lock_wait_record *wait)
{
	const struct task_struct___locks *thread = (void *)task;
	const struct contender *contender = contender_of(task->pid);

	if (!contender || contender->tid != task->pid ||
	    (__u16)(BPF_CORE_READ(thread, nvcsw) - contender->sleeps) > CONTENTION_SLEEPS)
		return false;
	/* To name a stack, tracetop queues for the very memory map that the stack waits for. */
	if (local_tid(task->group_leader) == settings.own_pid)
		return false;

	__u64 lock = contender->lock;
	const struct task_struct *owner = kernel_lock_owner(lock, contender->flags);

	wait->address = hash_of_address(lock);
	wait->owner = owner && owner != task ? BPF_CORE_READ(owner, pid) : 0;
	wait->flags = LOCK_WAIT_SHARED;
	if (lock == (__u64)BPF_CORE_READ(thread, mm) + OFFSET_OF(mm_struct___locks, mmap_lock))
		wait->kind = LOCK_KIND_MEMORY_MAP;
	else if (file &&
		 lock == (__u64)BPF_CORE_READ(file, f_inode) + OFFSET_OF(inode___locks, i_rwsem))
		wait->kind = LOCK_KIND_INODE;
	else
		wait->kind = contender->flags & CONTENTION_READ_OR_WRITE ? LOCK_KIND_KERNEL_RWSEM
									 : LOCK_KIND_KERNEL_MUTEX;
	return true;
}

#define FILE_LOCK_OFFSET(member)                                   \
	(bpf_core_type_exists(struct file_lock_core___locks)       \
		 ? OFFSET_OF(file_lock_core___locks, flc_##member) \
		 : OFFSET_OF(file_lock___locks, fl_##member))

static __always_inline int file_lock_pid(__u64 lock)
{
	int pid = 0;

	bpf_probe_read_kernel(&pid, sizeof(pid), (void *)(lock + FILE_LOCK_OFFSET(pid)));
	return pid;
}

/*
 * Of the locks on the list at `head`, the owner of that which the process `pid` waits for. A waiter
 * can be queued behind another waiter, so it may also be the only owner that has any. Or else 0.
 */
__noinline int file_lock_owner(__u64 head, int pid)
{
	__u64 node = read_kernel_u64(head);
	int found = 0;

	for (int i = 0; i < FILE_LOCKS_SEARCHED && node && node != head; i++) {
		__u64 lock = node - FILE_LOCK_OFFSET(list);
		__u64 waiters = lock + FILE_LOCK_OFFSET(blocked_requests);
		__u64 first = read_kernel_u64(waiters);

		node = read_kernel_u64(node);
		if (first == waiters)
			continue;

		int owner = file_lock_pid(lock);

		if (file_lock_pid(first - FILE_LOCK_OFFSET(blocked_member)) == pid)
			return owner > 0 ? owner : 0;
		found = !found || found == owner ? owner : -1;
	}
	return node == head && found > 0 ? found : 0;
}

static __always_inline bool find_file_lock(const struct task_struct *task,
					   const struct decoded_call *call, struct file *file,
					   struct lock_wait_record *wait)
{
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	const struct inode___locks *lockable = (void *)inode;
	bool is_flock = call->id == CALL_FLOCK;

	if (!file || !(is_flock || call->args[1] == F_SETLKW || call->args[1] == F_OFD_SETLKW))
		return false;
	wait->kind = LOCK_KIND_FILE;
	wait->flags = LOCK_WAIT_SHARED;
	wait->address = BPF_CORE_READ(inode, i_ino);
	wait->scope = BPF_CORE_READ(lockable, i_sb, s_dev);
	if (bpf_core_field_exists(lockable->i_flctx))
		wait->owner = file_lock_owner(
			(__u64)BPF_CORE_READ(lockable, i_flctx) +
				(is_flock ? OFFSET_OF(file_lock_context___locks, flc_flock)
					  : OFFSET_OF(file_lock_context___locks, flc_posix)),
			task->tgid);
	return true;
}

/*
 * A semaphore remembers the process that changed it last. While it is at 0, that one has taken it.
 * Only SEM_UNDO says that the taker means to give it back, as the holder of a lock does.
 */
static __always_inline bool find_semaphore(struct sleeper sleeper, const struct decoded_call *call,
					   struct lock_wait_record *wait)
{
	const struct task_struct___locks *task = (void *)sleeper.task;
	__u32 id = call->args[0];
	struct {
		__u16 number;
		__s16 change;
		__u16 flags;
	} operation = { 0 };

	read_memory(sleeper, &operation, sizeof(operation), call->args[1]);
	if (operation.change >= 0 || !bpf_core_type_exists(struct sem_array___locks))
		return false;

	const struct ipc_namespace___locks *namespace = BPF_CORE_READ(task, nsproxy, ipc_ns);
	__u64 set = idr_lookup((__u64)BPF_CORE_READ(namespace, ids[0].ipcs_idr.idr_rt.xa_head),
			       id & SEM_INDEX_MASK);
	const struct sem___locks *semaphore =
		(void *)(set + OFFSET_OF(sem_array___locks, sems) +
			 (__u64)operation.number * bpf_core_type_size(struct sem___locks));
	int taker = kernel_id_of(BPF_CORE_READ(semaphore, sempid));

	wait->kind = LOCK_KIND_SEMAPHORE;
	wait->flags = LOCK_WAIT_SHARED | (operation.flags & SEM_UNDO ? 0 : LOCK_WAIT_UNCONFIRMED);
	wait->address = id;
	wait->scope = hash_of_address((__u64)semaphore);
	/* Without a time, it has only been initialised. */
	if (taker != sleeper.task->tgid && BPF_CORE_READ(semaphore, sem_otime))
		wait->owner = taker;
	return true;
}

/* Sends the path of the file at this address, about once a second for each file. */
__noinline int name_locked_file(__u64 address, __u32 tid)
{
	struct lock_probe_state *state = lock_probe_state();
	struct file *file = (void *)address;
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 hash = mix(mix(bpf_ktime_get_ns() >> 30, (__u64)inode), BPF_CORE_READ(inode, i_ino));

	if (!state)
		return 0;

	__u64 *named = &state->named_files[hash % LENGTH(state->named_files)];
	struct path_scratch *scratch = *named != hash ? scratch_take(SCRATCH_FILE) : NULL;

	if (!scratch)
		return 0;
	scratch->record.id = tid;
	scratch->record.mode = BPF_CORE_READ(inode, i_mode);
	scratch->record.magic = BPF_CORE_READ(inode, i_sb, s_magic);
	walk_path(scratch, file, true);
	if (scratch_send(scratch, RECORD_LOCKED_FILE))
		*named = hash;
	return 0;
}

static __always_inline bool locks_file(const struct decoded_call *call)
{
	return call->id == CALL_FLOCK || call->id == CALL_FCNTL;
}

static __always_inline bool takes_semaphore(const struct decoded_call *call)
{
	return call->id == CALL_SEMOP || call->id == CALL_SEMTIMEDOP;
}

static __always_inline bool may_wait_for_lock(const struct decoded_call *call, __u32 state)
{
	return call->class & CLASS_FUTEX || state & TASK_UNINTERRUPTIBLE || locks_file(call) ||
	       takes_semaphore(call);
}

static __always_inline bool find_user_lock(struct sleeper sleeper, const struct decoded_call *call,
					   struct lock_wait_record *wait)
{
	struct futex_call futex = { .address = call->args[0],
				    .operation = call->args[1],
				    .value = call->args[2],
				    .timed = call->args[3] };

	if (takes_semaphore(call))
		return find_semaphore(sleeper, call, wait);
	return call->class & CLASS_FUTEX &&
	       (find_jvm_lock(sleeper, &futex, wait) || find_futex_lock(sleeper, &futex, wait));
}

/* Returns the kind of the lock. */
static __always_inline int emit_lock_wait(struct sleeper sleeper, const struct decoded_call *call,
					  __u32 state)
{
	struct task_struct *task = sleeper.task;
	struct file *file = call->class & CLASS_FILES || locks_file(call)
				    ? file_at(false, task, call->args[0])
				    : NULL;
	struct lock_wait_record wait = { 0 };
	struct ring_claim claim;
	bool found = state & TASK_UNINTERRUPTIBLE ? find_kernel_lock(task, file, &wait)
		     : locks_file(call)		  ? find_file_lock(task, call, file, &wait)
						  : find_user_lock(sleeper, call, &wait);
	struct lock_wait_record *record = found ? reserve(sizeof(*record), &claim) : NULL;

	if (!record)
		return LOCK_KIND_NONE;
	*record = wait;
	commit(&claim, RECORD_LOCK_WAIT, task->pid);
	return (int)wait.kind;
}

/* A global function, which the verifier checks only once. */
__noinline int emit_own_lock_wait(__u32 id, __u32 state)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct decoded_call call = { .id = id, .class = class_of(id) };

	call_args((void *)bpf_task_pt_regs(task), in_compat_call(task), call.args);
	return emit_lock_wait((struct sleeper){ task, true }, &call, state);
}

/* This is no part of emit_lock_wait(), since nested calls share 512 bytes of stack. */
static __always_inline void report_details(struct task_struct *task, __u64 address, __u32 fd,
					   int kind)
{
	if (kind == LOCK_KIND_FILE || kind == LOCK_KIND_INODE)
		name_locked_file((__u64)file_at(false, task, fd), task->pid);
	else if (is_reference_handler(task))
		add_jvm(address);
}

/* For sched_switch, after its record and before the ring's current task changes. */
static __always_inline void report_lock_wait(const struct decoded_call *call, __u32 state)
{
	if (!may_wait_for_lock(call, state))
		return;

	int kind = emit_own_lock_wait(call->id, state);

	report_details(bpf_get_current_task_btf(), bpf_get_current_task(), call->args[0], kind);
}

/* Reports the waits that began before the capture. It writes to the rings, not to its reader. */
SEC("iter.s/task") int list_lock_waits(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct decoded_call call = { 0 };
	struct sleep_info sleep;

	if (!task || task->exit_state)
		return 0;

	__u32 state = task->__state;

	read_sleep(task, state, false, &sleep, &call);
	if (!may_wait_for_lock(&call, state))
		return 0;

	int kind = emit_lock_wait((struct sleeper){ task, false }, &call, state);

	/* Read so, the pointer is a plain number, which a global function may be passed. */
	report_details(task, read_kernel_u64((__u64)&task), call.args[0], kind);
	return 0;
}

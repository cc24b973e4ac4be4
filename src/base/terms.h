/* SPDX-License-Identifier: MIT */
/*
 * The enums that events and snapshots share. Recordings store these values, so a new one goes at
 * the end of its list and none is ever renumbered.
 */
#pragma once

#define COMM_SIZE 16
#define CPU_LIMIT 8192
#define PERF_COUNTER_LIMIT 8

/* What a source can report. A figure that needs a missing capability is unknown, not 0. */
enum capability {
	CAPABILITY_SCHED = 1 << 0, /* switches: run time, CPU time */
	CAPABILITY_WAKEUPS = 1 << 1, /* waits and latency */
	CAPABILITY_SYSCALLS = 1 << 2, /* syscalls and the files that they use */
	CAPABILITY_IRQS = 1 << 3,
	CAPABILITY_BLOCK = 1 << 4,
	CAPABILITY_THROTTLE = 1 << 5,
	CAPABILITY_RECLAIM = 1 << 6,
	CAPABILITY_CGROUPS = 1 << 7,
	CAPABILITY_STEAL = 1 << 8,
	CAPABILITY_MIGRATIONS = 1 << 9,
	CAPABILITY_STACKS = 1 << 10,
	CAPABILITY_OVERHEAD = 1 << 11,
	/* Only snapshots have these. The first two come from syscalls or from the kernel's counts.
	 */
	CAPABILITY_MODES = 1 << 12, /* user apart from system time */
	CAPABILITY_BYTES = 1 << 13, /* read and written */
	CAPABILITY_DIRTIED = 1 << 14,
	CAPABILITY_FAULTS = 1 << 15,
	/* Sources report these again. */
	CAPABILITY_SOCKETS = 1 << 16, /* replies, unread data, queues and drops */
	CAPABILITY_LOCK_OWNERS = 1 << 17, /* who holds a lock while a wait for it lasts */
	CAPABILITY_KERNEL_LOCKS = 1 << 18,
	CAPABILITY_SIGNALS = 1 << 19, /* who sent which signal */
	CAPABILITY_SAMPLES = 1 << 20, /* the stacks of running threads */
	CAPABILITY_PROCESSES = 1 << 21, /* command lines, users, memory and exit statuses */
	CAPABILITY_MEMORY = 1 << 22, /* waits for memory, compaction and the OOM killer */
};

/* Of EVENT_ARGUMENTS. */
enum arguments_flag {
	ARGUMENTS_SAMPLED = 1 << 0, /* seen while syscalls are shed, so there is no entry or exit */
	ARGUMENTS_OF_CONNECT = 1 << 1, /* the error is a connect's, which this getsockopt fetched */
	ARGUMENTS_FOUR = 1 << 2, /* only the first four are known */
};

/* Of EVENT_MEMORY_WAIT. */
enum memory_wait {
	MEMORY_WAIT_FAULT = 1 << 0, /* for I/O, in a page fault of user code */
	MEMORY_WAIT_SWAP = 1 << 1, /* that I/O is from swap */
	MEMORY_WAIT_REFAULT = 1 << 2, /* for a page that was in use until it was evicted */
	MEMORY_WAIT_HIGH = 1 << 3, /* its cgroup is over memory.high */
	MEMORY_WAIT_DIRTY = 1 << 4, /* too many pages are dirty */
};

/* Why a thread was off its CPU. */
enum reason {
	REASON_NONE, /* it has not been seen to sleep */
	/* It was runnable, and waited: */
	REASON_CPU,
	REASON_IRQ,
	REASON_THROTTLED,
	REASON_IDLE_EXIT,
	/* It slept: */
	REASON_LOCK,
	REASON_FUTEX,
	REASON_PIPE,
	REASON_NETWORK,
	REASON_DISK,
	REASON_TIMER,
	REASON_CHILD,
	REASON_POLL,
	REASON_FAULT,
	REASON_OTHER,
	REASON_STOPPED,
	REASON_SIGNAL,
	REASON_IPC, /* System V semaphores, and message queues */
	REASON_COUNT
};

enum irq_kind {
	IRQ_HARD,
	IRQ_SOFT,
	IRQ_VECTOR, /* the local timer and IPIs, where they bypass the IRQ handlers */
	IRQ_KIND_COUNT
};

enum file_kind {
	FILE_OTHER,
	FILE_REGULAR, /* or a block device */
	FILE_PIPE,
	FILE_SOCKET,
	FILE_UNKNOWN,
};

/* The kernel's SCHED_* numbers, and a value for a source that does not report the policy. */
#define POLICY_UNKNOWN 0xff
#define POLICY_DEADLINE 6

enum block_op {
	BLOCK_READ,
	BLOCK_WRITE,
	BLOCK_FLUSH,
	BLOCK_OTHER, /* what /proc/diskstats leaves out, such as a command for the driver */
	BLOCK_DISCARD,
	BLOCK_OP_COUNT
};

#define SOFTIRQ_NET_RX 3

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The enums of locks that probes, events and snapshots share. Recordings store these values, so a
 * new one goes at the end of its list and none is ever renumbered.
 */
#pragma once

enum lock_kind {
	LOCK_KIND_NONE, /* a sleep whose syscall only looks like a wait for a lock */
	LOCK_KIND_MUTEX,
	LOCK_KIND_RWLOCK,
	LOCK_KIND_GIL,
	LOCK_KIND_MONITOR, /* Java's `synchronized` */
	LOCK_KIND_JAVA_LOCK, /* of java.util.concurrent */
	LOCK_KIND_SAFEPOINT, /* the JVM has paused its Java threads */
	LOCK_KIND_FILE,
	LOCK_KIND_SEMAPHORE, /* System V's */
	LOCK_KIND_MEMORY_MAP,
	LOCK_KIND_INODE,
	LOCK_KIND_KERNEL_MUTEX,
	LOCK_KIND_KERNEL_RWSEM,
	LOCK_KIND_COUNT
};

enum lock_wait_flag {
	/* It may be a condition variable or a semaphore that signals, until more is seen of it. */
	LOCK_WAIT_UNCONFIRMED = 1 << 0,
	/* The same, and so common that it counts only at the address of a confirmed lock. */
	LOCK_WAIT_IF_KNOWN = 1 << 1,
	LOCK_WAIT_SHARED = 1 << 2, /* the address means the same lock in other processes */
};

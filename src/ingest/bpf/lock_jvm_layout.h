/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The entries of the BPF map `jvms`, whose keys are kernel pids. A probe adds one when it meets a
 * JVM, and the lock source's worker fills in its layout.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define JVM_LIMIT 1024

/* Where one HotSpot JVM keeps what the probes read. Each __u16 is an offset in bytes. */
struct jvm_layout {
	__u64 heap_base; /* a compressed reference is shifted left and added to this */
	__u8 heap_shift;
	__u8 compresses_references;
	__u16 java_thread; /* from a thread's clear_child_tid to its pointer to the JavaThread */
	/* In a JavaThread. */
	__u16 os_thread;
	__u16 thread_state;
	__u16 thread_object; /* an OopHandle, which points to an uncompressed reference */
	__u16 pending_monitor;
	/* In an OSThread, and in an ObjectMonitor. */
	__u16 tid;
	__u16 monitor_owner;
	/* In a java.lang.Thread, and in an AbstractOwnableSynchronizer. */
	__u16 eetop;
	__u16 park_blocker;
	__u16 exclusive_owner;
};

enum jvm_state {
	JVM_FOUND,
	JVM_READY,
	JVM_UNREADABLE,
};

struct jvm_entry {
	/* Of one Java thread: its clear_child_tid, and its tid in its own pid namespace. */
	__u64 anchor;
	__s32 inner_tid;
	__s32 local_pid;
	__u64 state; /* enum jvm_state */
	struct jvm_layout layout;
};

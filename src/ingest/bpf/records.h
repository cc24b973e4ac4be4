/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the probes and their reader share: the rings, and the records in them. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

/*
 * A CPU's ring is a run of chunks in one mmap'd array. A record that starts in a chunk runs on into
 * that chunk's slack, so it is always in one piece, which the verifier can also see.
 */
#define CHUNK_SHIFT 16
#define CHUNK_BYTES (1 << CHUNK_SHIFT)
#define PATH_BYTES 4096
#define RECORD_LIMIT (PATH_BYTES + 512)

struct chunk {
	__u8 bytes[CHUNK_BYTES + RECORD_LIMIT];
};

enum ring_mode {
	RING_OFF,
	RING_ON,
	RING_INTERRUPTED, /* a RECORD_RESUME must come before any other */
};

/* Files that the reader knows by number: this many for reading, and as many for writing. */
#define FILE_SLOTS 1024

struct control {
	/* The probes'. Positions count bytes and never wrap. */
	__u64 head;
	__u64 mode;
	__u64 lost;
	__u64 lost_since_ns;
	__u64 current; /* the task that the reader takes to be on this CPU */
	__u64 probes_line[3];
	/* The reader's. */
	__u64 tail;
	__u64 readers_line[7];
	__u64 file_prints[2 * FILE_SLOTS];
};

/* After each type: what its `arg` is, and the struct that follows the header, if any. */
enum record_type {
	RECORD_ENTER, /* syscall id */
	RECORD_EXIT, /* syscall id | 16-bit result << 16 */
	RECORD_ENTER_ARGS, /* syscall id; enter_record */
	RECORD_EXIT_LONG, /* syscall id; exit_record */
	RECORD_SWITCH, /* next's tid; switch_record */
	RECORD_WAKE, /* tid; cpu_record_tail */
	RECORD_MIGRATE, /* likewise */
	RECORD_THROTTLE, /* tid */
	RECORD_IRQ_ENTER, /* number */
	RECORD_IRQ_EXIT,
	RECORD_SOFTIRQ_ENTER,
	RECORD_SOFTIRQ_EXIT,
	RECORD_VECTOR_ENTER, /* number | enum vector << 16 */
	RECORD_VECTOR_EXIT,
	RECORD_RECLAIM, /* whether it begins */
	RECORD_RESUME, /* the current tid; resume_record */
	RECORD_THREAD, /* thread_record_tail */
	RECORD_FORK, /* likewise */
	RECORD_EXEC, /* tid; name_record */
	RECORD_RENAME, /* likewise */
	RECORD_THREAD_EXIT, /* tid */
	RECORD_CGROUP_MOVE, /* tid; cgroup_move_record */
	RECORD_BLOCK, /* enum block_step; block_record */
	RECORD_STACK, /* depth; stack_record */
	RECORD_FILE, /* the size of what follows; path_record */
	RECORD_CGROUP_NAME, /* likewise */
	RECORD_TYPE_COUNT
};

/* `word` is written last, and commits the record: arg << 32 | tag << 8 | type. */
struct header {
	__u64 time_ns;
	__u64 word;
};

/*
 * Differs from lap to lap. The cookie is secret, so that stale payloads cannot pass for a header.
 */
#define TAG_BYTES 4096
#define RECORD_TAG(position, cookie) (((position) / TAG_BYTES + (cookie)) & 0xffffff)

/* A syscall's id is its number, plus SYSCALL_NUMBERS in the 32-bit ABI. */
#define SYSCALL_NUMBERS 1024
#define SYSCALL_IDS (2 * SYSCALL_NUMBERS)
#define ID_ODD SYSCALL_IDS /* a number outside the table */
#define ID_NO_SYSCALL 0xfffe
#define ID_UNKNOWN_SYSCALL 0xffff

/* What the probes do for a syscall. The fd arguments are counted from 1; 0 is none. */
#define CLASS_IN_ARG(class) ((class) & 3)
#define CLASS_OUT_ARG(class) ((class) >> 2 & 3)
#define CLASS_FILES 0x0f
#define CLASS_ARGS 0x10
#define CLASS_MESSAGES 0x20
#define CLASS_RENAMES 0x40

struct enter_record {
	__s32 args[3];
	union {
		__u16 slots[2]; /* of the files read and written, from 1; 0 if unknown */
		__s32 odd_number;
	};
};

struct exit_record {
	__s64 result;
	__s64 message_bytes;
};

/* The syscall that a thread sleeps in. */
struct sleep_facts {
	__s32 args[2];
	__u16 syscall;
	__u16 file_mode;
};

#define SWITCH_RECORD_THROTTLED 2
#define SWITCH_RECORD_IOWAIT 4

struct switch_record {
	__s32 prev_tid;
	__u32 prev_state;
	__u32 flags;
	struct sleep_facts sleep;
};

struct cpu_record_tail {
	__u64 cpu;
};

enum vector {
	VECTOR_TIMER,
	VECTOR_RESCHEDULE,
	VECTOR_CALL,
	VECTOR_CALL_SINGLE,
	VECTOR_IRQ_WORK,
	VECTOR_PLATFORM,
	VECTOR_COUNT
};

struct resume_record {
	__u64 lost;
	__u64 lost_since_ns; /* 0 if the ring was never full */
};

#define AFFINITY_WORDS 16

struct thread_record_tail {
	__s32 tid, pid, ppid;
	__s32 local_tid, local_pid, local_ppid;
	char comm[16];
	__u64 start_ns;
	__u64 cgroup;
	__u32 state;
	__u32 cpu;
	__s16 prio;
	__u8 policy;
	__u8 kernel;
	struct sleep_facts sleep;
	__u64 affinity[AFFINITY_WORDS];
};

struct name_record {
	char comm[16];
	__s64 old_tid;
};

struct cgroup_move_record {
	__u64 cgroup;
	__u64 whole_process;
};

enum block_step {
	STEP_QUEUE,
	STEP_ISSUE,
	STEP_REQUEUE,
	STEP_MERGE,
	STEP_COMPLETE
};

struct block_record {
	__u64 request;
	__u64 sector;
	__u32 device;
	__u32 bytes;
	__u32 op; /* the kernel's */
	__u16 waited;
	__u16 continues;
};

#define STACK_DEPTH 32

struct stack_record {
	__s64 tid; /* 0 for the current thread */
	__u64 addresses[STACK_DEPTH];
};

struct socket_facts {
	__u16 family, type, protocol;
	__u16 local_port, remote_port; /* the latter in network order */
	__u16 is_peers_name;
	__u8 local[16], remote[16];
};

struct path_record {
	__u64 id; /* a file's inode number, or the cgroup's id */
	__u32 magic; /* of its file system */
	__u32 length;
	__u16 slot;
	__u16 mode;
	__u32 whole; /* the walk reached the root */
	struct socket_facts socket;
	__u32 unused;
	char text[0]; /* the names from the leaf up, each ending in NUL; or a Unix socket's name */
};

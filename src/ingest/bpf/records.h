/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the probes in the kernel and their reader on the capture thread share: the layout of the
 * per-CPU rings, and the records in them. The kernel owns the memory, and the loader maps it.
 *
 * A new kernel event takes a row of RECORD_TYPES here, a probe in probes.bpf.c, and a function in
 * bpf_decoders.h.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#include "failure_records.h"
#include "lock_records.h"
#include "memory_records.h"
#include "process_records.h"
#include "reader_wakeup.h"

/*
 * A CPU's ring is a run of chunks in one mmap'd array. A record that starts in a chunk runs on into
 * that chunk's spare bytes, so it is always in one piece, and the verifier can see that it fits.
 */
#define CHUNK_SHIFT 16
#define CHUNK_BYTES (1 << CHUNK_SHIFT)
#define PATH_BYTES 4096
#define RECORD_LIMIT (PATH_BYTES + 512)

struct ring_chunk {
	__u8 bytes[CHUNK_BYTES + RECORD_LIMIT];
};

enum ring_mode {
	RING_OFF,
	RING_ON,
	RING_INTERRUPTED, /* a RECORD_RESUME must come before any other */
};

/* Each CPU caches the names of this many files that are read, and as many that are written. */
#define FILE_SLOTS 1024

/* What the reader was last sent under one file handle. */
struct file_slot {
	__u64 fingerprint; /* of the file itself */
	__u32 path_hash; /* of the folders above it */
	__u32 epoch; /* path_epoch when that hash was last found to hold */
};

/* See irq_probes.bpf.h. */
struct softirq_sampling {
	__u16 untimed; /* how many the reader has not been told of */
	__u16 skips_left; /* before the next sample */
	__u16 next_is_own; /* a user thread runs, and no interrupt has come since its last NET_RX */
	__u16 in_untimed;
};

struct ring_control {
	/* The probes' cache line. Positions count bytes and never wrap. */
	__u64 head;
	__u64 mode; /* enum ring_mode */
	__u64 current; /* the address of the task that the records so far put on this CPU */
	/* That task's utime + stime, and the sum of all its counts, as the reader last had them. */
	__u64 reported_cpu_ns;
	__u64 reported_sum;
	__u64 cost_ns; /* the sum of add_probe_cost() */
	struct softirq_sampling softirqs;
	__u64 probe_padding;
	/* The cache line that is seldom written: by the reader, and by the probes at a loss. */
	__u64 tail;
	__u64 samples_softirqs;
	__u64 lost; /* records dropped since the last RECORD_RESUME */
	__u64 lost_since_ns;
	__u64 wakeup_position; /* a head beyond this ends the reader's rest */
	__u64 reader_padding[3];
	struct file_slot files[2 * FILE_SLOTS];
};

#define RECORD_IS_SYSCALL 1 /* counts towards the load that shedding can remove */
#define RECORD_IS_FREQUENT 2 /* the reader tests for it before it uses a jump table */
#define RECORD_IS_NAME 4 /* sent only once, so it is decoded even when others are skipped */
#define RECORD_SIZE_IN_ARG 8 /* `arg` is the size of the body, which ends in text */

#define SYSCALL_RECORD (RECORD_IS_SYSCALL | RECORD_IS_FREQUENT)
#define PATH_RECORD (RECORD_IS_NAME | RECORD_SIZE_IN_ARG)

/*
 * X(type, the struct that follows the header, decoder, flags). The comment on each decoder says
 * what the header's `arg` holds. The order matters only among the frequent ones, busiest first.
 */
/* clang-format off */
#define RECORD_TYPES(X) \
	X(EXIT,          no_record,            decode_exit,          SYSCALL_RECORD) \
	X(ENTER,         no_record,            decode_enter,         SYSCALL_RECORD) \
	X(ENTER_ARGS,    syscall_enter_record, decode_enter_args,    SYSCALL_RECORD) \
	X(EXIT_LONG,     syscall_exit_record,  decode_exit_long,     SYSCALL_RECORD) \
	X(ASYNC_IO,      async_io_record,      decode_async_io,      RECORD_IS_SYSCALL) \
	X(SWITCH,        sched_switch_record,  decode_switch,        RECORD_IS_FREQUENT) \
	X(SWITCH_USAGE,  switch_usage_record,  decode_switch_usage,  RECORD_IS_FREQUENT) \
	X(WAKE,          target_cpu_record,    decode_wake,          RECORD_IS_FREQUENT) \
	X(IRQ_ENTER,     no_record,            decode_irq_enter,     RECORD_IS_FREQUENT) \
	X(IRQ_EXIT,      no_record,            decode_irq_exit,      RECORD_IS_FREQUENT) \
	X(SAMPLED_SOFTIRQ, no_record,          decode_sampled_softirq, 0) \
	X(SLEEP,         sleep_record,         decode_sleep,         0) \
	X(MIGRATE,       target_cpu_record,    decode_migrate,       0) \
	X(THROTTLE,      no_record,            decode_throttle,      0) \
	X(IRQ_NAME,      irq_name_record,      decode_irq_name,      RECORD_IS_NAME) \
	X(RECLAIM,       no_record,            decode_reclaim,       0) \
	X(RESUME,        resume_record,        decode_resume,        0) \
	X(THREAD,        task_info_record,     decode_thread,        0) \
	X(FORK,          task_info_record,     decode_fork,          0) \
	X(USAGE,         usage_record,         decode_usage,         0) \
	X(EXEC,          comm_record,          decode_exec,          0) \
	X(RENAME,        comm_record,          decode_rename,        0) \
	X(THREAD_EXIT,   no_record,            decode_thread_exit,   0) \
	X(CGROUP_MOVE,   cgroup_move_record,   decode_cgroup_move,   0) \
	X(BLOCK,         block_record,         decode_block,         0) \
	X(DISK_NAME,     disk_name_record,     decode_disk_name,     RECORD_IS_NAME) \
	X(FILE,          path_record,          decode_file,          PATH_RECORD | RECORD_IS_SYSCALL) \
	X(CGROUP_NAME,   path_record,          decode_cgroup_name,   PATH_RECORD) \
	FAILURE_RECORD_TYPES(X) \
	LOCK_RECORD_TYPES(X) \
	MEMORY_RECORD_TYPES(X) \
	PROCESS_RECORD_TYPES(X)

/*
 * The loader attaches each probe whose tracepoint the kernel has, and leaves the others out. A
 * probe needs a row here only if figures are unknown without it: X(name, capabilities).
 */
#define PROBE_CAPABILITIES(X) \
	X(sched_switch,                   CAPABILITY_SCHED | CAPABILITY_THROTTLE | \
					  CAPABILITY_STEAL | CAPABILITY_OVERHEAD) \
	X(sample_stack,                   CAPABILITY_STACKS | CAPABILITY_SAMPLES) \
	X(sched_waking,                   CAPABILITY_WAKEUPS) \
	X(sched_process_exec,             CAPABILITY_PROCESSES) \
	X(signal_generate,                CAPABILITY_SIGNALS) \
	X(list_lock_waits,                CAPABILITY_LOCK_OWNERS) \
	X(contention_begin,               CAPABILITY_KERNEL_LOCKS) \
	X(sched_migrate_task,             CAPABILITY_MIGRATIONS) \
	X(sys_enter,                      CAPABILITY_SYSCALLS) \
	X(irq_handler_entry,              CAPABILITY_IRQS) \
	X(block_rq_complete,              CAPABILITY_BLOCK) \
	X(mm_vmscan_direct_reclaim_begin, CAPABILITY_RECLAIM) \
	X(balance_dirty_pages,            CAPABILITY_MEMORY) \
	X(cgroup_attach_task,             CAPABILITY_CGROUPS)

/* The probes that write no record and have no backups. A skipped hit of one loses no event. */
#define ANNOTATING_PROBES "contention_begin", "contention_end", "block_bio_queue__swap"

enum record_type {
#define X(type, body, decoder, flags) RECORD_##type,
	RECORD_TYPES(X)
#undef X
	RECORD_TYPE_COUNT
};
/* clang-format on */

/* `word` is written last, and commits the record: arg << 32 | tag << 8 | type. */
struct record_header {
	__u64 time_ns;
	__u64 word;
};

/*
 * A header is valid only with the tag of its position, which differs from lap to lap of the ring.
 * The cookie is secret, so a path left over from an earlier lap cannot pass for a header.
 */
#define TAG_BYTES 4096
#define RECORD_TAG(position, cookie) (((position) / TAG_BYTES + (cookie)) & 0xffffff)

/* A syscall's id is its number, plus SYSCALL_NUMBERS in the 32-bit ABI. */
#define SYSCALL_NUMBERS 1024
#define SYSCALL_IDS (2 * SYSCALL_NUMBERS)
#define ID_ODD SYSCALL_IDS /* a number outside the table */
#define ID_NO_SYSCALL 0xfffe
#define ID_UNKNOWN_SYSCALL 0xffff

/* A syscall's class: what the probes do for it. Arguments are counted from 1; 0 is none. */
#define CLASS_IN_ARG(class) ((class) & 3)
#define CLASS_OUT_ARG(class) ((class) >> 2 & 3)
#define CLASS_FLAGS_ARG(class) ((class) >> 4 & 7)
#define CLASS_SUB_CALL_BASE(class) ((class) >> 16)
#define CLASS_FILES 0x0f
#define CLASS_PEEKS 0x70
#define CLASS_ARGS 0x80
#define CLASS_MESSAGES 0x100
#define CLASS_RENAMES 0x200
#define CLASS_REAPS 0x400
#define CLASS_EITHER_WAY 0x800
#define CLASS_MULTIPLEXES 0x1000
#define CLASS_FUTEX 0x2000

/* Where a probe can be preempted, it is attached this many times: see PREEMPTIBLE_PROBE. */
#define PROBE_COPIES 4

/* How the tracepoint io_uring_complete passes a request's result. */
enum uring_result {
	URING_UNTRACED, /* it does not pass the request */
	URING_RESULT_IN_ARGS, /* from Linux 5.18 */
	URING_RESULT_IN_CQE, /* from Linux 6.13 */
};

/*
 * The probes' only constant and only variable, so that both builds of them have the same layout.
 * The loader fills in the settings, and the verifier drops the code that they rule out.
 */
struct probe_settings {
	__u64 ring_bytes;
	__u32 chunks_per_ring;
	__u32 tag_cookie;
	__s32 own_pid; /* tracetop's, in its own pid namespace */
	__u32 affinity_words; /* that the possible CPUs take, up to AFFINITY_WORDS */
	__u32 kernel_task_flags; /* the PF_* of threads that never run user code */
	__u32 signal_flags; /* of thread_info.flags; TIF_SIGPENDING is among them */
	/* Bits of a block request that move between kernel versions. */
	__u32 request_waited_mask;
	__u32 request_in_flush_mask;
	__u32 request_flushes_mask;
	__u8 uring_result;
	__u8 all_args; /* every syscall is sent with its arguments */
	__u8 has_backups; /* the further copies of each PREEMPTIBLE_PROBE are attached */
	/* False once the verifier has refused a required probe, which then leaves out its hooks. */
	__u8 runs_hooks;
	__u32 syscall_classes[SYSCALL_IDS];
	struct argument_class argument_classes[SYSCALL_IDS];
};

struct probe_globals {
	/* Written by the BPF source. */
	__s32 watched_tid; /* in tracetop's pid namespace: the thread that is listed by itself */
	__u8 syscalls_traced;
	__u8 listing_watched_only;
	/* Written once, by read_namespaces(). */
	__u32 own_level; /* of tracetop's pid namespace; 0 is the root */
	__u64 own_namespace;
	__u64 top_cgroup; /* the root of tracetop's cgroup namespace */
	__u64 kernel_clock_ns;

	struct reader_wakeup wakeup;

	/* Grows with each rename or mount, any of which can change the path of an open file. */
	__u32 path_epoch __attribute__((aligned(64)));
	__u64 dropped; /* events beyond the bound of a probe's loop */
	__u64 backed_up; /* events that a backup wrote, since the first copy was skipped */

	/* Caches of what the reader has been sent. A collision only sends it again. */
	__u64 named_cgroups[4096] __attribute__((aligned(64)));
	__u64 named_disks[1024];
	__u32 named_irqs[4096];
	__u32 described[65536]; /* by tid: a hash of the thread's scheduling settings */

	__u32 hits[65536]; /* see is_first_copy() */
};

struct no_record {
};

struct syscall_enter_record {
	__s32 args[3];
	union {
		__u16 slots[2]; /* of the files read and written, from 1; 0 if unknown */
		__s32 odd_number;
	};
};

struct syscall_exit_record {
	__s64 result;
	__s64 message_bytes;
};

struct async_io_record {
	__s32 tid; /* 0 for the current thread */
	__u16 slot; /* of its file, from 1; 0 if unknown */
	__u16 op; /* enum block_op */
};

/* The syscall that a thread sleeps in. */
struct sleep_info {
	__s32 args[2];
	__u16 syscall;
	__u16 file_mode;
};

#define SWITCH_RECORD_THROTTLED 2
#define SWITCH_RECORD_IOWAIT 4

struct sched_switch_record {
	__s32 prev_tid;
	__u32 prev_state;
	__u16 flags;
	__u16 untimed_softirqs; /* as in a RECORD_SAMPLED_SOFTIRQ */
	struct sleep_info sleep;
};

struct sleep_record {
	__u64 slot; /* of the file, from 1; 0 if there is none */
};

struct target_cpu_record {
	__u32 cpu;
	__u32 signalled; /* a woken thread has a signal pending */
};

enum irq_vector {
	VECTOR_TIMER,
	VECTOR_RESCHEDULE,
	VECTOR_CALL,
	VECTOR_CALL_SINGLE,
	VECTOR_IRQ_WORK,
	VECTOR_PLATFORM,
	VECTOR_COUNT
};

/* The `arg` of an interrupt's records. `vector` is an enum irq_vector for IRQ_VECTOR, or else 0. */
#define IRQ_ARG(kind, vector, number) ((__u32)(kind) << 30 | (vector) << 26 | ((number)&0x3ffffff))
#define IRQ_ARG_KIND(arg) ((arg) >> 30)
#define IRQ_ARG_VECTOR(arg) ((arg) >> 26 & 0xf)
#define IRQ_ARG_NUMBER(arg) ((arg)&0x3ffffff)

#define SHARED_IRQ_HANDLERS 8

struct irq_name_record {
	char handlers[SHARED_IRQ_HANDLERS][64]; /* up to the first that is empty */
};

struct resume_record {
	__u64 lost;
	__u64 lost_since_ns; /* 0 if the ring was never full */
};

/* The kernel's own counts of a thread since it started. CPU time is as a rule counted by ticks. */
struct usage_record {
	__u64 user_ns, system_ns;
	__u64 read_bytes, write_bytes;
	__u64 disk_read_bytes, dirtied_bytes;
	__u64 minor_faults, major_faults;
};

/* A switch whose outgoing thread's counts have changed since it got its CPU. */
struct switch_usage_record {
	struct sched_switch_record sw;
	struct usage_record usage;
};

#define AFFINITY_WORDS 16

struct task_info_record {
	__s32 tid, pid, ppid;
	__s32 local_tid, local_pid, local_ppid;
	char comm[16];
	char process_comm[16];
	struct usage_record usage; /* only in a listing, like `state` and `sleep` */
	__u64 start_ns;
	__u64 cgroup;
	__u32 state;
	__u32 cpu;
	__s16 prio;
	__u8 policy;
	__u8 kernel;
	struct sleep_info sleep;
	__u64 affinity[AFFINITY_WORDS];
};

struct comm_record {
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

struct disk_name_record {
	char name[32];
};

struct socket_info {
	__u16 family, type, protocol;
	__u16 local_port, remote_port; /* the latter in network order */
	__u16 is_peer_name;
	__u8 local[16], remote[16];
};

struct path_record {
	__u64 id; /* a file's inode number, or the cgroup's id */
	__u32 magic; /* of its file system */
	__u32 length;
	__u16 slot;
	__u16 mode;
	__u32 whole; /* the walk reached the root */
	struct socket_info socket;
	__u32 unused;
	char text[0]; /* the names from the leaf up, each ending in NUL; or a Unix socket's name */
};

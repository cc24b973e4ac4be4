/* SPDX-License-Identifier: MIT */
/*
 * The one event that every source produces and that the state machine and the recorder consume.
 *
 * Whatever an event points to belongs to its stream and lasts only while the event is delivered.
 * Strings are raw bytes from the traced system. Thread ids are the kernel's own (those of the root
 * pid namespace) unless called local; id 0 is a CPU's idle task. An event that names no thread is
 * about the one that is current on its CPU.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/fields.h"
#include "base/terms.h"

/* The comment after each type names the member of the union that it uses. */
enum event_type {
	EVENT_OTHER, /* nothing but its name and payload */

	/* The capture itself */
	EVENT_CAPTURE, /* capture: from here on, the kernel source can tell this much */
	EVENT_BEGIN, /* figures count from here; what came before only set the scene */
	EVENT_END, /* the capture's last instant */
	EVENT_NAME, /* naming: comes before the first use of its id */
	EVENT_LOSS_BEGIN, /* this CPU's kernel events are missing from here... */
	EVENT_LOSS_END, /* value: ...to here, this many of them */
	EVENT_DROPPED, /* value: a count of lost events that leaves the scheduler's state whole */
	EVENT_CPU, /* value: whether this CPU is online. Any kernel event on a CPU implies it */
	EVENT_STEAL, /* value: this CPU's stolen time so far, in ns from any origin */
	/* value: tracetop's cost since the last, in millionths of the worst-hit CPU */
	EVENT_OVERHEAD,

	/* Threads */
	EVENT_CURRENT, /* thread: it is on this CPU, at the start or after a loss */
	EVENT_THREAD, /* thread: what is known of it now */
	EVENT_LISTING, /* value: 0 before and 1 after EVENT_THREADs that list every live thread */
	EVENT_FORK, /* thread: the child, runnable on thread->cpu from now */
	EVENT_EXEC, /* exec */
	EVENT_EXIT, /* task: it has begun to exit, and ends at its last switch */
	EVENT_RENAME, /* task */
	EVENT_CGROUP, /* cgroup */

	/* The scheduler */
	EVENT_SWITCH, /* sw */
	EVENT_WAKE, /* task */
	EVENT_MIGRATE, /* task */
	EVENT_THROTTLE, /* task: the waiting thread is held by its cgroup's quota */
	EVENT_RECLAIM_BEGIN,
	EVENT_RECLAIM_END,
	EVENT_STACK, /* stack: of the current thread, just before the switch in which it sleeps */
	EVENT_PERF, /* perf */

	/* Syscalls and interrupts */
	EVENT_SYSCALL_ENTER, /* call */
	EVENT_SYSCALL_EXIT, /* result */
	EVENT_IRQ_ENTER, /* irq */
	EVENT_IRQ_EXIT, /* irq */

	/* Files and disks */
	EVENT_FILE, /* file: gives a handle its meaning, in place of any that it had */
	EVENT_FD, /* fd: for sources whose calls carry no handles */
	EVENT_BLOCK_QUEUE, /* block: in its owner's context; the first for a request counts */
	EVENT_BLOCK_ISSUE, /* block */
	EVENT_BLOCK_REQUEUE, /* block */
	EVENT_BLOCK_MERGE, /* block: the request has become part of another */
	EVENT_BLOCK_COMPLETE, /* block: `bytes` of it are done */

	/* Applications */
	EVENT_APP, /* app: a UST event */
	EVENT_TRACEPOINT, /* task: it hit a kernel tracepoint that the user asked for */
	EVENT_COUNTER, /* counter */

	EVENT_TYPE_COUNT
};

enum event_flag {
	/* Made by tracetop and not by the traced system, or a further event from one record. */
	EVENT_UNCOUNTED = 1 << 0,
};

#define EVENT_NO_CPU 0xffff

enum name_space {
	NAME_SYSCALL, /* ids are the source's own, below SYSCALL_ID_LIMIT */
	NAME_IRQ, /* the id is name_irq_id(); softirqs have their usual names anyway */
	NAME_CGROUP, /* a path such as "/system.slice/cron.service"; id 0 is unknown */
	NAME_DISK, /* the id is major << 20 | minor */
	NAME_EVENT, /* ids come from source_new_event_id() */
	NAME_PERF, /* ids are below PERF_COUNTER_LIMIT */
	NAME_HOST,
};

static inline uint64_t name_irq_id(enum irq_kind kind, uint32_t number)
{
	return (uint64_t)kind << 32 | number;
}

/* The state in which a thread leaves its CPU, or is found by a listing. */
enum task_state {
	TASK_UNKNOWN,
	TASK_RUNNABLE,
	TASK_SLEEPING, /* interruptible, idle, stopped, frozen or parked */
	TASK_BLOCKED, /* uninterruptible, killable or not */
	TASK_DEAD,
};

#define SYSCALL_ID_LIMIT 0x4000
#define SYSCALL_UNKNOWN 0xffff /* the source does not say whether the thread is in one */
#define SYSCALL_NONE 0xfffe /* it is in none */

struct call {
	uint16_t id;
	bool has_args;
	int32_t args[3]; /* the low halves of the first three; those in syscall_traits matter */
	uint32_t in_file; /* handles from EVENT_FILE; with 0, the fd is looked up instead */
	uint32_t out_file;
};

#define ID_UNKNOWN (-1)
/* As a perf event's tid: the CPU's count, whose growth goes to the thread that last left it. */
#define PERF_OUTGOING (-2)
#define PRIO_UNKNOWN INT16_MIN

enum thread_flag {
	THREAD_KERNEL = 1 << 0,
	THREAD_SHARES_FDS = 1 << 1, /* a forked process that shares its parent's fd table */
};

struct task_info {
	int32_t tid;
	int32_t pid; /* this and the next four may be ID_UNKNOWN */
	int32_t ppid;
	int32_t local_tid; /* in tracetop's pid namespace, and 0 outside it */
	int32_t local_pid;
	int32_t local_ppid;
	char comm[COMM_SIZE]; /* empty if untold */
	uint8_t flags;
	uint8_t state; /* enum task_state; believed only while the thread's state is unknown */
	uint8_t policy;
	uint8_t file_kind; /* of the file that `call` is on */
	int16_t prio; /* the kernel's: -1 deadline, 0 to 99 real time, 120 + nice */
	uint16_t cpu;
	uint64_t start_ns; /* 0 if untold */
	uint64_t cgroup;
	const char *affinity; /* "0-3,8", or NULL */
	struct call call; /* the syscall that it is in */
};

/* Facts that tell nothing but the id. */
static inline struct task_info task_info_of(int32_t tid)
{
	return (struct task_info){
		.tid = tid,
		.pid = ID_UNKNOWN,
		.ppid = ID_UNKNOWN,
		.local_tid = ID_UNKNOWN,
		.local_pid = ID_UNKNOWN,
		.local_ppid = ID_UNKNOWN,
		.policy = POLICY_UNKNOWN,
		.file_kind = FILE_UNKNOWN,
		.prio = PRIO_UNKNOWN,
		.cpu = EVENT_NO_CPU,
		.call.id = SYSCALL_UNKNOWN,
	};
}

enum switch_flag {
	SWITCH_THROTTLED = 1 << 0, /* prev's cgroup has run out of quota on this CPU */
	SWITCH_IOWAIT = 1 << 1,
	SWITCH_NEXT_KERNEL = 1 << 2,
};

struct switch_event {
	int32_t prev_tid;
	int32_t next_tid;
	int32_t next_pid; /* or ID_UNKNOWN */
	int16_t next_prio;
	uint8_t next_policy;
	uint8_t prev_state; /* enum task_state; a preempted thread is runnable */
	uint8_t flags;
	uint8_t file_kind; /* of the file that prev sleeps on, or FILE_UNKNOWN */
	uint16_t syscall; /* that prev is in: an id, SYSCALL_NONE or SYSCALL_UNKNOWN */
	int32_t args[2]; /* its second and third */
	const char *prev_comm; /* COMM_SIZE readable bytes, or NULL */
	const char *next_comm;
};

enum fd_op {
	FD_OPEN, /* `path` is relative to the directory `other` if that is not negative */
	FD_CLOSE, /* the fds from `fd` to `other` */
	FD_DUP, /* `fd` becomes a copy of `other` */
	FD_SET_CLOEXEC, /* to `cloexec` */
};

enum block_flag {
	BLOCK_WAITED = 1 << 0, /* a synchronous request, and so no writeback */
	BLOCK_CONTINUES = 1 << 1, /* its data is done; it completes again, empty, after a flush */
};

struct counter_sample {
	uint64_t id; /* the same for as long as this counter lives in this process */
	int32_t local_pid;
	bool gone; /* the process has ended or unloaded it; this is its last value */
	int64_t value;
	int64_t initial;
	uint64_t created_ns; /* 0 if untold */
	const char *comm;
	const char *provider;
	const char *name;
};

struct event {
	uint64_t time_ns;
	uint8_t type;
	uint8_t flags;
	uint16_t cpu; /* below CPU_LIMIT, or EVENT_NO_CPU */
	/* If not 0, a NAME_EVENT id: the event counts in the events table and has `payload`. */
	uint32_t name;

	union {
		uint64_t value;
		struct {
			uint32_t capabilities;
			uint32_t shed; /* abilities given up for their overhead */
			bool namespaced; /* only local ids are to be shown */
			/* Time since the epoch, less time_ns; 0 if untold */
			int64_t wall_offset_ns;
		} capture;
		struct {
			uint64_t id;
			const char *text;
			uint8_t space;
		} naming;
		const struct task_info *thread;
		struct {
			int32_t tid;
			uint16_t cpu; /* that it is woken on or moved to, or EVENT_NO_CPU */
			const char *comm; /* COMM_SIZE readable bytes, or NULL */
		} task;
		struct {
			int32_t tid;
			int32_t old_tid; /* differs when a second thread takes its leader's id */
			const char *comm; /* COMM_SIZE readable bytes, or NULL */
		} exec;
		struct {
			int32_t tid;
			bool whole_process;
			uint64_t id;
		} cgroup;
		struct switch_event sw;
		struct {
			const uint64_t *addresses; /* innermost first */
			uint32_t depth;
			int32_t tid; /* of a thread that is asleep already, or 0 */
		} stack;
		struct {
			uint32_t id;
			/* Whose own running count this is, or ID_UNKNOWN for the CPU's */
			int32_t tid;
			/* What it has grown by goes to that or the current thread */
			uint64_t count;
		} perf;
		struct call call;
		struct {
			uint16_t id; /* or SYSCALL_UNKNOWN; the entry's counts if there was one */
			int64_t value;
			/* Moved by a SYSCALL_MESSAGES call, or -1 if untold */
			int64_t message_bytes;
		} result;
		struct {
			uint32_t number;
			uint8_t kind;
			bool unhandled; /* at the exit of a shared IRQ's handler that had no work */
		} irq;
		struct {
			/* Not 0; a source keeps the number of its handles bounded */
			uint32_t handle;
			uint8_t kind;
			const char *path;
		} file;
		struct {
			int32_t pid; /* or ID_UNKNOWN for the current thread's process */
			int32_t fd;
			int32_t other;
			uint8_t op;
			uint8_t kind;
			bool cloexec;
			const char *path;
		} fd;
		struct {
			uint64_t request; /* its identity, or 0 to go by device and sector */
			uint64_t sector;
			uint32_t device;
			uint32_t bytes;
			uint8_t op;
			uint8_t flags;
		} block;
		struct {
			int32_t local_tid; /* as the application reports them, or ID_UNKNOWN */
			int32_t local_pid;
			bool foreign; /* those are ids of another pid namespace */
			const char *comm; /* COMM_SIZE readable bytes, or NULL */
			uint32_t pid_ns; /* the namespace's inode number, or 0 if untold */
			uint64_t ip; /* where it was emitted, or 0 */
		} app;
		const struct counter_sample *counter;
	};

	struct {
		const struct payload_decoder *decoder; /* NULL if there is no payload */
		const void *data;
		uint32_t size;
	} payload;
};

/* Takes events in time order. */
typedef void event_sink(void *context, const struct event *events, uint32_t count);

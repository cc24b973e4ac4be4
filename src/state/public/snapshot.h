/* SPDX-License-Identifier: MIT */
/*
 * A snapshot is the figures of one interval, or of everything since the start. The capture thread
 * makes it. Once published it never changes, and any thread may hold a reference to it, which keeps
 * all that it points to alive. Its strings are raw bytes from the traced system.
 */
#pragma once

#include "base/process_details.h"
#include "state/public/thread_stats.h"
#include "state/public/app_report.h"

enum thread_state {
	STATE_UNKNOWN,
	STATE_RUNNING,
	STATE_WAITING,
	STATE_SLEEPING,
	STATE_BLOCKED,
	STATE_EXITED,
	STATE_STOPPED, /* only in records: the model has a sleep with REASON_STOPPED */
};

struct thread_identity {
	struct actor self;
	uint32_t process_id; /* a serial like self.id; 0 for threads folded into their command */
	int32_t pid; /* or NO_ID */
	int32_t ppid;
	char process_comm[COMM_SIZE]; /* the leader's own name is newer, where it has a record */
	bool leader;
	bool kernel;
	bool selected; /* by --pid, --comm, --user, --cgroup or COMMAND; all are without those */
	uint64_t start_ns; /* 0 if unknown */
	/* Its process's. As a rule only the leader has them; the highest version is the newest. */
	struct process_details *details;
	char *cgroup; /* labels, NULL if unknown */
	char *affinity;
};

struct thread_record {
	struct thread_identity identity;
	uint8_t state; /* enum thread_state, at the end */
	uint8_t reason; /* of the sleep that it is in */
	uint16_t cpu; /* where it last ran, or NO_CPU */
	/*
	 * Past a limit, exited threads fold into one record for their process or command. It has no
	 * tid, and stands for `threads` threads and `processes` further processes. With no threads
	 * it holds only the stat tables of threads that still have their own records.
	 */
	bool folded;
	uint32_t threads;
	uint32_t processes;
	struct thread_stats stats;
};

#define NO_CPU 0xffff

struct cpu_record {
	uint16_t cpu;
	bool online; /* at the end. Its parts add up to the time that it was online */
	struct actor current; /* a thread, ACTOR_IDLE, or ACTOR_NONE if unknown */
	struct actor busiest_irq; /* in an interval, the one with most of its time in interrupts */
	uint64_t user_ns;
	uint64_t system_ns;
	uint64_t irq_ns;
	uint64_t softirq_ns;
	uint64_t idle_ns;
	uint64_t unknown_ns;
	uint64_t steal_ns;
	uint64_t wait_ns; /* of all threads queued on it, quota aside */
	uint64_t switches;
	uint64_t interrupts;
	uint64_t latency_max_ns;
	uint64_t lost_events;
};

enum stall_kind {
	STALL_WAIT,
	STALL_BLOCKED,
	STALL_LOCK,
	STALL_REPLY,
	STALL_WRITE,
	STALL_PAUSE,
	STALL_STOPPED,
	STALL_KIND_COUNT
};

#define STALL_CULPRITS 8
#define STALL_CHAIN 5
#define STALL_CELLS 64

struct share {
	struct actor by;
	uint64_t ns;
	const char *command; /* see actor_of_command(); NULL unless `by` is a thread or a command */
};

struct wait_chain;

struct stall {
	struct actor victim;
	uint32_t process_id;
	int32_t pid;
	bool selected;
	bool ongoing;
	uint8_t kind;
	uint8_t reason; /* of a block or a lock */
	uint16_t cpu; /* that it waited for longest, or went to sleep on */
	uint8_t culprit_count;
	uint8_t command_count;
	uint8_t chain_length; /* 0 after a preemption */
	uint64_t start_ns;
	uint64_t duration_ns;
	uint32_t waits; /* 1, or the number of short waits that `duration_ns` is the sum of */
	uint64_t irq_latency_ns; /* 0 unless an interrupt woke it and it has run */
	struct share culprits[STALL_CULPRITS]; /* largest first; they add up to the duration */
	/* The same, summed by command. A command with only one thread here is named by that thread.
	 */
	struct share commands[STALL_CULPRITS];
	struct actor chain[STALL_CHAIN]; /* its waker, then the waker's waker, up to an interrupt */
	uint8_t chain_reasons[STALL_CHAIN]; /* what each of those had itself last slept in */
	uint8_t timeline[STALL_CELLS]; /* equal slices of the stall: indexes into `culprits` */
	char *device; /* labels, NULL unless it slept on them */
	char *file;
	struct wait_chain *wait_chain; /* from the victim to the root; see wait_chain.h */
};

#define DISK_SLOWEST 5

struct disk_request {
	struct actor owner; /* ACTOR_NONE if unknown */
	/* The command that had most of the disk's time meanwhile, if that was not the owner's. */
	struct actor behind;
	uint8_t behind_percent;
	bool writeback;
	bool in_flight;
	uint8_t op; /* enum block_op */
	uint32_t bytes;
	uint64_t sector;
	uint64_t issued_ns;
	uint64_t queue_ns;
	uint64_t device_ns;
};

/* Who used a disk is in the threads' STAT_DISK rows. */
struct disk_record {
	uint32_t device;
	char *name;
	uint64_t reads;
	uint64_t writes;
	uint64_t flushes;
	uint64_t discards;
	uint64_t others;
	uint64_t read_bytes;
	uint64_t write_bytes;
	uint64_t discard_bytes;
	uint64_t busy_ns; /* with a request in flight */
	uint32_t in_flight; /* at the end */
	uint32_t slowest_count;
	struct hist queue; /* from being queued to being issued */
	struct hist latency; /* from being issued to completion */
	struct disk_request slowest[DISK_SLOWEST]; /* longest in the device first */
};

struct finding {
	const char *kind; /* such as "long-wait" */
	uint64_t id; /* the same in every interval that has this finding, and in the totals */
	struct actor subject; /* the worst-hit victim, if it is a thread */
	uint32_t process_id; /* the victim's, or 0 */
	int32_t pid; /* or NO_ID */
	uint32_t victims;
	struct actor cause; /* the root, or ACTOR_NONE */
	uint32_t cause_process_id; /* or 0 */
	int32_t cause_pid; /* or NO_ID */
	bool ongoing;
	bool merely_busy; /* it holds nobody up */
	/* These three cover the earlier intervals through which it has gone on, too. */
	uint64_t start_ns;
	uint64_t duration_ns;
	uint64_t lost_ns; /* by all its victims */
	char *text; /* labels; `function` may be NULL */
	char *function;
	char *hint;
	struct stall *stall; /* the worst one, or NULL. It need not be in snapshot->stalls */
};

/* The selected processes of one command that exited in an interval, within 1 s of their fork. */
struct short_lived_command {
	const char *command;
	uint32_t processes;
	uint64_t run_ns;
	struct actor ancestor; /* their nearest common one, by its pid; ACTOR_NONE if unknown */
	bool parent; /* the ancestor is the parent of them all */
};

/* What a limit has kept out of a snapshot. What a limit folds into a row of its own is not here. */
enum left_out_kind {
	LEFT_OUT_STALLS, /* of selected threads */
	LEFT_OUT_INTERRUPTS,
	LEFT_OUT_REQUESTS,
	LEFT_OUT_FILES, /* names of files; their I/O is under an unknown fd */
	LEFT_OUT_SPANS,
	LEFT_OUT_BINARIES, /* whose functions are then shown as addresses */
	LEFT_OUT_FIELDS, /* values that are missing from a field's minimum, mean and maximum */
	LEFT_OUT_FINDINGS, /* past the worst few of their kind */
	LEFT_OUT_STACKS,
	LEFT_OUT_LOCKS,
	LEFT_OUT_CONNECTIONS,
	LEFT_OUT_EXITS,
	LEFT_OUT_ERRORS,
	LEFT_OUT_KIND_COUNT
};

struct idle_threads;
struct root_cause;

struct snapshot {
	uint64_t sequence; /* the interval's number from 0; in totals, that of the last one */
	bool cumulative;
	const char *source;
	char *host;
	uint64_t start_ns;
	uint64_t end_ns;
	int64_t wall_offset_ns; /* add it to a time for the time since the epoch; 0 if unknown */
	uint64_t events;
	uint64_t lost_events;
	bool incomplete; /* kernel events were lost in it, so counts are lower bounds */
	uint32_t capabilities; /* those that the source had throughout */
	uint32_t shed; /* those given up for their overhead at any time */
	double overhead; /* a fraction of the worst-hit CPU, with CAPABILITY_OVERHEAD */
	uint64_t left_out[LEFT_OUT_KIND_COUNT];

	uint32_t cpu_count;
	uint32_t disk_count;
	uint32_t stall_count;
	uint32_t cause_count;
	uint32_t finding_count;
	uint32_t perf_count;
	uint32_t short_lived_count;
	struct cpu_record *cpus; /* by number; those that were online at any time */
	struct disk_record *disks;
	struct stall **stalls; /* longest first, at most 5 a thread */
	struct root_cause *causes; /* see wait_chain.h; none in totals */
	struct finding *findings; /* worst first; those with a thread only if one is selected */
	struct finding_log *finding_log; /* all findings so far; NULL if there have been none */
	uint64_t muted_rules; /* by the settings: a bit for each index into finding_rules() */
	struct short_lived_command *short_lived; /* most CPU time first; none in totals */
	char *perf_names[PERF_COUNTER_LIMIT];
	struct stat_table irqs;
	struct app_report *apps; /* NULL if no application has been seen */
	/* Each of these has a header of its own, and is NULL if there is nothing in it. */
	struct process_report *processes;
	struct profile_report *profile;
	struct lock_report *locks;
	struct net_report *net;
	struct exit_report *exits;
	struct memory_report *memory;

	/* Threads that had events. Those that were idle throughout are only in `idle_threads`. */
	uint32_t record_count;
	struct thread_record **records;
	struct idle_threads *idle_threads;
	size_t bytes;
};

struct snapshot *snapshot_ref(struct snapshot *snapshot);
void snapshot_unref(struct snapshot *snapshot);

/* An interval and the totals share their stalls. */
struct stall *stall_ref(struct stall *stall);
void stall_unref(void *stall);
/* Takes a reference to all that a finding points to, and gives those up. */
void finding_hold(const struct finding *finding);
void finding_clear(void *finding);
void disk_record_clear(struct disk_record *record);

/*
 * Visits every thread, selected or not. An idle thread has nothing but sleep_ns or unknown_ns
 * and at most one stat entry. Its record and that entry last only for the visit, and its labels as
 * long as the snapshot.
 */
void snapshot_for_each_thread(const struct snapshot *snapshot,
			      void (*visit)(void *context, const struct thread_record *record,
					    bool idle),
			      void *context);

/* The words that reports use: "idle-exit", "softirq", "blocked". REASON_NONE has none. */
const char *reason_name(enum reason reason);
const char *actor_kind_name(enum actor_kind kind);
const char *stall_kind_name(enum stall_kind kind);
const char *left_out_name(enum left_out_kind kind);
/* "SCHED_FIFO", or NULL if unknown. */
const char *policy_name(uint8_t policy);

/* SPDX-License-Identifier: MIT */
/*
 * Everything that is counted for a thread over some time. Statistics add up, which is how intervals
 * become totals, and threads become processes, commands and cgroups. Those in a snapshot belong to
 * it, and any thread may read them.
 */
#pragma once

#include <sched.h>
#include <stdbool.h>

#include "base/hist.h"
#include "base/terms.h"

enum actor_kind {
	ACTOR_NONE, /* not known, or a sleep that nobody has ended yet */
	ACTOR_THREAD,
	ACTOR_IRQ,
	ACTOR_SOFTIRQ,
	ACTOR_VECTOR,
	ACTOR_QUOTA,
	ACTOR_IDLE,
	ACTOR_OTHERS, /* whatever was too small or too many to name */
	ACTOR_COMMAND, /* several threads of the command `name`; the id is a hash of that */
	ACTOR_TIMEOUT, /* these two end a sleep in place of what it was waiting for */
	ACTOR_SIGNAL,
	ACTOR_DISK, /* a disk that was busy with the victim's own requests; the id is its number */
};

#define ACTOR_NAME_SIZE 21
#define NO_ID (-1)

/* A thread, interrupt or quota that holds a CPU or ends a sleep, as it was at the time. */
struct actor {
	/* Of a thread, a serial that is not 0 and no other thread has; of an interrupt, its number.
	 */
	uint32_t id;
	int32_t tid; /* as the user's ps shows it, or NO_ID */
	char name[ACTOR_NAME_SIZE]; /* raw bytes, ending in NUL */
	uint8_t kind;
	uint8_t policy; /* SCHED_*, or POLICY_UNKNOWN */
	int8_t priority; /* 1 to 99 under a real-time policy, else the nice value */
};

static inline struct actor actor_others(void)
{
	return (struct actor){ 0, NO_ID, "others", ACTOR_OTHERS, POLICY_UNKNOWN, 0 };
}

static inline struct actor actor_none(void)
{
	return (struct actor){ 0, NO_ID, "", ACTOR_NONE, POLICY_UNKNOWN, 0 };
}

/*
 * A command is the name of a process, interned with g_intern_string(): it is never freed, and equal
 * commands are the same pointer.
 */
struct actor actor_of_command(const char *command);

static inline bool actor_equal(const struct actor *a, const struct actor *b)
{
	return a->id == b->id && a->kind == b->kind;
}

static inline bool actor_is_realtime(const struct actor *actor)
{
	return actor->policy == SCHED_FIFO || actor->policy == SCHED_RR ||
	       actor->policy == POLICY_DEADLINE;
}

/* Every member is a uint64_t that adds up. */
struct thread_counters {
	uint64_t syscalls;
	uint64_t syscall_errors;
	uint64_t user_ns; /* includes system_ns without CAPABILITY_MODES */
	uint64_t system_ns;
	uint64_t interrupted_ns;
	uint64_t wait_ns;
	uint64_t throttled_ns; /* part of wait_ns */
	uint64_t sleep_ns;
	uint64_t blocked_ns;
	uint64_t unknown_ns;
	uint64_t switches;
	uint64_t preemptions;
	uint64_t wakeups;
	uint64_t migrations;
	uint64_t read_bytes;
	uint64_t write_bytes;
	uint64_t reads;
	uint64_t writes;
	uint64_t async_submits; /* requests that were begun through libaio or io_uring */
	uint64_t async_completions; /* those that the source reported the end of */
	uint64_t unsized_transfers; /* calls that moved an unknown number of bytes */
	uint64_t io_ns; /* in the read and write family, and in syncs */
	uint64_t syncs;
	uint64_t sync_ns;
	uint64_t disk_read_bytes;
	uint64_t disk_write_bytes;
	uint64_t disk_reads;
	uint64_t disk_writes;
	uint64_t reclaim_ns;
	uint64_t dirtied_bytes;
	uint64_t minor_faults;
	uint64_t major_faults;
	uint64_t held_up_ns; /* in stalls on others; see STAT_HELD_UP */
	/* Not 0 if it ran while syscalls were not traced. Otherwise its syscall figures are exact.
	 */
	uint64_t untraced_runs;
};

static inline uint64_t thread_counters_run_ns(const struct thread_counters *counters)
{
	return counters->user_ns + counters->system_ns + counters->interrupted_ns;
}

/* Whether more bytes were moved than `read_bytes` and `write_bytes` say. */
static inline bool thread_counters_lack_bytes(const struct thread_counters *counters)
{
	return counters->unsized_transfers ||
	       (counters->async_submits && !counters->async_completions);
}

/* The comment after each kind says what the variant and the id in its key are. */
enum stat_kind {
	STAT_SYSCALL = 1, /* none; the name's serial */
	STAT_WAIT, /* enum reason; the kind and id of the culprit or waker */
	STAT_FILE, /* enum file_kind; a hash of the path */
	STAT_DISK, /* 1 for writeback; the device number */
	STAT_STACK, /* enum profile_kind; a hash of the stack. Read these by profile_report.h */
	STAT_PERF, /* none; the counter's index */
	STAT_IRQ, /* enum irq_kind; its number. Only in a snapshot's `irqs` */
	STAT_HELD_UP, /* none; a hash of the label, which says on what: "reply postgres 2295" */
	STAT_ERROR, /* none; the syscall's serial and the errno. The label is the newest path */
	STAT_MEMORY, /* enum memory_figure; none. Read these by memory_report.h */
	STAT_KIND_COUNT
};

/* The id of the one row into which the least active files or stacks have been folded. */
#define STAT_FOLDED ((UINT64_C(1) << 48) - 1)

struct stat_entry {
	uint64_t key;
	char *label; /* the name or path, as base/label.h has it; NULL for waits and stacks */
	struct hist time; /* waits, files and stacks keep no buckets */
	union {
		struct {
			uint64_t calls; /* entries; `time` has the calls that were seen to end */
			uint64_t errors;
			uint64_t failures; /* the errors that are no ordinary control flow */
		} syscall;
		struct {
			uint64_t count;
			const char *syscall; /* interned */
			uint32_t open_file_limit; /* with EMFILE, else 0 */
			uint16_t number;
			uint8_t class; /* enum error_class */
			bool sampled; /* while syscalls were shed */
			/* If it makes a finding: how often the process has failed so in a row. */
			uint64_t repeats;
			uint64_t repeats_since_ns;
			bool repeats_partial;
		} error;
		struct {
			struct actor by;
			const char *command; /* of a thread that held the CPU, else NULL */
			uint64_t earlier_ns; /* the part of these sleeps before this interval */
		} wait;
		struct {
			uint64_t read_bytes;
			uint64_t write_bytes;
			uint64_t reads;
			uint64_t writes;
			union {
				uint64_t syncs; /* of a file */
				uint64_t discards; /* of a disk */
			};
			uint64_t sync_max_ns;
		} io; /* files and disks */
		uint64_t count; /* perf counters and IRQs */
		struct callstack *stack; /* a reference, or NULL */
	};
};

static inline uint64_t stat_key(enum stat_kind kind, uint8_t variant, uint64_t id)
{
	return (uint64_t)kind << 56 | (uint64_t)variant << 48 | (id & STAT_FOLDED);
}

static inline enum stat_kind stat_kind(const struct stat_entry *entry)
{
	return (enum stat_kind)(entry->key >> 56);
}

static inline uint8_t stat_variant(const struct stat_entry *entry)
{
	return entry->key >> 48 & 0xff;
}

static inline uint64_t stat_id(const struct stat_entry *entry)
{
	return entry->key & STAT_FOLDED;
}

/* Entries by key, in no order. All zeroes is an empty table. */
struct stat_table {
	struct stat_entry *rows;
	uint32_t *index; /* NULL in a snapshot, where a table is only read */
	uint32_t count;
	uint32_t capacity;
};

#define stat_table_for_each(entry_, table)                 \
	for (struct stat_entry * (entry_) = (table)->rows; \
	     (entry_) && (entry_) < (table)->rows + (table)->count; (entry_)++)

struct thread_stats {
	struct stat_table stat_table;
	struct thread_counters counters;
	struct hist latency;
	struct hist irq_latency; /* from the entry of the interrupt that woke it to running */
};

/*
 * For summing statistics: `into` starts as zeroes, and the caller clears it. A `kinds` mask has bit
 * 1 << STAT_* for each kind of entry that is wanted.
 */
#define STAT_ALL (~0U)
void thread_stats_merge(struct thread_stats *into, const struct thread_stats *from,
			unsigned int kinds);
/* The label of the largest STAT_HELD_UP entry, or NULL. */
const char *thread_stats_waiting_on(const struct thread_stats *stats);
void thread_stats_clear(struct thread_stats *stats);
void stat_table_merge(struct stat_table *into, const struct stat_table *from, unsigned int kinds);
void stat_table_clear(struct stat_table *table);

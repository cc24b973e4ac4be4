/* SPDX-License-Identifier: MIT */
/* The tracepoints that the perf source needs, and where this kernel keeps their fields. */
#pragma once

#include "ingest/perf/rings.h"
#include "ingest/perf/tracefs.h"

/* The comment after each kind lists the fields in its `slots`. */
enum probe_kind {
	PROBE_SWITCH, /* prev_pid prev_state prev_comm next_pid next_prio next_comm */
	PROBE_WAKING, /* pid target_cpu comm */
	PROBE_NEW_TASK, /* pid clone_flags comm */
	PROBE_WAKE_NEW, /* pid target_cpu */
	PROBE_MIGRATE, /* pid dest_cpu */
	PROBE_EXEC, /* old_pid filename */
	PROBE_EXIT,
	PROBE_RENAME, /* pid newcomm */
	PROBE_CGROUP, /* pid dst_root dst_path */
	PROBE_RECLAIM_BEGIN,
	PROBE_RECLAIM_END,
	PROBE_IRQ_ENTER, /* irq name */
	PROBE_IRQ_EXIT, /* irq ret */
	PROBE_SOFTIRQ_ENTER, /* vec */
	PROBE_SOFTIRQ_EXIT, /* vec */
	PROBE_VECTOR_ENTER, /* vector, if the architecture numbers them */
	PROBE_VECTOR_EXIT,
	PROBE_BLOCK_GET, /* dev sector nr_sector rwbs */
	PROBE_BLOCK_INSERT,
	PROBE_BLOCK_ISSUE,
	PROBE_BLOCK_REQUEUE,
	PROBE_BLOCK_MERGE,
	PROBE_BLOCK_COMPLETE,
	PROBE_SYSCALL_ENTER, /* id args */
	PROBE_SYSCALL_EXIT, /* ret */
};

enum probe_set {
	SET_ALWAYS,
	SET_SYSCALLS,
	SET_STACKS,
};

#define PROBE_SLOTS 6
#define PROBE_LIMIT 48

struct probe {
	const char *name;
	uint16_t id; /* the kernel's */
	uint16_t size; /* a shorter record lacks fields */
	uint8_t kind;
	uint32_t capability;
	struct slot tid;
	struct slot slots[PROBE_SLOTS];
};

struct probes {
	struct probe list[PROBE_LIMIT];
	uint32_t count;
	uint32_t capabilities;
	bool old_states; /* sched_switch gives the task's raw state, as before Linux 4.14 */
	bool has_rename;
	bool fred; /* x86's newer way into the kernel */
	uint8_t by_id[0x10000]; /* one more than the index, or 0 */
};

/* What the kernel lacks takes its ability away; without the scheduler's, it fails. */
bool probes_find(struct probes *probes, GError **error);
bool probes_open(const struct probes *probes, struct cpu_ring *cpu, enum probe_set set,
		 GError **error);
/* Samples the kernel stack whenever this thread goes to sleep. */
bool probes_open_stacks(const struct probes *probes, struct cpu_ring *cpu, int32_t root_tid);

/* A raw record's first word holds its size and its type; a stack's is its depth. */
static inline bool sample_is_stack(const struct ring_sample *sample)
{
	return sample->header.size > sizeof(*sample) && sample->rest[0] <= UINT32_MAX;
}

/* NULL unless the record is a whole one of a known tracepoint. */
static inline const struct probe *probes_identify(const struct probes *probes,
						  struct raw_record raw)
{
	uint8_t place = raw.size >= 2 ? probes->by_id[*(const uint16_t *)raw.data] : 0;

	return place && raw.size >= probes->list[place - 1].size ? &probes->list[place - 1] : NULL;
}

/* Whether a syscall entry is the 32-bit ABI's, by the registers sampled with it. */
bool probes_is_compat(const struct probes *probes, struct raw_record raw, const int32_t args[2]);
enum task_state probes_task_state(bool old_states, uint64_t state);

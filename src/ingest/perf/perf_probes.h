/* SPDX-License-Identifier: MIT */
/*
 * The tracepoints that the perf source uses, and where this kernel keeps their fields. The perf
 * decoder owns the table, which does not change once the source is open.
 */
#pragma once

#include "ingest/perf/perf_rings.h"
#include "ingest/perf/tracefs.h"

/* The comment after each kind lists the fields in its `fields`. */
enum perf_probe_kind {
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
	PROBE_SYSCALL_EXIT, /* ret id */
};

enum perf_probe_group {
	GROUP_BASE,
	GROUP_SYSCALLS,
};

#define PROBE_FIELD_LIMIT 6
#define PROBE_LIMIT 48

struct perf_probe {
	const char *name;
	uint16_t id; /* the tracepoint's id in tracefs */
	uint16_t size; /* a shorter record lacks fields */
	uint8_t kind;
	uint32_t capability;
	struct raw_field tid;
	struct raw_field fields[PROBE_FIELD_LIMIT];
};

struct perf_probes {
	struct perf_probe list[PROBE_LIMIT];
	uint32_t count;
	uint32_t capabilities;
	bool old_states; /* sched_switch gives the task's raw state, as before Linux 4.14 */
	bool has_rename;
	bool fred; /* the CPU has x86 FRED, which changes the registers at a syscall */
	uint8_t by_id[0x10000]; /* one more than the index in `list`, or 0 */
};

/* A missing tracepoint removes its capability. Fails if a scheduler tracepoint is missing. */
bool perf_probes_find(struct perf_probes *probes, GError **error);
bool perf_probes_open(const struct perf_probes *probes, struct perf_cpu *cpu,
		      enum perf_probe_group group, GError **error);

/* NULL if the tracepoint is unknown or the record is too short. */
static inline const struct perf_probe *perf_probes_identify(const struct perf_probes *probes,
							    struct raw_record raw)
{
	uint8_t place = raw.size >= 2 ? probes->by_id[*(const uint16_t *)raw.data] : 0;

	return place && raw.size >= probes->list[place - 1].size ? &probes->list[place - 1] : NULL;
}

/* Whether a syscall entry is the 32-bit ABI's, by the registers sampled with it. */
bool perf_probes_is_compat(const struct perf_probes *probes, struct raw_record raw,
			   const int32_t args[2]);
enum task_state perf_task_state(bool old_states, uint64_t state);

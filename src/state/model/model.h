/* SPDX-License-Identifier: MIT */
/*
 * The model is what all trackers share: the time, the threads, the CPUs, the names of things, and
 * what the source can report. It reaches trackers only through struct tracker_ops. A `struct state`
 * owns it, and it is used on the capture thread.
 */
#pragma once

#include <glib.h>

#include "event/task_table.h"
#include "state/model/name_table.h"
#include "state/model/tracker.h"
#include "state/public/state_config.h"

struct model {
	uint64_t now_ns;
	uint32_t capabilities;
	uint32_t shed;
	bool syscalls_untraced;
	uint32_t lossy_cpus; /* how many CPUs are losing their events now */
	uint32_t switches; /* wraps */
	uint32_t cold_switches; /* to threads that had left the caches, for batch_prefetch.c */
	uint64_t interval_start_ns;
	struct task_table tasks; /* each task is a struct thread */
	struct cds_list_head active; /* threads that need work at the end of this interval */
	struct cds_list_head idle; /* the others, which are in `idle_threads` too */

	/* Of this interval. */
	uint64_t events;
	uint64_t sequence;
	uint64_t lost_events;
	uint64_t left_out[LEFT_OUT_KIND_COUNT];
	bool incomplete;
	uint32_t interval_capabilities;
	uint32_t interval_shed;
	uint64_t overhead_sum;
	uint32_t overhead_samples;

	struct state_config config;
	struct tracker **trackers; /* ends in NULL */
	struct task_table_ops task_ops;
	uint32_t usage_capabilities; /* those that EVENT_USAGE has given so far */
	bool started;
	bool namespaced;
	uint32_t last_serial;
	struct intmap
		kept_serials; /* a set: those that were in use when the serials last wrapped */
	uint64_t begin_ns;
	int64_t wall_offset_ns;
	struct intmap local_threads; /* by local tid, inside a pid namespace */
	struct idle_threads *idle_threads;

	bool selection_stale; /* a process may have a selected ancestor and not be selected */
	GArray *wanted_pids;
	struct intmap found_pids; /* the set of wanted ids that have been seen */
	struct intmap exited_pids[2]; /* sets of selected processes that are gone: newer, older */
	uint64_t exited_pids_since_ns; /* of the newer set */

	uint32_t cpu_end; /* one more than the highest CPU seen */
	size_t cpu_size; /* with the trackers' data */
	char *cpu_memory; /* one allocation, so that the CPUs take few pages */
	struct cpu *online_cpus[CPU_LIMIT];
	struct cpu *cpus[CPU_LIMIT];
	struct name_table names;
};

/*
 * `model` starts as zeroes, and `trackers` ends in NULL. The data of the first tracker directly
 * follow each struct thread and struct cpu, so it can find them without loading an offset.
 */
void model_init(struct model *model, const struct state_config *config,
		const struct tracker_ops *const *trackers);
void model_clear(struct model *model);

/* The tracker with these ops, which must be in the table. */
static inline void *model_tracker(const struct model *model, const struct tracker_ops *ops)
{
	struct tracker **tracker = model->trackers;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the search ends before the NULL */
	while ((*tracker)->ops != ops)
		tracker++;
	return *tracker;
}

/* Moves the time forward, never back. The first call starts the first interval. */
void model_advance(struct model *model, uint64_t time_ns);
/* Starts the interval's own figures again from zero, at model->now_ns. */
void model_start_interval(struct model *model);

/* An id for a thread or a process, which nothing else has. */
uint32_t model_new_serial(struct model *model);

/* Between batches, serials start again from 1 once they are past this. */
#define SERIAL_WRAP_AT 0xf0000000U

/* Starts the serials again. Those of the model and its trackers are kept from being reused. */
void model_wrap_serials(struct model *model);
/* After that, for any other serial that is still in use. */
void model_keep_serial(struct model *model, uint32_t serial);

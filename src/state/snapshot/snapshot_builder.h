/* SPDX-License-Identifier: MIT */
/*
 * The steps that an interval's snapshot and the totals have in common. They read the model and
 * fill in a snapshot that is not yet published, on the capture thread.
 */
#pragma once

#include "state/model/cpu_state.h"

/* A snapshot with the source, the host and the time, and no figures yet. */
struct snapshot *snapshot_new(const struct model *model);
/* The source's capabilities, with those that only snapshots have. */
uint32_t snapshot_capabilities(const struct model *model, uint32_t of_source);
/* Takes over the array. */
void snapshot_set_records(struct snapshot *snapshot, GPtrArray *records);
void snapshot_add_cpu(struct snapshot *snapshot, const struct cpu *cpu,
		      const struct cpu_record *counters);

/* A new record of the thread, with these statistics. */
struct thread_record *snapshot_record_of(struct thread *thread, const struct thread_stats *stats);
/* If the thread is asleep, adds this part of its sleep to `stats`, with no waker. */
void snapshot_add_open_sleep(const struct thread *thread, struct thread_stats *stats,
			     uint64_t from_ns, uint64_t to_ns);

/* SPDX-License-Identifier: MIT */
/* Making the thread records that snapshots hold, and the snapshots themselves. */
#pragma once

#include "state/machine.h"

void identity_copy(struct thread_identity *copy, const struct thread_identity *from);
void identity_clear(struct thread_identity *identity);

/* An immutable copy, in one block with one reference. */
struct thread_record *record_pack(const struct thread_record *from);
/* The same, of a thread with this account. */
struct thread_record *record_of(struct thread *thread, const struct thread_stats *stats);
struct thread_record *record_ref(struct thread_record *record);
void record_unref(void *record);
size_t record_size(const struct thread_record *record);

/* Adds to an account a stretch of the thread's present sleep, which nobody has ended yet. */
void record_open_sleep(const struct thread *thread, struct thread_stats *stats, uint64_t from_ns,
		       uint64_t to_ns);

/* One with no figures yet, but for what every snapshot of this state says of itself. */
struct snapshot *snapshot_new(const struct state *state);
/* These take over the arrays. */
void snapshot_set_records(struct snapshot *snapshot, GPtrArray *records);
void snapshot_set_stalls(struct snapshot *snapshot, GPtrArray *stalls);
void snapshot_add_cpu(struct snapshot *snapshot, const struct cpu *cpu,
		      const struct cpu_record *counters);

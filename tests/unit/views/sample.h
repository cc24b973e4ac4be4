/* SPDX-License-Identifier: MIT */
/* Snapshots put together figure by figure, for the tests of tables and reports. */
#pragma once

#include "base/clock.h"
#include "state/public/snapshot.h"

/* Interval `sequence`, two seconds long, from a source with every capability. */
struct snapshot *sample_new(uint64_t sequence);
/* A selected, sleeping thread whose serials are its ids. It is filled in, then added. */
struct thread_record sample_thread(int32_t tid, int32_t pid, const char *name, uint64_t user_ns);
/* Adds an entry to the record's stat table. */
struct stat_entry *sample_stat_entry(struct thread_record *record, enum stat_kind kind,
				     uint8_t variant, uint64_t id, const char *label);
void sample_wait(struct thread_record *record, enum reason reason, struct actor by, uint64_t ns);
struct actor sample_actor(int32_t tid, const char *name);
/* Clears the record. `cgroup` may be NULL. */
void sample_add(struct snapshot *snapshot, struct thread_record *record, const char *cgroup);
void sample_add_thread(struct snapshot *snapshot, int32_t tid, int32_t pid, const char *name,
		       uint64_t user_ns);
/* Of a process named "shop". */
void sample_add_counter(struct snapshot *snapshot, int32_t pid, const char *name, int64_t value,
			bool exited);
/* A row in every table, with `name`, which must outlive it, wherever users supply text. */
struct snapshot *sample_of_everything(const char *name);
/* Every thread so far has run without syscall probes, and the kernel's counts did not stand in. */
void sample_shed_syscalls(struct snapshot *snapshot);

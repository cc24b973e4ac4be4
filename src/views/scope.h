/* SPDX-License-Identifier: MIT */
/*
 * A scope says which part of a snapshot is meant. It is a plain value that means the same in every
 * snapshot, so a view can keep one while time passes.
 */
#pragma once

#include "state/snapshot/snapshot.h"

enum scope_kind {
	SCOPE_NONE, /* nothing: the subject of a row that leads nowhere */
	SCOPE_SELECTED, /* what --pid, --comm, --cgroup or COMMAND chose */
	SCOPE_ALL,
	SCOPE_THREAD, /* id: the party's */
	SCOPE_PROCESS, /* id: process_id */
	SCOPE_COMMAND, /* id: a hash of the name */
	SCOPE_CGROUP, /* id: a hash of the path */
	SCOPE_CPU, /* id: its number. The threads that were last on it, and its stalls */
	SCOPE_DISK, /* id: the device number. The threads that used it */
	SCOPE_IRQ, /* id: as scope_of_actor() makes it. The threads that it held up or woke */
	SCOPE_ROW, /* id: a row's. For a nested table, that of the row that it is part of */
};

struct scope {
	enum scope_kind kind;
	uint64_t id;
};

static inline struct scope scope_of(enum scope_kind kind, uint64_t id)
{
	return (struct scope){ kind, id };
}

static inline bool scope_equal(struct scope a, struct scope b)
{
	return a.kind == b.kind && a.id == b.id;
}

/* A thread, an interrupt, or SCOPE_NONE. */
struct scope scope_of_actor(const struct actor *actor);

/*
 * Adds the accounts of the scope's threads to `sum`, with the `kinds` of tally that are wanted.
 * Returns whether the snapshot has any such thread.
 */
bool scope_stats(const struct snapshot *snapshot, struct scope scope, unsigned int kinds,
		 struct thread_stats *sum);

/* SPDX-License-Identifier: MIT */
/*
 * A scope says which part of a snapshot a table is built from. It is a plain value that owns
 * nothing and means the same in every snapshot, so a page can keep one while time passes. Main
 * thread only.
 */
#pragma once

#include "state/public/snapshot.h"

enum scope_kind {
	SCOPE_NONE, /* the subject of a row that has no drill-down */
	SCOPE_SELECTED, /* what --pid, --comm, --cgroup or COMMAND chose */
	SCOPE_ALL,
	SCOPE_THREAD, /* id: the actor's */
	SCOPE_PROCESS, /* id: process_id */
	SCOPE_COMMAND, /* id: a hash of the name. Its selected threads, or all if it has none */
	SCOPE_CGROUP, /* id: a hash of the path */
	SCOPE_CPU, /* id: its number. The threads that were last on it, and waits for it */
	SCOPE_DISK, /* id: the device number. The threads that used it */
	SCOPE_IRQ, /* id: as scope_of_actor() makes it. The threads that it held up or woke */
	SCOPE_ROW, /* id: a row's. For a nested table, that of the row that it is part of */
	SCOPE_SPAN, /* id: a hash of a span's name. Its instances in the selected processes */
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

/* A thread, a command, a disk, an interrupt, or SCOPE_NONE. */
struct scope scope_of_actor(const struct actor *actor);

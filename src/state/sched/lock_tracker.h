/* SPDX-License-Identifier: MIT */
/*
 * Remembers who has released which lock of late, so that a sleep on a lock can be blamed on those
 * who held it meanwhile. A release is seen when it wakes a waiter, and the thread that made it is
 * taken to have held the lock since the release before. It takes no events: the scheduler's tracker
 * calls it, on the capture thread. It owns a ring of holds.
 */
#pragma once

#include "state/model/traced_thread.h"

struct lock_hold {
	struct actor holder;
	const char *command;
	uint64_t from_ns; /* 0 if no earlier release is known */
	uint64_t to_ns;
	uint64_t key; /* of the lock, or 0 if only the chain of wake-ups tells which one it is */
	uint64_t before; /* the number of the lock's previous hold, or 0 */
};

extern const struct tracker_ops lock_tracker;

/* `releaser` has just ended the sleep of `waiter` on a lock. */
void locks_note_release(struct model *model, struct thread *waiter, const struct thread *releaser);

/* The hold whose end last woke the thread, and the one before a hold. NULL if it is not known. */
const struct lock_hold *locks_last_hold(const struct model *model, const struct thread *waiter);
const struct lock_hold *locks_hold_before(const struct model *model, const struct lock_hold *hold);

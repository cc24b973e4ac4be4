/* SPDX-License-Identifier: MIT */
/*
 * A bounded ring of the stacks that threads have lately been seen in. Each entry links to the
 * previous one of its thread, so a query walks only that thread's. All zeroes is an empty ring. The
 * profile tracker owns it, on the capture thread.
 */
#pragma once

#include "state/public/callstack.h"

enum recent_kind {
	RECENT_RUNNING,
	RECENT_ASLEEP,
	RECENT_WAITING, /* for a CPU */
	RECENT_WAKING,
};

struct recent_stack {
	uint64_t from_ns;
	uint64_t to_ns; /* equal to from_ns, unless it is of a sleep or a wait */
	struct callstack *stack; /* NULL for a CPU sample that has none */
	uint64_t previous; /* the position of its thread's previous entry, or 0 */
	uint32_t woken; /* the serial of the thread that it woke */
	uint8_t kind;
};

struct recent_stacks {
	struct recent_stack *entries;
	uint32_t capacity;
	uint32_t count;
	uint64_t newest; /* positions count from 1, and are never reused */
};

/* Takes a reference to the stack. `*latest` is the position of the thread's newest entry, or 0. */
void recent_stacks_add(struct recent_stacks *ring, uint64_t *latest, struct recent_stack entry);
void recent_stacks_expire(struct recent_stacks *ring, uint64_t before_ns);
void recent_stacks_clear(struct recent_stacks *ring);

/* One thread's entries between two moments, both included. */
struct recent_range {
	const struct recent_stacks *ring;
	uint64_t latest;
	uint64_t from_ns;
	uint64_t to_ns;
};

/* The stack of that kind with most time in the range. `open` is one more entry, or NULL. */
struct callstack *recent_longest_stack(struct recent_range range, enum recent_kind kind,
				       const struct recent_stack *open);
/* These two are as profile_tracker.h describes. `woken` is a serial, or 0 for any thread. */
struct callstack *recent_cpu_stack(struct recent_range range);
struct callstack *recent_waker_stack(struct recent_range range, uint32_t woken);

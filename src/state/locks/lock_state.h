/* SPDX-License-Identifier: MIT */
/*
 * What the contention tracker keeps for itself, for each lock and in each thread. The files of
 * locks/ share it, on the capture thread.
 */
#pragma once

#include "state/public/lock_report.h"
#include "state/waits/wait_state.h"

/* A wait this long is an edge of its own. Shorter ones are summed for each thread and lock. */
#define LONG_LOCK_WAIT_NS (100 * NS_PER_MS)
#define SUMS_PER_THREAD 3

struct lock_usage;
struct lock_total;

struct known_lock {
	uint64_t id;
	uint64_t address;
	uint8_t kind;
	bool confirmed; /* see LOCK_WAIT_UNCONFIRMED */
	uint64_t releases; /* that woke a waiter */
	uint32_t last_waiter_id;
	char *path; /* a label, or NULL */
	uint64_t used_ns; /* when a wait for it last began */
	struct cds_list_head waiters; /* struct lock_waiter */

	/* Nobody if unknown. Unless it was read from the lock, it is the waiter that was woken
	 * last. */
	struct thread_ref owner;
	bool owner_was_read;
	uint64_t owned_ns; /* since when */
	uint64_t settled_ns; /* the time up to which its holders have been credited */
	uint64_t idle_ns; /* how much of that time they were idle; see idle_holders.h */

	struct lock_usage *usage; /* in this interval, or NULL */
	struct lock_total *total; /* before it, or NULL */
};

/* A thread's short waits for one lock in this interval. */
struct wait_sum {
	struct known_lock *lock; /* NULL if the sum is not in use */
	struct period period;
	uint64_t ns;
	uint32_t count;
};

/* A thread has one of these from its first wait for a lock until it is removed. */
struct lock_waiter {
	struct thread *thread;
	struct cds_list_head busy_link; /* in contention.busy, or else empty */
	struct wait_sum sums[SUMS_PER_THREAD];

	/* Its present wait, if `lock` is set. */
	struct known_lock *lock;
	struct cds_list_head link;
	uint64_t from_ns;
	uint64_t charged_ns; /* the lock's figures have the wait up to this time */
	uint64_t idle_mark_ns; /* lock->idle_ns at its start */
	uint32_t last_switch; /* the thread's, which changes if the thread runs */
	bool start_seen;
	bool counted;
	/* For a file: the owner that its own event named, and lock->releases as of then. */
	struct thread_ref named_owner;
	uint64_t releases_mark;
	/* When a timeout or a signal woke it, and its time off the run queues as of then; or 0. */
	uint64_t expired_ns;
	uint64_t expired_mark_ns;
	/* Who has held the lock for most of the wait, by a running majority vote. */
	struct thread_ref leader;
	uint64_t lead_ns;
};

struct contention_thread {
	struct lock_waiter *waiter; /* or NULL */
	/* Of its present or last sleep. */
	uint64_t slept_ns; /* when that began; 0 if before the capture */
	uint16_t sleep_syscall;
	bool slept_on_lock;
	bool signalled;
	uint64_t unparked_ns; /* when its last long sleep on a futex ended, or when it was added */
};

struct contention {
	struct tracker tracker;
	struct intmap locks; /* struct known_lock, by id */
	GPtrArray *used; /* the locks that have a `usage` */
	uint64_t evicted; /* locks of selected processes whose totals were dropped to make room */
	struct cds_list_head busy; /* the waiters that have a wait or a sum */
	GArray *pauses; /* see pauses.c */
};

static inline struct contention_thread *contention_thread(const struct contention *contention,
							  const struct thread *thread)
{
	return tracker_thread_data(contention, thread);
}

static inline bool thread_ref_is(const struct thread_ref *ref, const struct thread *thread)
{
	return ref->actor.kind == ACTOR_THREAD && ref->actor.id == thread->identity.self.id;
}

/* The thread's present or last sleep. */
static inline struct period last_sleep(const struct contention *contention,
				       const struct thread *thread)
{
	return (struct period){ contention_thread(contention, thread)->slept_ns,
				thread_is_asleep(thread) ? tracker_model(contention)->now_ns
							 : thread->awake_ns };
}

static inline bool covers_half(struct period part, struct period whole)
{
	return period_ns(period_overlap(part, whole)) > period_ns(whole) / 2;
}

/* SPDX-License-Identifier: MIT */
/*
 * Turns the named stacks of a source into the threads' STAT_STACK entries and a snapshot's
 * `profile`, and remembers the recent ones for other trackers. Capture thread.
 *
 * A stack arrives a little after it was taken, so ask for it at the end of the interval, from
 * thread_end_interval() or end_interval(), and not when the wait ends. The tracker remembers the
 * last minute, or the last 65,536 stacks of the machine.
 *
 * Each query gives NULL if nothing is known, and accepts a NULL thread. Its result lasts until the
 * next event; callstack_ref() keeps it.
 */
#pragma once

#include "state/model/tracker.h"
#include "state/public/callstack.h"

extern const struct tracker_ops profile_tracker;

/*
 * Where the thread slept for most of the time between two moments, which may be equal. This covers
 * a sleep that is going on, however long ago it began.
 */
struct callstack *profile_sleep_stack(const struct model *model, const struct thread *thread,
				      uint64_t from_ns, uint64_t to_ns);

/*
 * Where the thread ran: the commonest stack of the callstack_function() that has most of its
 * samples. It is NULL unless that function has at least a third of them.
 */
struct callstack *profile_cpu_stack(const struct model *model, const struct thread *thread,
				    uint64_t from_ns, uint64_t to_ns);

/* Where the thread waited for a CPU: where it was preempted, or where it slept just before. */
struct callstack *profile_wait_stack(const struct model *model, const struct thread *thread,
				     uint64_t from_ns, uint64_t to_ns);

/* Where the thread was when it last woke `woken`, or any thread if that is NULL. */
struct callstack *profile_waker_stack(const struct model *model, const struct thread *thread,
				      const struct thread *woken, uint64_t from_ns, uint64_t to_ns);

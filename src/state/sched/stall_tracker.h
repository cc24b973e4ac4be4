/* SPDX-License-Identifier: MIT */
/*
 * Keeps the worst stalls of each interval and of the totals: long waits for a CPU, uninterruptible
 * sleeps, and sleeps on locks. It takes no events; the scheduler's tracker offers it each
 * candidate. A stall is reference-counted and shared with snapshots. All of this runs on the
 * capture thread.
 */
#pragma once

#include "state/sched/sched_data.h"

#define STALL_WAIT_NS NS_PER_MS
#define STALL_SLEEP_NS (10 * NS_PER_MS)

extern const struct tracker_ops stall_tracker;

bool stalls_would_keep(const struct model *model, const struct thread *thread, enum stall_kind kind,
		       uint64_t duration_ns);
/* Notes that the thread's present state has lasted until now, and says whether to add a stall. */
bool stalls_admit(struct model *model, struct thread *thread, enum stall_kind kind, bool ongoing);
void stalls_add_wait(struct model *model, struct thread *thread, const struct shares *shares,
		     bool ongoing);
/* Adds the thread's present sleep if it is a stall. With no waker, the sleep is still going on. */
void stalls_offer_sleep(struct model *model, struct thread *thread, const struct actor *waker);
/* See state_take_worst_stall(). */
uint64_t stalls_take_worst(struct model *model, uint64_t *start_ns);

/* SPDX-License-Identifier: MIT */
/* Keeps the worst waits, uninterruptible blocks and lock sleeps of an interval. */
#pragma once

#include "state/sched/blame.h"

#define STALL_WAIT_NS NS_PER_MS
#define STALL_SLEEP_NS (10 * NS_PER_MS)

struct stalls *stalls_new(void);
void stalls_free(struct stalls *stalls);

bool stalls_would_keep(const struct state *state, const struct thread *thread, enum stall_kind kind,
		       uint64_t duration_ns);
/* Notes that the thread's present state has lasted until now, and says whether to add it. */
bool stalls_admit(struct state *state, struct thread *thread, enum stall_kind kind);
void stalls_add_wait(struct state *state, struct thread *thread, const struct shares *shares,
		     bool ongoing);
/* Adds the thread's present sleep if it is a stall. Without a waker it is still going on. */
void stalls_offer_sleep(struct state *state, struct thread *thread, const struct actor *waker);

/* The interval's stalls, longest first; the next interval starts with none. */
GPtrArray *stalls_take(struct stalls *stalls);
/*
 * Sorts a list of stalls and drops all but the worst, `scale` times as many as an interval keeps.
 */
void stalls_prune(GPtrArray *list, unsigned int scale);

struct stall *stall_ref(struct stall *stall);
void stall_unref(void *stall);

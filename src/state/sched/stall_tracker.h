/* SPDX-License-Identifier: MIT */
/*
 * Makes the stalls that the scheduler's events show by themselves, with their culprits: long waits
 * for a CPU, uninterruptible sleeps, and sleeps on locks. The scheduler's tracker offers it each
 * candidate, on the capture thread, and waits/stall_list.h keeps the worst.
 */
#pragma once

#include "state/sched/sched_data.h"
#include "state/waits/stall_list.h"

/* Notes that the thread's present state has lasted until now, and says whether to add a stall. */
bool stalls_admit(struct model *model, struct thread *thread, enum stall_kind kind, bool ongoing);
void stalls_add_wait(struct model *model, struct thread *thread, const struct shares *shares,
		     bool ongoing);
/* Adds the thread's present sleep if it is a stall. With no waker, the sleep is still going on. */
void stalls_offer_sleep(struct model *model, struct thread *thread, const struct actor *waker);

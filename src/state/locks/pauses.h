/* SPDX-License-Identifier: MIT */
/*
 * Notices a pause in any program: a process's active threads all park at once, one thread works
 * meanwhile, and that one releases them. It needs only switches and wake-ups. Capture thread.
 */
#pragma once

#include "state/locks/lock_state.h"

GArray *pauses_new(void);
/* The thread's sleep on a futex, which was no wait for a lock, has ended. `waker` may be NULL. */
void pauses_note_unpark(struct contention *contention, struct thread *thread, uint64_t end_ns,
			struct thread *waker);
/* At the end of an interval: gives the wait graph the pauses that are complete. */
void pauses_report(struct contention *contention);

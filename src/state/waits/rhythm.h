/* SPDX-License-Identifier: MIT */
/*
 * Finds the waits that leave no other evidence, such as those on a queue in shared memory. A thread
 * that another has woken steadily is held up if it then sleeps far longer at the same place, until
 * that thread wakes it again. Capture thread.
 */
#pragma once

#include "state/waits/wait_state.h"

/* Takes each of the thread's sleeps of LONG_SLEEP_NS or more, and adds an edge for a broken rhythm.
 */
void rhythm_note_sleep(struct wait_state *waits, struct thread *thread, uint64_t end_ns,
		       const struct actor *waker);

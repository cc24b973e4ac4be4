/* SPDX-License-Identifier: MIT */
/*
 * Remembers each thread's longest recent spells: its long sleeps, and its long times awake. They
 * say what a thread was doing while it held another up. Capture thread.
 */
#pragma once

#include "state/waits/wait_state.h"

#define SPELL_MIN_NS (10 * NS_PER_MS)

/* The thread's sleep has ended at `end_ns`, after SPELL_MIN_NS or more. */
void spells_add_sleep(struct wait_state *waits, struct thread *thread, uint64_t end_ns,
		      const struct actor *waker);
/* The thread is about to sleep, after SPELL_MIN_NS or more awake. */
void spells_add_time_awake(struct model *model, struct thread *thread);
/*
 * The kernel reports a signal just after the wake-up that it causes. `sender` is NULL if the thread
 * cannot have been waiting for this signal.
 */
void spells_note_signal(struct wait_state *waits, const struct thread *thread,
			const struct thread *sender);

/*
 * What the thread did for most of the period. That is the longest spell of the state that covers
 * at least half of it. Without such a state, the thread's figures of this interval decide, and the
 * spell has an empty period.
 */
struct spell spells_main(const struct wait_state *waits, const struct thread *thread,
			 struct period period);

static inline bool spell_is_awake(const struct spell *spell)
{
	return spell->state == STATE_RUNNING || spell->state == STATE_WAITING;
}

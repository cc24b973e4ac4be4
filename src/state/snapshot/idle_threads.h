/* SPDX-License-Identifier: MIT */
/*
 * The threads that rest through whole intervals. Snapshots share its pages until one changes, so a
 * resting thread costs nothing to a snapshot and nothing to the history.
 */
#pragma once

#include "state/machine.h"

#define IDLE_THREADS_NO_SLOT UINT32_MAX

struct idle_threads *idle_threads_new(void);
void idle_threads_free(struct idle_threads *idle_threads);

void idle_threads_add(struct idle_threads *idle_threads, struct thread *thread);
/* Does nothing for a thread that is not in it. */
void idle_threads_remove(struct idle_threads *idle_threads, struct thread *thread);

/* A copy for a snapshot. Adds to `bytes` what no earlier copy holds. */
struct idle_threads *idle_threads_freeze(struct idle_threads *idle_threads, size_t *bytes);

/* Makes up the record of each thread for an interval of this length. */
void idle_threads_for_each(const struct idle_threads *idle_threads, uint64_t length_ns,
			   void (*visit)(void *context, const struct thread_record *record,
					 bool resting),
			   void *context);

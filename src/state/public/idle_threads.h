/* SPDX-License-Identifier: MIT */
/*
 * A copy-on-write table of the threads that have no event through whole intervals. Snapshots share
 * its pages until one changes, so an idle thread adds no time to the end of an interval and no
 * memory to the history. The capture thread owns the writable table; each snapshot owns a frozen
 * copy, which any thread may read.
 */
#pragma once

#include "state/public/snapshot.h"

struct idle_threads *idle_threads_new(void);
void idle_threads_free(struct idle_threads *idle_threads);

/* Returns the slot by which to remove the thread. */
uint32_t idle_threads_add(struct idle_threads *idle_threads, const struct thread_identity *identity,
			  enum thread_state state, enum reason reason, uint16_t cpu);
void idle_threads_remove(struct idle_threads *idle_threads, uint32_t slot);

/* Returns a copy for a snapshot. Adds to `bytes` the memory that no earlier copy shares. */
struct idle_threads *idle_threads_freeze(struct idle_threads *idle_threads, size_t *bytes);

/* Visits a temporary record of each thread, for an interval of this length. */
void idle_threads_for_each(const struct idle_threads *idle_threads, uint64_t length_ns,
			   void (*visit)(void *context, const struct thread_record *record,
					 bool idle),
			   void *context);

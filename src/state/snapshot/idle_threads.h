/* SPDX-License-Identifier: MIT */
/*
 * The threads that rest through whole intervals. Snapshots share its pages until one changes, so a
 * resting thread costs nothing to a snapshot and nothing to the history.
 */
#pragma once

#include "state/machine.h"

#define ROSTER_NO_SLOT UINT32_MAX

struct roster *roster_new(void);
void roster_free(struct roster *roster);

void roster_add(struct roster *roster, struct thread *thread);
/* Does nothing for a thread that is not in it. */
void roster_remove(struct roster *roster, struct thread *thread);

/* A copy for a snapshot. Adds to `bytes` what no earlier copy holds. */
struct roster *roster_freeze(struct roster *roster, size_t *bytes);

/* Makes up the record of each thread for an interval of this length. */
void roster_for_each(const struct roster *roster, uint64_t length_ns,
		     void (*visit)(void *context, const struct thread_record *record, bool resting),
		     void *context);

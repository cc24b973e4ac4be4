/* SPDX-License-Identifier: MIT */
/*
 * The totals of exited threads, in bounded memory. The busiest keep their records; the rest are
 * folded into one for their process or their command, so that sums still hold.
 */
#pragma once

#include "state/machine.h"

struct graveyard *graveyard_new(void);
void graveyard_free(struct graveyard *graveyard);

/* Takes over the reference. */
void graveyard_add(struct graveyard *graveyard, struct thread_record *record);
void graveyard_trim(struct graveyard *graveyard, const struct state *state);
/* Appends a reference to each of its records. */
void graveyard_list(const struct graveyard *graveyard, GPtrArray *records);

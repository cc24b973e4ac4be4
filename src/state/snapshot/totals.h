/* SPDX-License-Identifier: MIT */
/* Everything since the start. Live threads carry their own totals; the rest is kept here. */
#pragma once

#include "state/machine.h"

struct totals *totals_new(void);
void totals_free(struct totals *totals);

struct thread_stats *totals_stats(struct thread *thread);

/* At a cut, in this order. */
void totals_add_interval(struct thread *thread);
void totals_add_cpu(struct cpu *cpu);
void totals_add_exited(struct totals *totals, struct thread *thread);
void totals_add_snapshot(struct state *state, const struct snapshot *snapshot);

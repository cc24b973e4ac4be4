/* SPDX-License-Identifier: MIT */
/*
 * The figures since the start, for threads, CPUs and the capture itself; each tracker keeps those
 * of its own section. Live threads and CPUs carry their own totals, and the rest is kept here. The
 * `struct state` owns it, and uses it on the capture thread.
 */
#pragma once

#include "state/model/cpu_state.h"

struct state_totals *totals_new(void);
void totals_free(struct state_totals *totals);

struct exited_threads *totals_exited_threads(const struct state_totals *totals);

/* The end of an interval calls these, in this order. */
void totals_add_interval(struct thread *thread);
void totals_add_cpu(struct cpu *cpu);
void totals_add_exited(struct state_totals *totals, struct thread *thread);
void totals_add_snapshot(struct state_totals *totals, const struct model *model,
			 const struct snapshot *snapshot);

/* Everything up to the end of the last interval. The caller owns the reference. */
struct snapshot *totals_snapshot(const struct state_totals *totals, struct model *model);

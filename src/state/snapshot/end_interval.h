/* SPDX-License-Identifier: MIT */
/*
 * Ends an interval: charges what is still open, has each tracker fill in its section, and starts
 * the figures again from zero. It takes time only for threads that are active. Capture thread.
 */
#pragma once

#include "state/snapshot/exited_threads.h"
#include "state/snapshot/totals.h"

/* An exited thread stays in the model until the interval ends, unless there are more than this. */
#define EXITED_THREAD_LIMIT 4096

/* Ends the interval early for the older half of the exited threads, and moves them to `exited`. */
void end_interval_for_exited(struct model *model, struct exited_threads *exited,
			     struct state_totals *totals);
/* Ends the interval at model->now_ns. `totals` may be NULL. The caller owns the reference. */
struct snapshot *end_interval_now(struct model *model, const struct exited_threads *exited,
				  struct state_totals *totals);

/* SPDX-License-Identifier: MIT */
/*
 * Ends an interval: charges what is still open, has each tracker fill in its section, and starts
 * the figures again from zero. It takes time only for threads that are active. Capture thread.
 */
#pragma once

#include "state/snapshot/totals.h"

/* Ends the interval at model->now_ns. `totals` may be NULL. The caller owns the reference. */
struct snapshot *end_interval_now(struct model *model, struct state_totals *totals);

/* SPDX-License-Identifier: MIT */
/*
 * Adds the time that each thread spends in direct reclaim to its `reclaim_ns`. Its data are in the
 * model's threads, on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops reclaim_tracker;

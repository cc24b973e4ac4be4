/* SPDX-License-Identifier: MIT */
/*
 * Fills in a snapshot's `short_lived`: the processes that were gone within a second of their fork,
 * summed by command, with the nearest ancestor that they all share. It owns those sums until the
 * interval ends, and runs on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops short_lived_tracker;

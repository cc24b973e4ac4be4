/* SPDX-License-Identifier: MIT */
/*
 * Follows how processes grow and how near cgroups are to their limits, and explains each kill by
 * the OOM killer from that. It runs on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops memory_use_tracker;

/* SPDX-License-Identifier: MIT */
/*
 * Follows switches, wake-ups and migrations, and so moves each thread between running, waiting and
 * sleeping. Its data are in the model's threads and CPUs (sched_data.h), on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops sched_tracker;

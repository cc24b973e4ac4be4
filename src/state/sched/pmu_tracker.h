/* SPDX-License-Identifier: MIT */
/*
 * Turns the running counts of --perf counters into each thread's STAT_PERF entries. Its data are in
 * the model's threads and CPUs, on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops pmu_tracker;

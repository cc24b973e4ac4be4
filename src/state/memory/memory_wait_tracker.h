/* SPDX-License-Identifier: MIT */
/*
 * Adds up the time that each thread is blocked for memory, by reason, and its time in compaction.
 * It runs on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops memory_wait_tracker;

/* SPDX-License-Identifier: MIT */
/*
 * Fills in a snapshot's disks from block events, counting as /proc/diskstats does. It owns the
 * disks (disk_stats.h) and the requests in flight (block_requests.h), and runs on the capture
 * thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops disk_tracker;

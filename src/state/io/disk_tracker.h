/* SPDX-License-Identifier: MIT */
/*
 * Fills in a snapshot's disks from block events, counting as /proc/diskstats does. It owns the
 * disks (disk_stats.h) and the requests in flight (block_requests.h), and runs on the capture
 * thread.
 */
#pragma once

#include "state/model/shares.h"
#include "state/model/tracker.h"

extern const struct tracker_ops disk_tracker;

/* Whether a block request of the thread has yet to complete. */
bool disk_tracker_has_requests(const struct model *model, const struct thread *thread);
/* The disk that a sleeping thread waits for, or 0 if that is not known. */
uint32_t disk_tracker_device_of(const struct thread *thread);
/*
 * Shares the thread's present sleep on that disk out among the disk's users meanwhile. The disk
 * itself gets the thread's own use, that of unknown owners, and any time that no use accounts for.
 */
void disk_tracker_blame(struct model *model, const struct thread *thread, uint32_t device,
			struct shares *culprits);

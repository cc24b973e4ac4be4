/* SPDX-License-Identifier: MIT */
/*
 * A fault for ThreadSanitizer to find, linked in with --wrap=snapshot_queue_publish: the capture
 * thread writes to a snapshot that the screen is drawing. If it went unreported, so would a real
 * one.
 */
#include <unistd.h>

#include "core/snapshot_queue.h"

void __real_snapshot_queue_publish(struct snapshot_queue *snapshots, struct snapshot *snapshot);
void __wrap_snapshot_queue_publish(struct snapshot_queue *snapshots, struct snapshot *snapshot);

void __wrap_snapshot_queue_publish(struct snapshot_queue *snapshots, struct snapshot *snapshot)
{
	__real_snapshot_queue_publish(snapshots, snapshot);
	usleep(50000);
	snapshot->events++;
}

/* SPDX-License-Identifier: MIT */
/*
 * A fault for ThreadSanitizer to find, linked in with --wrap=feed_publish: the ingest thread writes
 * to a snapshot that the screen is drawing. If it went unreported, so would a real one.
 */
#include <unistd.h>

#include "core/snapshot_queue.h"

void __real_feed_publish(struct feed *feed, struct snapshot *snapshot);
void __wrap_feed_publish(struct feed *feed, struct snapshot *snapshot);

void __wrap_feed_publish(struct feed *feed, struct snapshot *snapshot)
{
	__real_feed_publish(feed, snapshot);
	usleep(50000);
	snapshot->events++;
}

/* SPDX-License-Identifier: MIT */
/*
 * Follows each block request from the thread that queued it to its completion, and counts it for
 * its disk and for that thread. The disk tracker owns the table; it is used on the capture thread.
 */
#pragma once

#include "state/io/disk_stats.h"
#include "state/model/cpu_state.h"

struct block_requests {
	struct model *model;
	struct intmap by_key;
	struct intmap counts_by_owner; /* by the owner's serial; only those that are not 0 */
	uint32_t count;
};

/* Forgets every request. The caller must reset the disks' counts of requests in flight. */
void block_requests_clear(struct block_requests *requests);
/* Takes any EVENT_BLOCK_* of this disk. */
void block_requests_take(struct block_requests *requests, struct disk *disk, struct cpu *cpu,
			 const struct event *event);
/* A completion may have been missed, so recent requests must not be reported as stuck. */
void block_requests_mark_maybe_lost(struct block_requests *requests);
void block_requests_drop_stale(struct block_requests *requests);
/* Ranks the requests that are still in flight among the slowest of the snapshot's disks. */
void block_requests_rank(const struct block_requests *requests, struct snapshot *snapshot);
/* Sets `users` to those of the disk from `from_ns` up to now. */
void block_requests_users(const struct block_requests *requests, const struct disk *disk,
			  uint64_t from_ns, struct shares *users);

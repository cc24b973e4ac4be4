/* SPDX-License-Identifier: MIT */
/*
 * Who has used a disk lately, so that a slow request can be blamed on the disk's heaviest users at
 * the time. Use is measured as the time that requests were in flight. Each disk owns one history,
 * which is used on the capture thread.
 */
#pragma once

#include "state/model/shares.h"

/* A ring of the last 512 bursts of requests. All zeroes is empty. */
struct disk_usage {
	struct disk_burst *bursts;
	uint64_t count;
};

void disk_usage_clear(struct disk_usage *usage);
/* `use` has a request's owner, and its time in flight up to now. */
void disk_usage_add(struct disk_usage *usage, const struct share *use, uint64_t now_ns);
/* Adds to `users` the use since `from_ns`, as far back as the ring reaches. */
void disk_usage_since(const struct disk_usage *usage, uint64_t from_ns, struct shares *users);

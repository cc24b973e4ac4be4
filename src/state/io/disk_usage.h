/* SPDX-License-Identifier: MIT */
/*
 * Who has used a disk lately, so that a slow request can be blamed on the disk's heaviest users at
 * the time. Use is measured as the time that requests were in flight. Each disk owns one history,
 * which is used on the capture thread.
 */
#pragma once

#include "state/public/snapshot.h"

#define DISK_USER_LIMIT 32

/* A ring of the last 512 bursts of requests. All zeroes is empty. */
struct disk_usage {
	struct disk_burst *bursts;
	uint64_t count;
};

/* Threads and their time on a disk, in no order. The last one may be ACTOR_OTHERS. */
struct disk_users {
	uint32_t count;
	uint64_t total_ns;
	struct share items[DISK_USER_LIMIT];
};

void disk_usage_clear(struct disk_usage *usage);
void disk_usage_add(struct disk_usage *usage, const struct actor *owner, uint64_t issued_ns,
		    uint64_t now_ns);
/* Adds to `users` the use since `from_ns`, as far back as the ring reaches. */
void disk_usage_since(const struct disk_usage *usage, uint64_t from_ns, struct disk_users *users);

void disk_users_add(struct disk_users *users, const struct actor *owner, uint64_t ns);
/* The name that has most time, as its heaviest thread with the time of all that have that name. */
struct share disk_users_heaviest(const struct disk_users *users);

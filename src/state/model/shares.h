/* SPDX-License-Identifier: MIT */
/* Adds up the culprits of one wait. Whoever declares a `struct shares` owns it; capture thread. */
#pragma once

#include "state/public/snapshot.h"

#define SHARE_LIMIT 32

/* Threads that do not fit are summed by command. What still does not fit goes to `others_ns`. */
struct shares {
	uint32_t count;
	bool summed; /* it has been full, and its small shares were summed then */
	uint64_t others_ns;
	struct share items[SHARE_LIMIT];
};

static inline void shares_init(struct shares *shares)
{
	shares->count = 0;
	shares->summed = false;
	shares->others_ns = 0;
}

/* `command` is NULL for a culprit that is no thread. */
void shares_add(struct shares *shares, const struct actor *by, const char *command, uint64_t ns);
void shares_merge(struct shares *into, const struct shares *from);

uint64_t shares_total_ns(const struct shares *shares);
/* The largest share once threads are summed by command. */
struct share shares_largest_command(const struct shares *shares);
/* Sets a stall's `culprits` and `commands`. */
void shares_rank(const struct shares *shares, struct stall *stall);

/* SPDX-License-Identifier: MIT */
/* Adds up the culprits of one wait. Whoever declares a `struct shares` owns it; capture thread. */
#pragma once

#include "state/public/snapshot.h"

#define SHARE_LIMIT 32

/* The time of culprits that do not fit goes to `others_ns`. */
struct shares {
	uint32_t count;
	uint64_t others_ns;
	struct share items[SHARE_LIMIT];
};

void shares_add(struct shares *shares, const struct actor *by, uint64_t ns);
void shares_merge(struct shares *into, const struct shares *from);

/* SPDX-License-Identifier: MIT */
/*
 * Keeps stored intervals within a size by giving up their least telling detail, and only as much of
 * it as that takes. Every finding and every long stall is kept, and the threads' counters still add
 * up.
 */
#pragma once

#include "history/snapshot_block.h"

/* It starts as zeroes. Its owner sets `budget_bytes`, which is not 0, and uses it on one thread. */
struct thinning {
	size_t budget_bytes; /* for the mean interval */
	int64_t debt_bytes; /* by which the intervals so far have exceeded that */
};

/* block_write_snapshot(), of an interval that is as thin as the debt calls for. */
GBytes *thinning_write(struct thinning *thinning, struct block_writer *writer,
		       struct snapshot *snapshot);

/* SPDX-License-Identifier: MIT */
/* A histogram's buckets one by one, for storing it. hist.c has these functions. */
#pragma once

#include <stdbool.h>

#include "base/hist.h"

/* Every bucket's number is above 0 and below this. */
#define HIST_BUCKET_LIMIT 1024

void hist_count_buckets(const struct hist *hist, uint64_t counts[HIST_BUCKET_LIMIT]);
/*
 * Adds a new bucket to a histogram for reading only, whose `cells` have room for it. False if no
 * histogram can have that count.
 */
bool hist_append_bucket(struct hist *hist, uint64_t bucket, uint64_t count);

/* SPDX-License-Identifier: MIT */
/*
 * A sparse log-linear histogram of durations. Sixteen buckets to an octave keep percentiles within
 * 3.2%; the count, the total and the maximum are exact. All zeroes is an empty histogram. It has no
 * lock: one thread writes it, and a packed copy may be read by any.
 */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

#include "base/prefetch.h"

#define HIST_SUB_BITS 4
#define HIST_RECENT 13

struct hist {
	uint64_t count;
	uint64_t total_ns;
	uint64_t max_ns;
	uint64_t *cells; /* open addressing; the bucket in the high bits, its count below */
	uint16_t used;
	uint16_t capacity;
	/*
	 * The buckets of the newest samples, which are not in `cells` yet. A histogram with few
	 * samples therefore allocates nothing, and a busy one takes its cache misses in batches.
	 */
	uint16_t recent_count;
	uint16_t recent[HIST_RECENT];
};

/* Moves the recent buckets into the cells. */
void hist_settle(struct hist *hist);

/* Updates only the count, the total and the maximum, for a figure with no percentiles. */
static inline void hist_note(struct hist *hist, uint64_t ns)
{
	hist->count++;
	hist->total_ns += ns;
	hist->max_ns = MAX(hist->max_ns, ns);
}

static inline uint64_t hist_bucket(uint64_t ns)
{
	unsigned int shift = 63 - HIST_SUB_BITS - __builtin_clzll(ns | 1U << HIST_SUB_BITS);

	return ((uint64_t)shift << HIST_SUB_BITS) + (ns >> shift) + 1;
}

static inline void hist_add_bucket(struct hist *hist, uint16_t bucket)
{
	if (G_UNLIKELY(hist->recent_count == HIST_RECENT))
		hist_settle(hist);
	hist->recent[hist->recent_count++] = bucket;
	if (hist->capacity)
		prefetch(&hist->cells[bucket & (hist->capacity - 1)], 1);
}

static inline void hist_add(struct hist *hist, uint64_t ns)
{
	hist_note(hist, ns);
	hist_add_bucket(hist, hist_bucket(ns));
}

/* Adds `count` samples of one duration. */
void hist_add_many(struct hist *hist, uint64_t ns, uint32_t count);
void hist_merge(struct hist *into, const struct hist *from);
/* Empties it and keeps its memory. */
void hist_reset(struct hist *hist);
void hist_clear(struct hist *hist);

/*
 * Makes a copy for reading only, whose `from->used` cells the caller provides and owns. Returns
 * the end of those cells.
 */
uint64_t *hist_pack(struct hist *copy, const struct hist *from, uint64_t *cells);

/* The duration that `fraction` of the samples do not exceed; 0 if there are none. */
uint64_t hist_percentile(const struct hist *hist, double fraction);
/* How many samples are shorter than `ns`, to the precision of a bucket. */
uint64_t hist_count_below(const struct hist *hist, uint64_t ns);

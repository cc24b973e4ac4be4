/* SPDX-License-Identifier: MIT */
#include "base/hist.h"

#include <string.h>

#define COUNT_MASK ((UINT64_C(1) << HIST_BUCKET_SHIFT) - 1)
#define BUCKET_LIMIT 1024

static uint64_t *find_cell(const struct hist *hist, uint64_t bucket)
{
	for (uint64_t i = bucket;; i++) {
		uint64_t *cell = &hist->cells[i & (hist->capacity - 1)];

		if (!*cell || *cell >> HIST_BUCKET_SHIFT == bucket)
			return cell;
	}
}

static void grow(struct hist *hist)
{
	uint64_t *old = hist->cells;
	uint32_t old_capacity = hist->capacity;

	hist->capacity = old_capacity ? old_capacity * 2 : 8;
	hist->cells = g_new0(uint64_t, hist->capacity);
	for (uint32_t i = 0; i < old_capacity; i++)
		if (old[i])
			*find_cell(hist, old[i] >> HIST_BUCKET_SHIFT) = old[i];
	g_free(old);
}

static void insert(struct hist *hist, uint64_t bucket, uint64_t count)
{
	if (hist->used * 4 >= hist->capacity * 3)
		grow(hist);

	uint64_t *cell = find_cell(hist, bucket);

	if (!*cell) {
		*cell = bucket << HIST_BUCKET_SHIFT;
		hist->used++;
	}
	*cell += count;
}

void hist_add_slowly(struct hist *hist, uint64_t bucket)
{
	/* A busy histogram grows until its buckets no longer collide. */
	if (hist->count > 4 * (uint64_t)hist->capacity && hist->capacity < BUCKET_LIMIT / 4)
		grow(hist);
	insert(hist, bucket, 1);
}

void hist_merge(struct hist *into, const struct hist *from)
{
	into->count += from->count;
	into->total_ns += from->total_ns;
	into->max_ns = MAX(into->max_ns, from->max_ns);
	for (uint32_t i = 0; i < from->capacity; i++) {
		uint64_t cell = from->cells[i];

		if (cell)
			insert(into, cell >> HIST_BUCKET_SHIFT, cell & COUNT_MASK);
	}
}

void hist_reset(struct hist *hist)
{
	if (hist->used)
		memset(hist->cells, 0, hist->capacity * sizeof(*hist->cells));
	*hist = (struct hist){ .cells = hist->cells, .capacity = hist->capacity };
}

void hist_clear(struct hist *hist)
{
	g_free(hist->cells);
	*hist = (struct hist){ 0 };
}

uint64_t *hist_pack(struct hist *copy, const struct hist *from, uint64_t *cells)
{
	uint64_t *end = cells;

	for (uint32_t i = 0; i < from->capacity; i++)
		if (from->cells[i])
			*end++ = from->cells[i];
	*copy = *from;
	copy->cells = cells;
	copy->capacity = copy->used;
	return end;
}

static uint64_t bucket_middle(uint64_t bucket)
{
	uint64_t index = bucket - 1;

	if (index < 2U << HIST_SUB_BITS)
		return index;

	unsigned int shift = (index >> HIST_SUB_BITS) - 1;

	return ((index - ((uint64_t)shift << HIST_SUB_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
}

static uint64_t count_before(const struct hist *hist, uint64_t bucket)
{
	uint64_t count = 0;

	for (uint32_t i = 0; i < hist->capacity; i++)
		if (hist->cells[i] >> HIST_BUCKET_SHIFT < bucket)
			count += hist->cells[i] & COUNT_MASK;
	return count;
}

uint64_t hist_percentile(const struct hist *hist, double fraction)
{
	double exact = fraction * (double)hist->count;
	uint64_t rank = (uint64_t)exact;
	uint64_t low = 1, high = BUCKET_LIMIT;

	if ((double)rank < exact || !rank)
		rank++;
	if (rank >= hist->count || !hist->used)
		return hist->max_ns;
	while (high - low > 1) {
		uint64_t middle = (low + high) / 2;

		if (count_before(hist, middle) < rank)
			low = middle;
		else
			high = middle;
	}
	return MIN(bucket_middle(low), hist->max_ns);
}

uint64_t hist_count_below(const struct hist *hist, uint64_t ns)
{
	if (ns > hist->max_ns)
		return hist->count;

	uint64_t bucket = hist_bucket(ns);
	/* The bucket that `ns` cuts goes to the side of its middle; the maximum is never below. */
	uint64_t count = count_before(hist, bucket + (bucket_middle(bucket) < ns));

	return hist->count ? MIN(count, hist->count - 1) : 0;
}

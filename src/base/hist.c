/* SPDX-License-Identifier: MIT */
#include "base/hist.h"

#include <string.h>

#include "base/hist_buckets.h"

#define BUCKET_SHIFT 52
#define COUNT_MASK ((UINT64_C(1) << BUCKET_SHIFT) - 1)
#define STEPS 32
#define FIRST_CAPACITY 32
/* No interval has this many samples, and thousands of such counts still fit in a cell. */
#define STORED_COUNT_LIMIT (UINT64_C(1) << 40)

G_STATIC_ASSERT(HIST_BUCKET_LIMIT == STEPS * STEPS);

static uint64_t *find_cell(const struct hist *hist, uint64_t bucket)
{
	for (uint64_t i = bucket;; i++) {
		uint64_t *cell = &hist->cells[i & (hist->capacity - 1)];

		if (!*cell || *cell >> BUCKET_SHIFT == bucket)
			return cell;
	}
}

static void resize(struct hist *hist, uint32_t capacity)
{
	uint64_t *old = hist->cells;
	uint32_t old_capacity = hist->capacity;

	hist->capacity = capacity;
	hist->cells = g_new0(uint64_t, capacity);
	for (uint32_t i = 0; i < old_capacity; i++)
		if (old[i])
			*find_cell(hist, old[i] >> BUCKET_SHIFT) = old[i];
	g_free(old);
}

static void reserve(struct hist *hist, uint32_t cells)
{
	if (cells * 4 > hist->capacity * 3U)
		resize(hist, MAX(1U << g_bit_storage(cells * 4 / 3), FIRST_CAPACITY));
}

static void insert(struct hist *hist, uint64_t bucket, uint64_t count)
{
	reserve(hist, hist->used + 1);

	uint64_t *cell = find_cell(hist, bucket);

	if (!*cell) {
		*cell = bucket << BUCKET_SHIFT;
		hist->used++;
	}
	*cell += count;
}

static G_GNUC_NO_INLINE void add_slowly(struct hist *hist, uint64_t bucket)
{
	/* A busy histogram grows until its buckets no longer collide. */
	if (hist->cells[bucket & (hist->capacity - 1)] &&
	    hist->count > 4 * (uint64_t)hist->capacity && hist->capacity < HIST_BUCKET_LIMIT / 4)
		resize(hist, 2 * hist->capacity);
	insert(hist, bucket, 1);
}

void hist_settle(struct hist *hist)
{
	reserve(hist, 1);
	for (uint32_t i = 0; i < hist->recent_count; i++) {
		uint64_t bucket = hist->recent[i];
		uint64_t *cell = &hist->cells[bucket & (hist->capacity - 1)];

		if (G_LIKELY(*cell >> BUCKET_SHIFT == bucket))
			++*cell;
		else
			add_slowly(hist, bucket);
	}
	hist->recent_count = 0;
}

void hist_add_many(struct hist *hist, uint64_t ns, uint32_t count)
{
	if (!count)
		return;
	hist->count += count;
	hist->total_ns += ns * count;
	hist->max_ns = MAX(hist->max_ns, ns);
	insert(hist, hist_bucket(ns), count);
}

void hist_merge(struct hist *into, const struct hist *from)
{
	into->count += from->count;
	into->total_ns += from->total_ns;
	into->max_ns = MAX(into->max_ns, from->max_ns);
	reserve(into, from->used);
	for (uint32_t i = 0; i < from->capacity; i++) {
		uint64_t cell = from->cells[i];

		if (cell)
			insert(into, cell >> BUCKET_SHIFT, cell & COUNT_MASK);
	}
	for (uint32_t i = 0; i < from->recent_count; i++)
		hist_add_bucket(into, from->recent[i]);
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

void hist_count_buckets(const struct hist *hist, uint64_t counts[HIST_BUCKET_LIMIT])
{
	memset(counts, 0, HIST_BUCKET_LIMIT * sizeof(*counts));
	for (uint32_t i = 0; i < hist->capacity; i++)
		counts[hist->cells[i] >> BUCKET_SHIFT] += hist->cells[i] & COUNT_MASK;
	for (uint32_t i = 0; i < hist->recent_count; i++)
		counts[hist->recent[i]]++;
}

bool hist_append_bucket(struct hist *hist, uint64_t bucket, uint64_t count)
{
	if (!count || count >= STORED_COUNT_LIMIT)
		return false;
	hist->cells[hist->used++] = bucket << BUCKET_SHIFT | count;
	hist->capacity = hist->used;
	return true;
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
		if (hist->cells[i] >> BUCKET_SHIFT < bucket)
			count += hist->cells[i] & COUNT_MASK;
	for (uint32_t i = 0; i < hist->recent_count; i++)
		count += hist->recent[i] < bucket;
	return count;
}

/*
 * Splits the buckets from `first` on into STEPS runs of `width`. Returns the start of the run that
 * has the sample of this rank among them, and leaves its rank in that run.
 */
static inline uint64_t narrow(const struct hist *hist, uint64_t first, uint64_t width,
			      uint64_t *rank)
{
	uint64_t counts[STEPS + 1] = { 0 }, step = 0;

	for (uint32_t i = 0; i < hist->capacity; i++)
		counts[MIN(((hist->cells[i] >> BUCKET_SHIFT) - first) / width, STEPS)] +=
			hist->cells[i] & COUNT_MASK;
	for (uint32_t i = 0; i < hist->recent_count; i++)
		counts[MIN((hist->recent[i] - first) / width, STEPS)]++;
	for (; step < STEPS - 1 && counts[step] < *rank; step++)
		*rank -= counts[step];
	return first + step * width;
}

uint64_t hist_percentile(const struct hist *hist, double fraction)
{
	double exact = fraction * (double)hist->count;
	uint64_t rank = (uint64_t)exact;

	if ((double)rank < exact || !rank)
		rank++;
	if (rank >= hist->count || !(hist->used + hist->recent_count))
		return hist->max_ns;

	uint64_t run = narrow(hist, 0, STEPS, &rank);
	uint64_t middle = bucket_middle(narrow(hist, run, 1, &rank));

	return MIN(middle, hist->max_ns);
}

uint64_t hist_count_below(const struct hist *hist, uint64_t ns)
{
	if (ns > hist->max_ns)
		return hist->count;

	uint64_t bucket = hist_bucket(ns);
	/* The bucket with `ns` in it counts if its middle is below `ns`. The maximum is exact. */
	uint64_t count = count_before(hist, bucket + (bucket_middle(bucket) < ns));

	return hist->count ? MIN(count, hist->count - 1) : 0;
}

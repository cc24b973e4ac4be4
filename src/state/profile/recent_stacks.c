/* SPDX-License-Identifier: MIT */
#include "state/profile/recent_stacks.h"

#include "base/clock.h"
#include "state/public/profile_report.h"

#define FIRST_CAPACITY 256
#define CAPACITY_LIMIT 65536
/* Entries are in their order of arrival, which is that of their times to within this. */
#define DISORDER_NS (2 * NS_PER_S)

static struct recent_stack *entry_at(const struct recent_stacks *ring, uint64_t position)
{
	return ring->newest - position < ring->count
		       ? &ring->entries[position & (ring->capacity - 1)]
		       : NULL;
}

static struct recent_stack *oldest(const struct recent_stacks *ring)
{
	return &ring->entries[(ring->newest - ring->count + 1) & (ring->capacity - 1)];
}

static void drop_oldest(struct recent_stacks *ring)
{
	callstack_unref(oldest(ring)->stack);
	ring->count--;
}

static void grow(struct recent_stacks *ring)
{
	uint32_t capacity = MAX(ring->capacity * 2, FIRST_CAPACITY);
	struct recent_stack *entries = g_new(struct recent_stack, capacity);

	for (uint64_t position = ring->newest; entry_at(ring, position); position--)
		entries[position & (capacity - 1)] = *entry_at(ring, position);
	g_free(ring->entries);
	ring->entries = entries;
	ring->capacity = capacity;
}

void recent_stacks_add(struct recent_stacks *ring, uint64_t *latest, struct recent_stack entry)
{
	callstack_ref(entry.stack);
	if (ring->count == CAPACITY_LIMIT)
		drop_oldest(ring);
	else if (ring->count == ring->capacity)
		grow(ring);
	entry.previous = *latest;
	*latest = ++ring->newest;
	ring->count++;
	ring->entries[ring->newest & (ring->capacity - 1)] = entry;
}

void recent_stacks_expire(struct recent_stacks *ring, uint64_t before_ns)
{
	while (ring->count && oldest(ring)->to_ns < before_ns)
		drop_oldest(ring);
}

void recent_stacks_clear(struct recent_stacks *ring)
{
	while (ring->count)
		drop_oldest(ring);
	g_clear_pointer(&ring->entries, g_free);
	ring->capacity = 0;
}

static bool is_in_range(const struct recent_stack *entry, const struct recent_range *range)
{
	return entry->to_ns >= range->from_ns && entry->from_ns <= range->to_ns;
}

/* Takes the newest entry of a kind out of the range. NULL if there is none left. */
static const struct recent_stack *range_next(struct recent_range *range, enum recent_kind kind)
{
	const struct recent_stack *entry;

	while ((entry = entry_at(range->ring, range->latest)) &&
	       entry->to_ns + DISORDER_NS >= range->from_ns) {
		range->latest = entry->previous;
		if (entry->kind == kind && is_in_range(entry, range))
			return entry;
	}
	return NULL;
}

struct callstack *recent_longest_stack(struct recent_range range, enum recent_kind kind,
				       const struct recent_stack *open)
{
	const struct recent_stack *entry =
		open && is_in_range(open, &range) ? open : range_next(&range, kind);
	struct intmap by_stack = { 0 };
	struct callstack *best = NULL;
	uint64_t best_ns = 0;

	for (; entry; entry = range_next(&range, kind)) {
		uint64_t ns = MIN(entry->to_ns, range.to_ns) - MAX(entry->from_ns, range.from_ns);
		uint64_t sum_ns = add_to_sum(&by_stack, entry->stack->id, ns + 1);

		if (sum_ns > best_ns) {
			best = entry->stack;
			best_ns = sum_ns;
		}
	}
	intmap_clear(&by_stack, NULL);
	/* A neighbouring sleep overlaps by a little, as each probe reads the clock for itself. */
	return best_ns >= (range.to_ns - range.from_ns) / 100 ? best : NULL;
}

/* The function that has most of the samples, or NULL if that is less than a third of them. */
static const struct callframe *hottest_function(struct recent_range range)
{
	struct intmap by_function = { 0 };
	const struct callframe *best = NULL;
	uint64_t best_count = 0, samples = 0;

	for (const struct recent_stack *entry; (entry = range_next(&range, RECENT_RUNNING));) {
		const struct callframe *own = callstack_own_frame(entry->stack);
		uint64_t count = own ? add_to_sum(&by_function, own->function_id, 1) : 0;

		samples++;
		if (count > best_count) {
			best = own;
			best_count = count;
		}
	}
	intmap_clear(&by_function, NULL);
	return 3 * best_count >= samples ? best : NULL;
}

struct callstack *recent_cpu_stack(struct recent_range range)
{
	const struct callframe *hottest = hottest_function(range);
	const struct recent_stack *entry;
	struct intmap by_stack = { 0 };
	struct callstack *best = NULL;
	uint64_t best_count = 0;

	while (hottest && (entry = range_next(&range, RECENT_RUNNING))) {
		const struct callframe *own = callstack_own_frame(entry->stack);

		if (own && own->function_id == hottest->function_id &&
		    add_to_sum(&by_stack, entry->stack->id, 1) > best_count) {
			best = entry->stack;
			best_count++;
		}
	}
	intmap_clear(&by_stack, NULL);
	return best;
}

struct callstack *recent_waker_stack(struct recent_range range, uint32_t woken)
{
	const struct recent_stack *last = NULL;

	for (const struct recent_stack *entry; (entry = range_next(&range, RECENT_WAKING));)
		if ((!woken || entry->woken == woken) && (!last || entry->to_ns > last->to_ns))
			last = entry;
	return last ? last->stack : NULL;
}

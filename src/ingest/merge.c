/* SPDX-License-Identifier: MIT */
#include "ingest/merge.h"

#include <glib.h>

/*
 * Streams meet in a tournament of keys, whose minimum takes no branch. A key is the time of a
 * stream's next event, counted from `base_ns`, above its place in the order of ranks.
 */
#define PLACE_BITS 20
#define NO_KEY UINT64_MAX
#define TIME_SPAN_NS (UINT64_C(1) << (63 - PLACE_BITS))

struct merge {
	GPtrArray *streams; /* by rank */
	uint64_t *tree; /* node i is the lesser of 2i and 2i + 1; the leaves start at `leaves` */
	uint32_t leaves;
	uint64_t base_ns;
	uint64_t released_ns;
	uint64_t late_count;
	bool stalled;
};

struct merge *merge_new(void)
{
	struct merge *merge = g_new0(struct merge, 1);

	merge->streams = g_ptr_array_new();
	return merge;
}

void merge_free(struct merge *merge)
{
	g_ptr_array_unref(merge->streams);
	g_free(merge->tree);
	g_free(merge);
}

void merge_add(struct merge *merge, struct stream *stream)
{
	stream->next = stream->end = NULL;
	stream->last_ns = 0;

	guint place = merge->streams->len;

	while (place && ((struct stream *)merge->streams->pdata[place - 1])->rank > stream->rank)
		place--;
	g_ptr_array_insert(merge->streams, (gint)place, stream);
}

void merge_remove(struct merge *merge, struct stream *stream)
{
	g_ptr_array_remove(merge->streams, stream);
}

bool merge_is_stalled(const struct merge *merge)
{
	return merge->stalled;
}

uint64_t merge_released_ns(const struct merge *merge)
{
	return merge->released_ns;
}

uint64_t merge_late_count(const struct merge *merge)
{
	return merge->late_count;
}

/* Fetches a batch, and makes its times rise from what has been released. */
static bool refill(struct merge *merge, struct stream *stream)
{
	uint32_t count = stream->refill(stream, &stream->next);
	uint64_t floor_ns = MAX(stream->last_ns, merge->released_ns);

	stream->end = count ? stream->next + count : stream->next;
	for (struct event *event = stream->next; event != stream->end; event++) {
		if (G_UNLIKELY(event->time_ns < floor_ns)) {
			merge->late_count += event->time_ns < merge->released_ns &&
					     !(event->flags & EVENT_UNCOUNTED);
			event->time_ns = floor_ns;
		}
		floor_ns = event->time_ns;
	}
	stream->last_ns = floor_ns;
	merge->stalled |= !count && stream->stalled;
	return count;
}

uint64_t merge_peek(struct merge *merge)
{
	uint64_t first_ns = UINT64_MAX;

	merge->stalled = false;
	for (guint i = 0; i < merge->streams->len; i++) {
		struct stream *stream = merge->streams->pdata[i];

		if (stream->next != stream->end || refill(merge, stream))
			first_ns = MIN(first_ns, stream->next->time_ns);
	}
	return first_ns;
}

static inline uint64_t key_at(const struct merge *merge, uint64_t time_ns, uint32_t place)
{
	return MIN(time_ns - merge->base_ns, TIME_SPAN_NS) << PLACE_BITS | place;
}

static inline uint64_t key_of(const struct merge *merge, uint32_t place)
{
	const struct stream *stream = merge->streams->pdata[place];

	return stream->next == stream->end ? NO_KEY : key_at(merge, stream->next->time_ns, place);
}

static void build_tree(struct merge *merge, uint64_t base_ns)
{
	uint32_t leaves = 1;

	while (leaves < merge->streams->len)
		leaves *= 2;
	if (leaves != merge->leaves)
		merge->tree = g_renew(uint64_t, merge->tree, 2 * (size_t)leaves);
	merge->leaves = leaves;
	merge->base_ns = base_ns;
	for (uint32_t place = 0; place < leaves; place++)
		merge->tree[leaves + place] =
			place < merge->streams->len ? key_of(merge, place) : NO_KEY;
	for (size_t node = leaves - 1; node; node--)
		merge->tree[node] = MIN(merge->tree[2 * node], merge->tree[2 * node + 1]);
}

/* Delivers the winner's events for as long as no other stream has an earlier one. */
static inline uint32_t deliver_run(struct merge *merge, uint64_t limit, event_sink *sink,
				   void *context)
{
	uint64_t *tree = merge->tree;
	uint32_t place = tree[1] & ((1U << PLACE_BITS) - 1);
	struct stream *stream = merge->streams->pdata[place];
	struct event *first = stream->next, *end = first + 1;

	for (uint32_t node = merge->leaves + place; node > 1; node /= 2)
		limit = MIN(limit, tree[node ^ 1]);
	if (key_at(merge, stream->last_ns, place) < limit)
		end = stream->end;
	while (end != stream->end && key_at(merge, end->time_ns, place) < limit)
		end++;
	merge->released_ns = end[-1].time_ns;
	__builtin_prefetch(end + 1);
	__builtin_prefetch(&end[1].payload);
	sink(context, first, end - first);

	stream->next = end;
	if (end == stream->end)
		refill(merge, stream);

	uint64_t key = key_of(merge, place);

	for (uint32_t node = merge->leaves + place; node > 1; node /= 2) {
		tree[node] = key;
		key = MIN(key, tree[node ^ 1]);
	}
	tree[1] = key;
	return end - first;
}

bool merge_run(struct merge *merge, uint64_t until_ns, uint64_t budget, event_sink *sink,
	       void *context)
{
	uint64_t delivered = 0;

	for (uint64_t first_ns; (first_ns = merge_peek(merge)) < until_ns && !merge->stalled;) {
		if (delivered >= budget)
			return false;
		build_tree(merge, first_ns);

		uint64_t limit = key_at(merge, until_ns, 0);

		do
			delivered += deliver_run(merge, limit, sink, context);
		while (merge->tree[1] < limit && delivered < budget && !merge->stalled);
	}
	if (merge->stalled)
		return false;
	if (until_ns != UINT64_MAX)
		merge->released_ns = MAX(merge->released_ns, until_ns);
	return true;
}

/* SPDX-License-Identifier: MIT */
#include "event/merge.h"

#include <glib.h>

#include "base/prefetch.h"

/*
 * Streams meet in a tournament of keys, whose minimum takes no branch. A key is the time of a
 * stream's next event, counted from `base_ns`, above its place in the order of ranks.
 */
#define PLACE_BITS 20
#define NO_KEY UINT64_MAX
#define TIME_SPAN_NS (UINT64_C(1) << (63 - PLACE_BITS))

/* Short runs are copied into one batch, in which the sink can look ahead. */
#define SHORT_RUN 16
#define STREAK 3
#define GATHERED_LIMIT 192

/* A stream's batch. All seats lie together, so that finding the next event waits for no memory. */
struct seat {
	struct event *next;
	struct event *end;
	uint64_t second_ns; /* of the event after `next`, if there is one */
	struct stream *stream;
};

struct merge {
	GArray *seats; /* by rank */
	uint64_t *tree; /* node i is the lesser of 2i and 2i + 1; the leaves start at `leaves` */
	uint32_t leaves;
	uint64_t base_ns;
	uint64_t released_ns;
	uint64_t late_count;
	bool stalled;

	event_sink *sink;
	void *context;
	uint32_t gathered_count;
	struct event gathered[GATHERED_LIMIT];
};

static inline struct seat *seat_at(const struct merge *merge, uint32_t place)
{
	return &g_array_index(merge->seats, struct seat, place);
}

struct merge *merge_new(void)
{
	struct merge *merge = g_new0(struct merge, 1);

	merge->seats = g_array_new(false, false, sizeof(struct seat));
	return merge;
}

void merge_free(struct merge *merge)
{
	g_array_unref(merge->seats);
	g_free(merge->tree);
	g_free(merge);
}

void merge_add(struct merge *merge, struct stream *stream)
{
	struct seat seat = { .stream = stream };
	guint place = merge->seats->len;

	stream->last_ns = 0;
	while (place && seat_at(merge, place - 1)->stream->rank > stream->rank)
		place--;
	g_array_insert_val(merge->seats, place, seat);
}

/* The number of seats if it has none. */
static guint place_of(const struct merge *merge, const struct stream *stream)
{
	guint place = 0;

	while (place < merge->seats->len && seat_at(merge, place)->stream != stream)
		place++;
	return place;
}

void merge_remove(struct merge *merge, struct stream *stream)
{
	guint place = place_of(merge, stream);

	if (place < merge->seats->len)
		g_array_remove_index(merge->seats, place);
}

uint32_t merge_pending(const struct merge *merge, const struct stream *stream,
		       const struct event **events)
{
	guint place = place_of(merge, stream);
	struct seat seat = place < merge->seats->len ? *seat_at(merge, place) : (struct seat){ 0 };

	*events = seat.next;
	return seat.end - seat.next;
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

static inline void look_further(struct seat *seat)
{
	seat->second_ns = seat->next[seat->next + 1 != seat->end].time_ns;
	prefetch(seat->next + 2, sizeof(struct event));
}

/* Fetches a batch, and makes its times rise from what has been released. */
static bool refill(struct merge *merge, struct seat *seat)
{
	struct stream *stream = seat->stream;
	uint32_t count = stream->refill(stream, &seat->next);
	uint64_t floor_ns = MAX(stream->last_ns, merge->released_ns);

	seat->end = count ? seat->next + count : seat->next;
	for (struct event *event = seat->next; event != seat->end; event++) {
		if (G_UNLIKELY(event->time_ns < floor_ns)) {
			merge->late_count += event->time_ns < merge->released_ns &&
					     !(event->flags & EVENT_UNCOUNTED);
			event->time_ns = floor_ns;
		} else if (stream->ordered) {
			event = seat->end - 1;
		}
		floor_ns = event->time_ns;
	}
	stream->last_ns = floor_ns;
	merge->stalled |= !count && stream->stalled;
	if (count)
		look_further(seat);
	return count;
}

uint64_t merge_peek(struct merge *merge)
{
	uint64_t first_ns = UINT64_MAX;

	merge->stalled = false;
	for (guint place = 0; place < merge->seats->len; place++) {
		struct seat *seat = seat_at(merge, place);

		if (seat->next != seat->end || refill(merge, seat))
			first_ns = MIN(first_ns, seat->next->time_ns);
	}
	return first_ns;
}

static inline uint64_t key_at(const struct merge *merge, uint64_t time_ns, uint32_t place)
{
	return MIN(time_ns - merge->base_ns, TIME_SPAN_NS) << PLACE_BITS | place;
}

static inline uint64_t key_of(const struct merge *merge, uint32_t place)
{
	const struct seat *seat = seat_at(merge, place);

	return seat->next == seat->end ? NO_KEY : key_at(merge, seat->next->time_ns, place);
}

static void build_tree(struct merge *merge, uint64_t base_ns)
{
	uint32_t leaves = 1;

	while (leaves < merge->seats->len)
		leaves *= 2;
	if (leaves != merge->leaves)
		merge->tree = g_renew(uint64_t, merge->tree, 2 * (size_t)leaves);
	merge->leaves = leaves;
	merge->base_ns = base_ns;
	for (uint32_t place = 0; place < leaves; place++)
		merge->tree[leaves + place] =
			place < merge->seats->len ? key_of(merge, place) : NO_KEY;
	for (size_t node = leaves - 1; node; node--)
		merge->tree[node] = MIN(merge->tree[2 * node], merge->tree[2 * node + 1]);
}

static void flush(struct merge *merge)
{
	if (merge->gathered_count)
		merge->sink(merge->context, merge->gathered, merge->gathered_count);
	merge->gathered_count = 0;
}

static inline void deliver(struct merge *merge, const struct event *events, uint32_t count)
{
	merge->released_ns = events[count - 1].time_ns;
	if (G_UNLIKELY(count > SHORT_RUN)) {
		flush(merge);
		merge->sink(merge->context, events, count);
		return;
	}
	if (G_UNLIKELY(merge->gathered_count + count > GATHERED_LIMIT))
		flush(merge);
	do
		merge->gathered[merge->gathered_count++] = *events++;
	while (--count);
}

/* How many of a stream's events come before any other stream's, and before `limit`. */
static uint32_t measure_run(const struct merge *merge, uint32_t place, uint64_t limit)
{
	const struct seat *seat = seat_at(merge, place);
	const struct event *end = seat->next + 1;

	for (uint32_t node = merge->leaves + place; node > 1; node /= 2)
		limit = MIN(limit, merge->tree[node ^ 1]);
	if (key_at(merge, seat->stream->last_ns, place) < limit)
		end = seat->end;
	while (end != seat->end && key_at(merge, end->time_ns, place) < limit)
		end++;
	return end - seat->next;
}

static inline void advance(struct merge *merge, uint32_t place, uint32_t count)
{
	struct seat *seat = seat_at(merge, place);
	uint64_t *tree = merge->tree, key;

	deliver(merge, seat->next, count);
	seat->next += count;
	if (G_LIKELY(seat->next != seat->end)) {
		key = G_LIKELY(count == 1) ? key_at(merge, seat->second_ns, place)
					   : key_of(merge, place);
		look_further(seat);
	} else {
		/* What gathered events point to goes with their stream's batch. */
		flush(merge);
		refill(merge, seat);
		key = key_of(merge, place);
	}
	for (uint32_t node = merge->leaves + place; node > 1; node /= 2) {
		tree[node] = key;
		key = MIN(key, tree[node ^ 1]);
	}
	tree[1] = key;
}

/* Returns how many events it delivered. */
static uint64_t play(struct merge *merge, uint64_t limit, uint64_t budget)
{
	uint32_t last_place = 0, wins = 0;
	uint64_t delivered = 0;

	do {
		uint32_t place = merge->tree[1] & ((1U << PLACE_BITS) - 1);

		/*
		 * Busy streams alternate, and only one that keeps winning is likely to have a run.
		 */
		wins = (wins + 1) * (place == last_place);
		last_place = place;

		uint32_t count = wins < STREAK ? 1 : measure_run(merge, place, limit);

		advance(merge, place, count);
		delivered += count;
	} while (merge->tree[1] < limit && delivered < budget && !merge->stalled);
	flush(merge);
	return delivered;
}

bool merge_run(struct merge *merge, uint64_t until_ns, uint64_t budget, event_sink *sink,
	       void *context)
{
	uint64_t delivered = 0;

	merge->sink = sink;
	merge->context = context;
	for (uint64_t first_ns; (first_ns = merge_peek(merge)) < until_ns && !merge->stalled;) {
		if (delivered >= budget)
			return false;
		build_tree(merge, first_ns);
		delivered += play(merge, key_at(merge, until_ns, 0), budget - delivered);
	}
	if (merge->stalled)
		return false;
	if (until_ns != UINT64_MAX)
		merge->released_ns = MAX(merge->released_ns, until_ns);
	return true;
}

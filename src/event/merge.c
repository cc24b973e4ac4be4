/* SPDX-License-Identifier: MIT */
#include "event/merge.h"

#include <glib.h>

#include "base/prefetch.h"

/*
 * A tournament tree of keys finds the next event without a branch. A key's high bits are the time
 * of a stream's next event, counted from `base_ns`, and its low bits are the stream's index by
 * rank.
 */
#define INDEX_BITS 20
#define NO_KEY UINT64_MAX
#define TIME_SPAN_NS (UINT64_C(1) << (63 - INDEX_BITS))

/* Short runs are copied into one batch, in which the sink can look ahead. */
#define SHORT_RUN 16
#define STREAK 3
#define GATHERED_LIMIT 192

/* A stream's current batch. Inputs share one array, which keeps them in the cache. */
struct merge_input {
	struct event *next;
	struct event *end;
	uint64_t second_ns; /* of the event after `next`, if there is one */
	struct stream *stream;
};

struct merge {
	GArray *inputs; /* by rank */
	uint64_t *tree; /* node i is the lesser of 2i and 2i + 1; the leaves start at `leaves` */
	uint32_t leaves;
	uint64_t base_ns;
	uint64_t released_ns;
	uint64_t late_count;
	uint64_t worst_lateness_ns;
	bool stalled;

	event_sink *sink;
	void *context;
	uint32_t gathered_count;
	struct event gathered[GATHERED_LIMIT];
};

static inline struct merge_input *input_at(const struct merge *merge, uint32_t index)
{
	return &g_array_index(merge->inputs, struct merge_input, index);
}

struct merge *merge_new(void)
{
	struct merge *merge = g_new0(struct merge, 1);

	merge->inputs = g_array_new(false, false, sizeof(struct merge_input));
	return merge;
}

void merge_free(struct merge *merge)
{
	g_array_unref(merge->inputs);
	g_free(merge->tree);
	g_free(merge);
}

void merge_add(struct merge *merge, struct stream *stream)
{
	struct merge_input input = { .stream = stream };
	guint index = merge->inputs->len;

	stream->last_ns = 0;
	while (index && input_at(merge, index - 1)->stream->rank > stream->rank)
		index--;
	g_array_insert_val(merge->inputs, index, input);
}

/* Returns the number of inputs if the stream is not among them. */
static guint index_of(const struct merge *merge, const struct stream *stream)
{
	guint index = 0;

	while (index < merge->inputs->len && input_at(merge, index)->stream != stream)
		index++;
	return index;
}

void merge_remove(struct merge *merge, struct stream *stream)
{
	guint index = index_of(merge, stream);

	if (index < merge->inputs->len)
		g_array_remove_index(merge->inputs, index);
}

uint32_t merge_pending(const struct merge *merge, const struct stream *stream,
		       const struct event **events)
{
	guint index = index_of(merge, stream);
	struct merge_input input =
		index < merge->inputs->len ? *input_at(merge, index) : (struct merge_input){ 0 };

	*events = input.next;
	return input.end - input.next;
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

uint64_t merge_worst_lateness_ns(const struct merge *merge)
{
	return merge->worst_lateness_ns;
}

static inline void peek_second(struct merge_input *input)
{
	input->second_ns = input->next[input->next + 1 != input->end].time_ns;
	prefetch(input->next + 2, sizeof(struct event));
}

/* Fetches a batch, and moves its times up so that none falls or precedes `released_ns`. */
static bool refill(struct merge *merge, struct merge_input *input)
{
	struct stream *stream = input->stream;
	uint32_t count = stream->refill(stream, &input->next);
	uint64_t floor_ns = MAX(stream->last_ns, merge->released_ns);

	input->end = count ? input->next + count : input->next;
	for (struct event *event = input->next; event != input->end; event++) {
		if (G_UNLIKELY(event->time_ns < floor_ns)) {
			if (event->time_ns < merge->released_ns &&
			    !(event->flags & EVENT_UNCOUNTED)) {
				merge->late_count++;
				merge->worst_lateness_ns =
					MAX(merge->worst_lateness_ns, floor_ns - event->time_ns);
			}
			event->time_ns = floor_ns;
		} else if (stream->ordered) {
			event = input->end - 1;
		}
		floor_ns = event->time_ns;
	}
	stream->last_ns = floor_ns;
	merge->stalled |= !count && stream->stalled;
	if (count)
		peek_second(input);
	return count;
}

uint64_t merge_peek(struct merge *merge)
{
	uint64_t first_ns = UINT64_MAX;

	merge->stalled = false;
	for (guint index = 0; index < merge->inputs->len; index++) {
		struct merge_input *input = input_at(merge, index);

		if (input->next != input->end || refill(merge, input))
			first_ns = MIN(first_ns, input->next->time_ns);
	}
	return first_ns;
}

static inline uint64_t key_at(const struct merge *merge, uint64_t time_ns, uint32_t index)
{
	return MIN(time_ns - merge->base_ns, TIME_SPAN_NS) << INDEX_BITS | index;
}

static inline uint64_t key_of(const struct merge *merge, uint32_t index)
{
	const struct merge_input *input = input_at(merge, index);

	return input->next == input->end ? NO_KEY : key_at(merge, input->next->time_ns, index);
}

static void build_tree(struct merge *merge, uint64_t base_ns)
{
	uint32_t leaves = 1;

	while (leaves < merge->inputs->len)
		leaves *= 2;
	if (leaves != merge->leaves)
		merge->tree = g_renew(uint64_t, merge->tree, 2 * (size_t)leaves);
	merge->leaves = leaves;
	merge->base_ns = base_ns;
	for (uint32_t index = 0; index < leaves; index++)
		merge->tree[leaves + index] =
			index < merge->inputs->len ? key_of(merge, index) : NO_KEY;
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
static uint32_t measure_run(const struct merge *merge, uint32_t index, uint64_t limit)
{
	const struct merge_input *input = input_at(merge, index);
	const struct event *end = input->next + 1;

	for (uint32_t node = merge->leaves + index; node > 1; node /= 2)
		limit = MIN(limit, merge->tree[node ^ 1]);
	if (key_at(merge, input->stream->last_ns, index) < limit)
		end = input->end;
	while (end != input->end && key_at(merge, end->time_ns, index) < limit)
		end++;
	return end - input->next;
}

static inline void advance(struct merge *merge, uint32_t index, uint32_t count)
{
	struct merge_input *input = input_at(merge, index);
	uint64_t *tree = merge->tree, key;

	deliver(merge, input->next, count);
	input->next += count;
	if (G_LIKELY(input->next != input->end)) {
		key = G_LIKELY(count == 1) ? key_at(merge, input->second_ns, index)
					   : key_of(merge, index);
		peek_second(input);
	} else {
		/* A refill frees what the gathered events point to, so deliver them first. */
		flush(merge);
		refill(merge, input);
		key = key_of(merge, index);
	}
	for (uint32_t node = merge->leaves + index; node > 1; node /= 2) {
		tree[node] = key;
		key = MIN(key, tree[node ^ 1]);
	}
	tree[1] = key;
}

/* Returns how many events it delivered. */
static uint64_t deliver_until(struct merge *merge, uint64_t limit, uint64_t budget)
{
	uint32_t last_index = 0, wins = 0;
	uint64_t delivered = 0;

	do {
		uint32_t index = merge->tree[1] & ((1U << INDEX_BITS) - 1);

		/*
		 * Busy streams alternate, and only one that keeps winning is likely to have a run.
		 */
		wins = (wins + 1) * (index == last_index);
		last_index = index;

		uint32_t count = wins < STREAK ? 1 : measure_run(merge, index, limit);

		advance(merge, index, count);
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
		delivered += deliver_until(merge, key_at(merge, until_ns, 0), budget - delivered);
	}
	if (merge->stalled)
		return false;
	if (until_ns != UINT64_MAX)
		merge->released_ns = MAX(merge->released_ns, until_ns);
	return true;
}

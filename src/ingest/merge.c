/* SPDX-License-Identifier: MIT */
#include "ingest/merge.h"

#include <glib.h>

struct head {
	uint64_t time_ns;
	struct stream *stream;
};

struct merge {
	GPtrArray *streams;
	struct head *heap; /* the streams that have an event, earliest first */
	uint32_t heap_size;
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
	g_free(merge->heap);
	g_free(merge);
}

void merge_add(struct merge *merge, struct stream *stream)
{
	stream->next = stream->end = NULL;
	stream->last_ns = 0;
	g_ptr_array_add(merge->streams, stream);
	merge->heap = g_renew(struct head, merge->heap, merge->streams->len);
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

static inline bool precedes(const struct head *a, const struct head *b)
{
	if (G_UNLIKELY(a->time_ns == b->time_ns))
		return a->stream->rank < b->stream->rank;
	return a->time_ns < b->time_ns;
}

static inline void sift_down(struct merge *merge, uint32_t at)
{
	struct head *heap = merge->heap;
	struct head moving = heap[at];

	for (uint32_t child; (child = 2 * at + 1) < merge->heap_size; at = child) {
		if (child + 1 < merge->heap_size)
			child += precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void build_heap(struct merge *merge)
{
	merge->heap_size = 0;
	merge->stalled = false;
	for (guint i = 0; i < merge->streams->len; i++) {
		struct stream *stream = merge->streams->pdata[i];

		if (stream->next != stream->end || refill(merge, stream))
			merge->heap[merge->heap_size++] =
				(struct head){ stream->next->time_ns, stream };
	}
	for (uint32_t i = merge->heap_size / 2; i-- > 0;)
		sift_down(merge, i);
}

uint64_t merge_peek(struct merge *merge)
{
	build_heap(merge);
	return merge->heap_size ? merge->heap[0].time_ns : UINT64_MAX;
}

bool merge_run(struct merge *merge, uint64_t until_ns, uint64_t budget, event_sink *sink,
	       void *context)
{
	struct head *heap = merge->heap;

	build_heap(merge);
	for (uint64_t delivered = 0;
	     !merge->stalled && merge->heap_size && heap[0].time_ns < until_ns;) {
		struct stream *stream = heap[0].stream;
		struct event *first = stream->next, *end = first + 1;
		uint64_t rival_ns = until_ns;

		if (G_UNLIKELY(delivered >= budget) && heap[0].time_ns > merge->released_ns) {
			merge->released_ns = heap[0].time_ns;
			return false;
		}
		/* A stream keeps the floor for as long as no other has anything earlier. */
		for (uint32_t child = 1; child <= 2 && child < merge->heap_size; child++)
			rival_ns = MIN(rival_ns, heap[child].time_ns);
		while (end != stream->end && end->time_ns < rival_ns)
			end++;
		merge->released_ns = end[-1].time_ns;
		sink(context, first, end - first);
		delivered += end - first;

		stream->next = end;
		if (end != stream->end || refill(merge, stream))
			heap[0].time_ns = stream->next->time_ns;
		else
			heap[0] = heap[--merge->heap_size];
		sift_down(merge, 0);
	}
	if (merge->stalled)
		return false;
	if (until_ns != UINT64_MAX)
		merge->released_ns = MAX(merge->released_ns, until_ns);
	return true;
}

/* SPDX-License-Identifier: MIT */
#include "ingest/perf/perf_ring.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

/* With less room than this, the kernel may have had to drop a record. */
#define FULL_MARGIN 512

struct lost_record {
	struct perf_event_header header;
	uint64_t event_id;
	uint64_t count;
	struct perf_sample_id id;
};

uint64_t perf_ring_head(const struct perf_ring *ring)
{
	/* Pairs with the kernel's barrier between writing a record and moving the head. */
	return ring->page ? __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) : 0;
}

static const struct perf_event_header *header_at(const struct perf_ring *ring, uint64_t position)
{
	return (const void *)(ring->data + (position & (ring->size - 1)));
}

static bool wraps(const struct perf_ring *ring, uint64_t position, size_t size)
{
	return (position & (ring->size - 1)) + size > ring->size;
}

static void *copy_out(const struct perf_ring *ring, uint64_t position, size_t size, void *copy)
{
	size_t offset = position & (ring->size - 1), first = MIN(size, ring->size - offset);

	memcpy(copy, ring->data + offset, first);
	memcpy((uint8_t *)copy + first, ring->data, size - first);
	return copy;
}

/*
 * Frees the space that has been read, and returns the head. The kernel reports a loss only when it
 * next writes, by when the merge may be far past the loss's start. So a ring that was full is
 * assumed to have lost records from there on.
 */
static uint64_t publish_tail(struct perf_ring *ring)
{
	uint64_t old_tail = ring->page->data_tail;

	/* Pairs with the kernel's load of the tail before it overwrites what we have read. */
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);

	uint64_t head = perf_ring_head(ring);

	if (head - old_tail > ring->size - FULL_MARGIN)
		ring->full_at = head;
	return head;
}

static uint32_t begin_loss(struct perf_ring *ring, struct event *event)
{
	if (ring->in_loss)
		return 0;
	ring->in_loss = true;
	return ring->ops->loss(ring, false, 0, ring->last_ns, event);
}

static uint32_t end_loss(struct perf_ring *ring, uint64_t count, uint64_t time_ns,
			 struct event *event)
{
	if (!ring->in_loss)
		return 0;
	ring->in_loss = false;
	return ring->ops->loss(ring, true, count, time_ns, event);
}

uint32_t perf_ring_report_dropped(struct perf_ring *ring, bool ended, uint64_t count,
				  uint64_t time_ns G_GNUC_UNUSED, struct event *event)
{
	/*
	 * The kernel reports a loss when the ring has room, which may be after the capture's end.
	 */
	*event = (struct event){ .time_ns = ring->last_ns,
				 .type = EVENT_DROPPED,
				 .flags = EVENT_UNCOUNTED,
				 .cpu = ring->cpu,
				 .value = count };
	return ended && count;
}

static uint32_t decode_record(struct perf_ring *ring, const struct perf_event_header *record,
			      struct event *events)
{
	uint32_t count = 0;

	if (record->type == PERF_RECORD_SAMPLE && record->size >= sizeof(struct perf_sample)) {
		const struct perf_sample *sample = (const void *)record;
		uint64_t time_ns = sample->id.time_ns + ring->clock_offset_ns;

		count = end_loss(ring, 0, time_ns, events);
		ring->last_ns = time_ns;
		count += ring->ops->decode(ring, sample, events + count);
	} else if (record->type == PERF_RECORD_LOST && record->size >= sizeof(struct lost_record)) {
		const struct lost_record *lost = (const void *)record;
		uint64_t time_ns = lost->id.time_ns + ring->clock_offset_ns;

		count = begin_loss(ring, events);
		count += end_loss(ring, lost->count, time_ns, events + count);
		ring->last_ns = time_ns;
	} else if (record->type == PERF_RECORD_COMM && ring->ops->decode_comm && !ring->in_loss &&
		   record->size >=
			   sizeof(struct perf_comm_record) + 8 + sizeof(struct perf_sample_id)) {
		const struct perf_sample_id *id =
			(const void *)((const char *)record + record->size - sizeof(*id));

		ring->last_ns = id->time_ns + ring->clock_offset_ns;
		ring->ops->decode_comm(ring, (const void *)record, &events[count++]);
	}
	return count;
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct perf_ring *ring = (struct perf_ring *)stream;
	uint32_t count = 0;

	*events = ring->batch;
	if (!ring->page)
		return 0;
	if (ring->interrupted) {
		ring->interrupted = false;
		count = begin_loss(ring, ring->batch);
	}

	uint64_t head = publish_tail(ring);

	if (head == ring->full_at && head == ring->tail && head && ring->force_record) {
		ring->force_record(ring);
		head = perf_ring_head(ring);
	}
	while (ring->tail < head) {
		const struct perf_event_header *record = header_at(ring, ring->tail);
		uint32_t size = record->size;

		if (count + RING_EVENTS_PER_RECORD + 2 > RING_BATCH)
			return count;
		if (size < sizeof(*record) || size % 8 || size > head - ring->tail) {
			ring->tail = head;
			return count + begin_loss(ring, ring->batch + count);
		}
		/* A batch is shorter than the ring, so at most one of its records wraps. */
		if (wraps(ring, ring->tail, size))
			record = copy_out(ring, ring->tail, size, ring->unwrapped);
		count += decode_record(ring, record, ring->batch + count);
		ring->tail += size;
	}
	if (!count && head && head == ring->full_at)
		count = begin_loss(ring, ring->batch);
	if (!count && ring->ops->on_empty)
		count = ring->ops->on_empty(ring, ring->batch);
	return count;
}

void perf_ring_scan(struct perf_ring *ring,
		    void (*visit)(struct perf_ring *, const struct perf_event_header *))
{
	uint64_t copy[RING_SCAN_BYTES / sizeof(uint64_t)];
	uint64_t head = perf_ring_head(ring);

	for (ring->scanned = MAX(ring->scanned, ring->tail); ring->scanned < head;) {
		uint32_t size = header_at(ring, ring->scanned)->size;

		if (size < sizeof(struct perf_event_header) || size % 8)
			return;

		struct perf_event_header *record =
			copy_out(ring, ring->scanned, MIN(size, sizeof(copy)), copy);

		record->size = MIN(size, sizeof(copy));
		visit(ring, record);
		ring->scanned += size;
	}
}

void perf_ring_init(struct perf_ring *ring, const struct perf_ring_ops *ops, void *owner,
		    uint16_t cpu)
{
	*ring = (struct perf_ring){ .stream.refill = refill,
				    .ops = ops,
				    .owner = owner,
				    .cpu = cpu,
				    .unwrapped = g_malloc(RING_RECORD_LIMIT) };
}

void perf_ring_clear(struct perf_ring *ring)
{
	g_free(ring->unwrapped);
}

void perf_ring_set_mapping(struct perf_ring *ring, void *mapping, uint64_t size)
{
	ring->page = mapping;
	ring->data = mapping ? (const uint8_t *)mapping + getpagesize() : NULL;
	ring->size = size;
	ring->tail = ring->scanned = ring->full_at = 0;
}

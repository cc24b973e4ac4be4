/* SPDX-License-Identifier: MIT */
#include "ingest/perf/ring.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

/* With less room than this, the kernel may have had to drop a record. */
#define FULL_MARGIN 512

struct lost_record {
	struct perf_event_header header;
	uint64_t id;
	uint64_t count;
	struct ring_stamp stamp;
};

uint64_t ring_head(const struct ring *ring)
{
	/* Pairs with the kernel's barrier between writing a record and moving the head. */
	return ring->page ? __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) : 0;
}

static const struct perf_event_header *header_at(const struct ring *ring, uint64_t position)
{
	return (const void *)(ring->data + (position & (ring->size - 1)));
}

static bool wraps(const struct ring *ring, uint64_t position, size_t size)
{
	return (position & (ring->size - 1)) + size > ring->size;
}

static void *copy_out(const struct ring *ring, uint64_t position, size_t size, void *copy)
{
	size_t offset = position & (ring->size - 1), first = MIN(size, ring->size - offset);

	memcpy(copy, ring->data + offset, first);
	memcpy((uint8_t *)copy + first, ring->data, size - first);
	return copy;
}

/*
 * The kernel tells of a loss only when it next writes, by when the merge may be far past its start.
 * So a ring that was full is taken to have lost records from there on.
 */
static uint64_t give_back(struct ring *ring)
{
	uint64_t old_tail = ring->page->data_tail;

	/* Pairs with the kernel's load of the tail before it overwrites what we have read. */
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);

	uint64_t head = ring_head(ring);

	if (head - old_tail > ring->size - FULL_MARGIN)
		ring->full_at = head;
	return head;
}

static uint32_t begin_loss(struct ring *ring, struct event *event)
{
	if (ring->losing)
		return 0;
	ring->losing = true;
	return ring->ops->lose(ring, false, 0, ring->last_ns, event);
}

static uint32_t end_loss(struct ring *ring, uint64_t count, uint64_t time_ns, struct event *event)
{
	if (!ring->losing)
		return 0;
	ring->losing = false;
	return ring->ops->lose(ring, true, count, time_ns, event);
}

uint32_t ring_report_dropped(struct ring *ring, bool ended, uint64_t count,
			     uint64_t time_ns G_GNUC_UNUSED, struct event *event)
{
	/* It is told when the ring has room again, which may be after the capture's end. */
	*event = (struct event){ .time_ns = ring->last_ns,
				 .type = EVENT_DROPPED,
				 .flags = EVENT_UNCOUNTED,
				 .cpu = ring->cpu,
				 .value = count };
	return ended && count;
}

static uint32_t take(struct ring *ring, const struct perf_event_header *record,
		     struct event *events)
{
	uint32_t count = 0;

	if (record->type == PERF_RECORD_SAMPLE && record->size >= sizeof(struct ring_sample)) {
		const struct ring_sample *sample = (const void *)record;

		count = end_loss(ring, 0, sample->stamp.time_ns, events);
		ring->last_ns = sample->stamp.time_ns;
		count += ring->ops->decode(ring, sample, events + count);
	} else if (record->type == PERF_RECORD_LOST && record->size >= sizeof(struct lost_record)) {
		const struct lost_record *lost = (const void *)record;

		count = begin_loss(ring, events);
		count += end_loss(ring, lost->count, lost->stamp.time_ns, events + count);
		ring->last_ns = lost->stamp.time_ns;
	}
	return count;
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct ring *ring = (struct ring *)stream;
	uint32_t count = 0;

	*events = ring->batch;
	if (!ring->page)
		return 0;
	if (ring->interrupted) {
		ring->interrupted = false;
		count = begin_loss(ring, ring->batch);
	}

	uint64_t head = give_back(ring);

	if (head == ring->full_at && head == ring->tail && head && ring->nudge) {
		ring->nudge(ring);
		head = ring_head(ring);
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
			record = copy_out(ring, ring->tail, size, ring->joined);
		count += take(ring, record, ring->batch + count);
		ring->tail += size;
	}
	if (!count && head && head == ring->full_at)
		count = begin_loss(ring, ring->batch);
	if (!count && ring->ops->rest)
		count = ring->ops->rest(ring, ring->batch);
	return count;
}

void ring_scan(struct ring *ring, void (*visit)(struct ring *, const struct perf_event_header *))
{
	uint64_t copy[RING_SCAN_BYTES / sizeof(uint64_t)];
	uint64_t head = ring_head(ring);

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

void ring_init(struct ring *ring, const struct ring_ops *ops, void *owner, uint16_t cpu)
{
	*ring = (struct ring){ .stream.refill = refill,
			       .ops = ops,
			       .owner = owner,
			       .cpu = cpu,
			       .joined = g_malloc(RING_RECORD_LIMIT) };
}

void ring_clear(struct ring *ring)
{
	g_free(ring->joined);
}

void ring_set_mapping(struct ring *ring, void *mapping, uint64_t size)
{
	ring->page = mapping;
	ring->data = mapping ? (const uint8_t *)mapping + getpagesize() : NULL;
	ring->size = size;
	ring->tail = ring->scanned = ring->full_at = 0;
}

/* SPDX-License-Identifier: MIT */
/*
 * One CPU's perf ring, as a stream. The kernel writes it and the ingest thread reads it; the
 * stream's owner turns each record into events.
 */
#pragma once

#include <linux/perf_event.h>

#include "event/merge.h"

#define RING_BATCH 128
#define RING_EVENTS_PER_RECORD (2 * PERF_COUNTER_LIMIT)
#define RING_RECORD_LIMIT 0x10000

/* Every sample starts like this, and every other record ends so. */
#define RING_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
struct ring_stamp {
	int32_t local_pid; /* 0 outside our pid namespace, and -1 once it has been reaped */
	int32_t local_tid;
	uint64_t time_ns;
};

struct ring_sample {
	struct perf_event_header header;
	struct ring_stamp stamp;
	uint64_t rest[];
};

struct ring;

struct ring_ops {
	/* Makes up to RING_EVENTS_PER_RECORD events, which may point into the sample. */
	uint32_t (*decode)(struct ring *ring, const struct ring_sample *sample,
			   struct event *events);
	/*
	 * Records are missing from `time_ns` on, or, with `ended`, `count` of them were missing up
	 * to then. The two alternate. Makes up to one event.
	 */
	uint32_t (*lose)(struct ring *ring, bool ended, uint64_t count, uint64_t time_ns,
			 struct event *event);
	/* Optional: the ring is empty for now. Makes as many events as decode(). */
	uint32_t (*rest)(struct ring *ring, struct event *events);
};

struct ring {
	struct stream stream;
	const struct ring_ops *ops;
	void *owner;
	uint16_t cpu;
	/* Optional: makes the kernel write some record, which it starts by telling of any loss. */
	void (*nudge)(struct ring *ring);

	struct perf_event_mmap_page *page; /* NULL while there is no ring to read */
	const uint8_t *data;
	uint64_t size;
	uint64_t tail; /* read up to here, and given back once those events are delivered */
	uint64_t scanned;
	uint64_t full_at; /* a position at which the kernel had no room left, or 0 */
	uint64_t last_ns;
	bool losing;
	bool interrupted; /* the CPU ran without this ring for a while */
	uint8_t *joined; /* a record that wraps around the end */
	struct event batch[RING_BATCH];
};

void ring_init(struct ring *ring, const struct ring_ops *ops, void *owner, uint16_t cpu);
void ring_clear(struct ring *ring);
/* Reads from this mapping, of a control page and `size` bytes, or from none. */
void ring_set_mapping(struct ring *ring, void *mapping, uint64_t size);
uint64_t ring_head(const struct ring *ring);

/* A lose() for rings whose loss leaves the scheduler's state whole. */
uint32_t ring_report_dropped(struct ring *ring, bool ended, uint64_t count, uint64_t time_ns,
			     struct event *event);

/* Shows each record once, ahead of the stream. Of a long record it shows only the start. */
#define RING_SCAN_BYTES 256
void ring_scan(struct ring *ring, void (*visit)(struct ring *, const struct perf_event_header *));

/* A tracepoint's own record, and what follows it in the sample. */
struct raw_record {
	const uint8_t *data;
	uint32_t size; /* 0 if the sample is too short for it */
	const uint64_t *after;
	uint32_t after_count;
};

/* `skip` is the number of words between the stamp and the raw record. */
static inline struct raw_record ring_raw(const struct ring_sample *sample, uint32_t skip)
{
	const uint32_t *size = (const uint32_t *)&sample->rest[skip];
	uint64_t start = sizeof(*sample) + skip * sizeof(uint64_t) + sizeof(*size);

	if (start > sample->header.size || start + *size > sample->header.size)
		return (struct raw_record){ 0 };
	return (struct raw_record){ (const uint8_t *)(size + 1), *size,
				    &sample->rest[skip + (*size + sizeof(*size)) / 8],
				    (sample->header.size - start - *size) / 8 };
}

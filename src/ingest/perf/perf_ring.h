/* SPDX-License-Identifier: MIT */
/*
 * Reads one CPU's perf ring as a stream, and tracks where records were lost. The kernel writes the
 * ring and the capture thread reads it. The source that owns the ring decodes its samples.
 */
#pragma once

#include <linux/perf_event.h>

#include "event/merge.h"

#define RING_BATCH 128
#define RING_EVENTS_PER_RECORD (2 * PERF_COUNTER_LIMIT)
#define RING_RECORD_LIMIT 0x10000

/* Every sample starts with this, and every other record ends with it. */
#define RING_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
struct perf_sample_id {
	int32_t local_pid; /* 0 outside our pid namespace, and -1 once it has been reaped */
	int32_t local_tid;
	uint64_t time_ns;
};

struct perf_sample {
	struct perf_event_header header;
	struct perf_sample_id id;
	uint64_t rest[];
};

struct perf_comm_record {
	struct perf_event_header header;
	int32_t local_pid; /* of the thread that was renamed */
	int32_t local_tid;
	char comm[]; /* 8 or 16 bytes, and then a struct perf_sample_id */
};

struct perf_ring;

struct perf_ring_ops {
	/* Makes up to RING_EVENTS_PER_RECORD events, which may point into the sample. */
	uint32_t (*decode)(struct perf_ring *ring, const struct perf_sample *sample,
			   struct event *events);
	/*
	 * Without `ended`, records are missing from `time_ns` on. With it, the loss ended at
	 * `time_ns` and took `count` records. The two calls alternate. Makes up to one event.
	 */
	uint32_t (*loss)(struct perf_ring *ring, bool ended, uint64_t count, uint64_t time_ns,
			 struct event *event);
	/* Optional: makes one event of a PERF_RECORD_COMM. */
	void (*decode_comm)(struct perf_ring *ring, const struct perf_comm_record *record,
			    struct event *event);
	/* Optional: the ring is empty for now. Makes as many events as decode(). */
	uint32_t (*on_empty)(struct perf_ring *ring, struct event *events);
};

struct perf_ring {
	struct stream stream;
	const struct perf_ring_ops *ops;
	void *owner;
	uint16_t cpu;
	int64_t clock_offset_ns; /* added to each record's time */
	/* Optional: makes the kernel write a record, and so first any pending PERF_RECORD_LOST. */
	void (*force_record)(struct perf_ring *ring);

	struct perf_event_mmap_page *page; /* NULL while there is no ring to read */
	const uint8_t *data;
	uint64_t size;
	uint64_t tail; /* read up to here; the kernel sees it once those events are delivered */
	uint64_t scanned;
	uint64_t full_at; /* a position at which the kernel had no room left, or 0 */
	uint64_t last_ns; /* of the last record, by our clock; decode() takes its time from here */
	bool in_loss;
	bool interrupted; /* the CPU ran without this ring for a while */
	uint8_t *unwrapped; /* a copy of a record that wraps around the end */
	struct event batch[RING_BATCH];
};

void perf_ring_init(struct perf_ring *ring, const struct perf_ring_ops *ops, void *owner,
		    uint16_t cpu);
void perf_ring_clear(struct perf_ring *ring);
/* Reads from this mapping, of a control page and `size` bytes, or from none. */
void perf_ring_set_mapping(struct perf_ring *ring, void *mapping, uint64_t size);
uint64_t perf_ring_head(const struct perf_ring *ring);

/* A loss() for rings whose lost records do not affect the scheduler's state. */
uint32_t perf_ring_report_dropped(struct perf_ring *ring, bool ended, uint64_t count,
				  uint64_t time_ns, struct event *event);

/* Visits each record once, ahead of the stream. A long record is cut to RING_SCAN_BYTES. */
#define RING_SCAN_BYTES 256
void perf_ring_scan(struct perf_ring *ring,
		    void (*visit)(struct perf_ring *, const struct perf_event_header *));

/* A tracepoint's own record, and what follows it in the sample. */
struct raw_record {
	const uint8_t *data;
	uint32_t size; /* 0 if the sample is too short for it */
	const uint64_t *after;
	uint32_t after_count;
};

/* `skip` is the number of words between the sample's id and the raw record. */
static inline struct raw_record perf_sample_raw(const struct perf_sample *sample, uint32_t skip)
{
	const uint32_t *size = (const uint32_t *)&sample->rest[skip];
	uint64_t start = sizeof(*sample) + skip * sizeof(uint64_t) + sizeof(*size);

	if (start > sample->header.size || start + *size > sample->header.size)
		return (struct raw_record){ 0 };
	return (struct raw_record){ (const uint8_t *)(size + 1), *size,
				    &sample->rest[skip + (*size + sizeof(*size)) / 8],
				    (sample->header.size - start - *size) / 8 };
}

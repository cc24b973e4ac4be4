/* SPDX-License-Identifier: MIT */
/* The reading side of one CPU's ring, as a stream of events. */
#pragma once

#include "base/intmap.h"
#include "ingest/bpf/probes.h"

#define READER_BATCH 128

/* Ids for the syscall numbers that are outside the table, shared by all readers. */
struct odd_syscalls {
	uint32_t count;
	int32_t numbers[256];
};

struct reader {
	struct stream stream;
	const struct probes *probes;
	struct odd_syscalls *odd_syscalls;
	uint16_t cpu;
	uint64_t position;
	uint64_t head; /* as of the last poll */
	uint64_t last_ns; /* of the last record read */
	uint64_t lost_since_ns; /* as of the last poll: when a loss that is still going on began */
	uint64_t stuck_position; /* of a record that is claimed but not committed */
	uint64_t stuck_since_ns;
	uint64_t skipped;
	bool skipping; /* up to the next RECORD_RESUME, since the merge has gone on without it */
	bool in_loss;

	/* For the source to take and clear. */
	bool has_resumed;
	uint64_t syscall_events;
	uint64_t other_events;

	/* Streams are read ahead of each other, so each names for itself what it uses. */
	bool named_syscalls[SYSCALL_IDS];
	bool named_vectors[VECTOR_COUNT];
	struct intmap named_devices;

	GPtrArray *kept; /* what the events of the batch point to */
	GString *affinity;
	struct event *end;
	struct event events[READER_BATCH];
};

struct reader *reader_new(const struct probes *probes, struct odd_syscalls *odd_syscalls,
			  uint16_t cpu);
void reader_free(struct reader *reader);

/* Looks how far the ring has come. */
void reader_poll(struct reader *reader, uint64_t now_ns);

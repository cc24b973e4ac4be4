/* SPDX-License-Identifier: MIT */
/*
 * The reading side of one CPU's BPF ring, as a stream of events for the merge. ring.bpf.h is the
 * writing side. The BPF source owns one reader for each CPU, and uses them on the capture thread.
 */
#pragma once

#include "event/event_queue.h"
#include "ingest/bpf/records.h"
#include "ingest/source.h"

/* A probe that was preempted in mid-record holds up the merge for no longer than this. */
#define BPF_UNCOMMITTED_LIMIT_NS UINT64_C(250000000)

/* What all readers share. The loader fills it in and owns the mappings. */
struct bpf_rings {
	uint32_t cpu_count; /* the possible ones */
	uint64_t ring_bytes; /* of each ring; a power of two */
	uint32_t chunks_per_ring;
	uint32_t tag_cookie;
	struct ring_control *controls; /* by CPU */
	struct ring_chunk *chunks;
	bool namespaced; /* tracetop is not in the root pid namespace */
	bool times_each_softirq; /* they are never sampled */
	uint8_t usage_flags; /* enum usage_flag: the counts that this kernel keeps */
	int64_t clock_offset_ns; /* from the kernel's clock to that of tracetop's time namespace */

	/* The syscall numbers outside the table that the readers have met. The index gives the id.
	 */
	uint32_t odd_syscall_count;
	int32_t odd_syscalls[256];
};

struct bpf_ring_reader {
	struct stream stream;
	struct bpf_rings *rings;
	struct event_buffer batch;
	uint16_t cpu;
	uint64_t position;
	uint64_t head; /* as of the last poll */
	uint64_t last_ns; /* of the last record read */
	uint64_t lost_since_ns; /* as of the last poll: when a loss that is still going on began */
	uint64_t lost; /* as of the last poll: the records that it has cost so far */
	uint64_t cost_ns; /* as of the last poll */
	uint64_t uncommitted_position; /* of the record that the reader waits for */
	uint64_t uncommitted_since_ns;
	/* The merge has gone on without this ring, so records are dropped up to a RECORD_RESUME. */
	bool skipping;
	uint64_t skipped;
	bool in_loss; /* between an EVENT_LOSS_BEGIN and its EVENT_LOSS_END */

	/* NET_RX softirqs, which are sampled while there are many: see irq_probes.bpf.h. */
	struct {
		uint64_t count; /* since `counted_ns` */
		uint64_t counted_ns;
		uint64_t sample_start_ns; /* of the sample that has begun, or 0 */
		uint32_t sample_ns; /* how long the last one took */
	} net_rx;

	/* The source takes and clears these. */
	bool has_resumed; /* a loss has ended */
	struct cpu_load load;

	/* Streams are read ahead of each other, so each must name every id before it uses it. */
	bool named_syscalls[SYSCALL_IDS];
	bool named_vectors[VECTOR_COUNT];

	/* By tid: where each thread's last switch_usage_record before `scanned_position` is. */
	uint64_t scanned_position;
	struct last_usage {
		uint64_t position;
		int32_t tid;
	} last_usages[256];
};

struct bpf_ring_reader *bpf_ring_reader_new(struct bpf_rings *rings, uint16_t cpu);
void bpf_ring_reader_free(struct bpf_ring_reader *reader);

/* Loads the ring's head. The stream gives only the records that were claimed before this call. */
void bpf_ring_reader_poll(struct bpf_ring_reader *reader, uint64_t now_ns);

/*
 * For the decoder of `record`: whether its thread's counts come again in this ring within a few
 * milliseconds. They only grow, so the later ones are then enough.
 */
bool bpf_ring_reader_has_later_usage(struct bpf_ring_reader *reader,
				     const struct switch_usage_record *record);

/* Queues the events of a record from the task iterator, which does not use the rings. */
void bpf_queue_listed_task(const struct bpf_rings *rings, struct event_queue *queue,
			   uint64_t time_ns, const struct task_info_record *record);

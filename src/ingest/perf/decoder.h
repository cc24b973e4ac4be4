/* SPDX-License-Identifier: MIT */
/*
 * Turns the perf source's records into events. It takes them from all CPUs in the order of time,
 * since a syscall may begin on one CPU and end on another, and puts the events into a backlog.
 */
#pragma once

#include "ingest/perf/listing.h"
#include "ingest/perf/probes.h"

struct decoder_cpu {
	int32_t root; /* of its current thread, or ID_UNKNOWN */
	uint64_t records; /* since the last poll, for the estimate of overhead */
	uint64_t syscall_records;

	/* Inside a pid namespace: halves of ids that the scan has yet to join. */
	int32_t next_root;
	int32_t child_pid;
	int32_t child_tid;
};

struct decoder {
	struct probes probes;
	struct procfs procfs;
	struct call_kinds calls;
	struct backlog backlog;
	struct fds fds;
	struct tasks tasks;
	struct listing listing;
	struct intmap names; /* the IRQs and disks that have been named */
	uint64_t armed_ns; /* before this, not every CPU was traced in full */
	uint64_t begin_ns; /* both UINT64_MAX until then */
	uint64_t stopped_ns;
	uint64_t decoded_ns;
	uint32_t lossy_cpus;
	bool syscalls; /* are traced at `decoded_ns` */
	struct decoder_cpu cpus[CPU_LIMIT];
};

/* For the rings, whose owner is the decoder. Their events are for decoder_feed() alone. */
extern const struct ring_ops decoder_ring_ops;
/* An event_sink. It passes on what is no record, such as EVENT_CAPTURE. */
void decoder_feed(void *decoder, const struct event *events, uint32_t count);
/* Inside a pid namespace: learns local ids from the records that are yet to be decoded. */
void decoder_scan(struct ring *ring);

/* ---- For the decoder's own files ---- */

struct record {
	const struct probe *probe;
	struct raw_record raw;
	uint64_t time_ns;
	uint16_t cpu;
	struct task *task; /* NULL for the idle task */
};

static inline int64_t record_number(const struct record *record, unsigned int slot)
{
	return slot_signed(record->probe->slots[slot], record->raw.data);
}

/* Copies a string field, cut to fit `size` bytes and padded with NULs. */
static inline char *record_text(const struct record *record, unsigned int slot, char *text,
				size_t size)
{
	struct slot data =
		slot_data(record->probe->slots[slot], record->raw.data, record->raw.size);
	size_t length = MIN(data.size, size - 1);

	memset(text, 0, size);
	return strncpy(text, (const char *)record->raw.data + data.offset, length);
}

static inline struct event *record_push(struct decoder *decoder, const struct record *record,
					enum event_type type)
{
	return backlog_push(&decoder->backlog, type, record->time_ns, record->cpu);
}

/* Takes over `text`. */
void decoder_name(struct decoder *decoder, const struct record *record, enum name_space space,
		  uint64_t id, char *text);

void decode_irq(struct decoder *decoder, const struct record *record);
void decode_block(struct decoder *decoder, const struct record *record);
void decode_syscall_enter(struct decoder *decoder, const struct record *record);
void decode_syscall_exit(struct decoder *decoder, const struct record *record);

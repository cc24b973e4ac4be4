/* SPDX-License-Identifier: MIT */
/*
 * Turns the perf source's tracepoint samples into events. It reads the samples of all CPUs merged
 * by time, because a syscall may begin on one CPU and end on another. The perf source embeds the
 * decoder, which runs on the capture thread.
 */
#pragma once

#include "ingest/perf/perf_probes.h"
#include "ingest/perf/proc_listing.h"
#include "ingest/source.h"

struct perf_decoder_cpu {
	int32_t global_tid; /* of the CPU's current thread, or ID_UNKNOWN */
	uint64_t counted_ns; /* its run time has been counted up to here */

	/* In a pid namespace: ids from the last record, to be paired with those of the next. */
	int32_t next_global_tid;
	int32_t child_pid;
	int32_t child_tid;
};

struct perf_decoder {
	struct perf_probes probes;
	struct procfs procfs;
	struct perf_syscalls calls;
	struct event_queue *output;
	struct perf_files files;
	struct perf_threads threads;
	struct proc_listing listing;
	struct source_load *load; /* NULL until `begin_ns` */
	struct intmap named_irqs; /* the set of those that have had an EVENT_NAME */
	uint64_t enabled_ns; /* earlier samples are ignored: not every probe was on yet */
	uint64_t begin_ns; /* this and the next are UINT64_MAX until that time comes */
	uint64_t stopped_ns;
	uint64_t decoded_ns;
	uint32_t lossy_cpus;
	bool syscalls; /* whether syscalls are traced at `decoded_ns` */
	struct perf_decoder_cpu cpus[CPU_LIMIT];
};

/* Wraps each sample in an EVENT_OTHER, which only perf_decoder_consume() understands. */
extern const struct perf_ring_ops perf_decoder_ring_ops;
/* An event_sink. Events that wrap no sample, such as EVENT_CAPTURE, are forwarded. */
void perf_decoder_consume(void *decoder, const struct event *events, uint32_t count);
/* Has the usage of threads that stay on their CPUs read. Call it after each round of decoding. */
void perf_decoder_count_running(struct perf_decoder *decoder, uint32_t cpu_count);
/* In a pid namespace: reads ahead in the ring, to pair global tids with local ones. */
void perf_decoder_scan_ids(struct perf_ring *ring);

/* ---- For the decoder's own files ---- */

struct perf_record {
	const struct perf_probe *probe;
	struct raw_record raw;
	uint64_t time_ns;
	uint16_t cpu;
	struct perf_thread *thread; /* NULL for the idle task */
};

static inline int64_t record_number(const struct perf_record *record, unsigned int field)
{
	return raw_field_signed(record->probe->fields[field], record->raw.data);
}

/* Copies a string field, cut to fit `size` bytes and padded with NULs. */
static inline char *record_text(const struct perf_record *record, unsigned int field, char *text,
				size_t size)
{
	struct raw_field data =
		raw_field_data(record->probe->fields[field], record->raw.data, record->raw.size);
	size_t length = MIN(data.size, size - 1);

	memset(text, 0, size);
	return strncpy(text, (const char *)record->raw.data + data.offset, length);
}

static inline struct event *record_push(struct perf_decoder *decoder,
					const struct perf_record *record, enum event_type type)
{
	return event_queue_add(decoder->output, type, record->time_ns, record->cpu, 0);
}

/* Pushes an EVENT_NAME, and takes ownership of `text`. */
void perf_decoder_push_name(struct perf_decoder *decoder, const struct perf_record *record,
			    enum name_space space, uint64_t id, char *text);

void perf_decode_irq(struct perf_decoder *decoder, const struct perf_record *record);
void perf_decode_block(struct perf_decoder *decoder, const struct perf_record *record);
void perf_decode_syscall_enter(struct perf_decoder *decoder, const struct perf_record *record);
void perf_decode_syscall_exit(struct perf_decoder *decoder, const struct perf_record *record);

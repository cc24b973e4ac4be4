/* SPDX-License-Identifier: MIT */
/*
 * Decodes the ring of one user on one CPU into a stream for the merge. A ust_reader owns it, on the
 * capture thread.
 */
#pragma once

#include "ingest/ust/guarded_mmap.h"
#include "ingest/ust/ust_classes.h"
#include "ingest/ust/ust_clocks.h"
#include "ingest/ust/ust_ring.h"

/* What the streams of one tracing session share. */
struct ust_stream_context {
	uint64_t pid_ns; /* tracetop's own */
	uint32_t time_ns; /* likewise */
	struct ust_clocks *clocks;
	uint64_t earliest_ns; /* no event of any session can be older */
	/* Two sessions overlap while one replaces the other. Each reports only this range. */
	uint64_t from_ns;
	uint64_t until_ns;
	uint64_t overwritten; /* an estimate of the events lost to slow reading */
	uint64_t discarded; /* the events that LTTng itself refused */
	struct ctf_record record;
};

struct ust_stream {
	struct stream stream;
	struct ust_stream_context *context;
	const struct ctf_trace *trace;
	struct guarded_mmap mapping;
	struct ust_ring ring;
	uint16_t cpu;

	GError *error; /* once set, nothing more is read */
	bool abandoned; /* the events behind a dead writer have been counted as lost */
	bool idle; /* every event found so far has been delivered */
	uint64_t complete_ns; /* every event that was reserved before this is committed */
	uint64_t pending_end; /* the position that the writers had reached at `pending_ns` */
	uint64_t pending_ns;

	uint8_t *buffer;
	size_t capacity;
	struct ust_chunk chunk;
	uint64_t copied_ns;
	struct ctf_cursor cursor;
	const struct ctf_stream_class *class;
	struct event *events;
	uint64_t discarded; /* as the last packet gave it */
	uint64_t dropped; /* not reported yet */
	uint64_t read_bytes;
	uint64_t read_events;
};

/* The caller closes `mapping` on failure, else the stream's own copy before freeing it. */
struct ust_stream *ust_stream_new(struct guarded_mmap *mapping, uint16_t cpu,
				  struct ust_stream_context *context, const struct ctf_trace *trace,
				  GError **error);
void ust_stream_free(struct ust_stream *stream);

/* Looks for new events. Update the metadata afterwards. */
void ust_stream_refresh(struct ust_stream *stream, uint64_t now_ns);

/* Whether a writer is in the middle of an event that it had begun by `pending_ns`. */
static inline bool ust_stream_blocked(const struct ust_stream *stream)
{
	return !stream->error && !stream->abandoned &&
	       stream->ring.committed_end < stream->pending_end;
}

/* Stops waiting for that writer, and reports the events behind it as lost. */
void ust_stream_abandon(struct ust_stream *stream);

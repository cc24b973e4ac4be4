/* SPDX-License-Identifier: MIT */
/*
 * Reads one stream file of a recording, and trusts none of it. Events are numbered consecutively
 * across all the files of a segment, so each goes straight to its slot in a batch, and nothing is
 * sorted. The replay source owns streams and batches, and uses them on the thread that reads.
 */
#pragma once

#include "ingest/trace/packet_reader.h"
#include "ingest/trace/recording_rules.h"
#include "ingest/trace/trace_batch.h"

struct recording_batch {
	struct recording_rules *rules;
	struct event_buffer *buffer; /* with room for BATCH_EVENTS; slot i is its event i */
	uint32_t first; /* the sequence number of the event in slot 0 */
	bool has_special; /* some slot's action is neither REPLAY_NOTHING nor REPLAY_PASS */
	uint8_t actions[BATCH_EVENTS];
};

struct recording_stream {
	struct packet_reader reader;
	char *path;
	uint16_t cpu;
	bool ended;
	const char *damage; /* what is wrong with the file, or NULL */
	bool reported; /* the replay source has said so */
	/* Damaged packets were skipped between these times. The replay source resets the second. */
	uint64_t gap_from_ns;
	uint64_t gap_to_ns;
	uint64_t time_ns; /* of the last event read */
	uint64_t end_ns; /* of the open packet */
};

#define STREAM_MISSING "is missing"

/* Takes over the path. `compressed` may be NULL, and must outlive the stream. */
void recording_stream_init(struct recording_stream *stream, char *path,
			   struct compressed_file *compressed, uint64_t size, uint16_t cpu);
/* The buffer, which may be NULL, takes over what events may still point into. */
void recording_stream_clear(struct recording_stream *stream, struct event_buffer *buffer);
/* Gives the sequence number of the stream's next event. False if the stream has ended. */
bool recording_stream_peek(struct recording_stream *stream, struct recording_batch *batch,
			   uint32_t *number);
/* An earlier event that still waits for its number has a damaged one. Skips its packet if so. */
void recording_stream_check_overdue(struct recording_stream *stream, uint64_t time_ns);
/* Decodes all of the stream's events whose numbers fall in the batch. */
void recording_stream_fill(struct recording_stream *stream, struct recording_batch *batch);

/* SPDX-License-Identifier: MIT */
/* The replay source's state, shared by replay_source.c and replay_gaps.c. */
#pragma once

#include "ingest/trace/fd_tracker.h"
#include "ingest/trace/recording_finder.h"
#include "ingest/trace/recording_stream.h"

enum replay_cpu {
	CPU_UNHEARD_OF,
	CPU_OFFLINE,
	CPU_ONLINE,
	CPU_LOSING,
};

/*
 * Until the input has ended, the thread that reads it owns all that follows `readahead`, and the
 * host's event ids.
 */
struct replay {
	struct source source;
	struct readahead *readahead;
	GPtrArray *recordings;
	GPtrArray *rule_sets; /* struct recording_rules, of each recording that has been opened */
	GError *failure;
	uint64_t total_bytes;
	uint64_t played_bytes; /* in earlier segments */

	const struct recording *recording;
	guint next_file;
	uint32_t segment;
	GArray *streams; /* struct recording_stream, of the open segment */
	uint32_t next_number; /* of the event that would follow the last without a gap */
	uint32_t missing; /* how many numbers were skipped since the last event */
	bool needs_statedump; /* the segment does not continue the one that was played before it */
	bool end_seen; /* in this recording */
	bool resuming; /* the next event ends a gap */
	bool lacks_start; /* CPU 0's file is missing, and the segment's first event is yet to come
			   */
	bool lacks_stream; /* some CPU's events are missing up to the end of the segment */
	uint64_t gap_end_ns; /* when the first stream resumes after damaged packets, or 0 */
	unsigned int bad_files;

	/* Only for recordings that hold fd changes in place of file handles. */
	struct fd_tracker *fds;
	struct syscall_traits syscalls[SYSCALL_ID_LIMIT];

	bool has_capture;
	bool begun;
	uint64_t last_ns;
	uint64_t latest_ns; /* of all the events handed to the merge */
	uint8_t cpus[CPU_LIMIT];
	struct recording_batch batch;
	struct event unedited[BATCH_EVENTS];
};

static inline struct recording_stream *stream_at(const struct replay *replay, guint index)
{
	return &g_array_index(replay->streams, struct recording_stream, index);
}

/* ---- replay_source.c ---- */

/* Appends a copy of the event to the batch's buffer. */
void replay_play(struct replay *replay, struct event *event);
/* Adds a stream that has ended already to the open segment, for a CPU that has no file in it. */
void replay_add_missing_stream(struct replay *replay, uint32_t cpu);

/* ---- replay_gaps.c. `time_ns` is that of the event that is about to be played. ---- */

/* The segment does not continue the last one, so every CPU is unknown in between. */
void replay_bridge_gap(struct replay *replay, uint64_t time_ns);
/* The `missing` sequence numbers before the event were skipped. */
void replay_mark_missing(struct replay *replay, uint64_t time_ns);
/* Ends the loss of the CPUs whose files have resumed after damaged packets. */
void replay_end_gaps(struct replay *replay, uint64_t time_ns);
/* Whole segments, with this many events, are missing before the open one. */
void replay_lose_segments(struct replay *replay, uint32_t segments, uint32_t events);
/* Finds a file that was cut between packets and had the last events, which leaves no hole. */
void replay_check_end(struct replay *replay);
/* The first few damaged files get a notice each, and the rest are counted for the last notice. */
void replay_report_damage(struct replay *replay, struct recording_stream *stream);
void replay_report_totals(const struct replay *replay);

/* SPDX-License-Identifier: MIT */
/*
 * A trace reader merges the streams of some traces by time, and translates their records into
 * events. Its source owns it. fill() runs on the readahead thread or the relay's worker.
 */
#pragma once

#include "ingest/trace/translator.h"

enum reader_status {
	READER_MORE,
	READER_WAITING, /* a live session has nothing more for now */
	READER_ENDED,
	READER_FAILED, /* it has ended early, and the error says why */
};

struct trace_reader {
	/*
	 * Adds events, and stops when the batch is full at the latest. On return no later event
	 * precedes `batch->time_ns`. The next call must get the same time back.
	 */
	enum reader_status (*fill)(struct trace_reader *reader, struct trace_batch *batch,
				   GError **error);
	/* Also frees the payload decoders that its events point to. */
	void (*free)(struct trace_reader *reader);
	struct translator *translator;
	bool live;
	double fraction; /* of its input that it has read, if it knows */
};

/* Both take the folders that find_traces() gave. ERROR_UNSUPPORTED: try libbabeltrace2. */
struct trace_reader *file_reader_open(struct source_host *host, const GPtrArray *folders,
				      GError **error);

/* These need WITH_BABELTRACE. */
struct trace_reader *babeltrace_open_files(struct source_host *host, const GPtrArray *folders,
					   GError **error);
/*
 * It blocks for as long as the relay does, here and in fill(). There, ERROR_UNSUPPORTED means that
 * the session cannot be read, and any other error that the relay is gone.
 */
struct trace_reader *babeltrace_open_relay(struct source_host *host, const char *url,
					   GError **error);

static inline void reader_report_missing_packets(struct source_host *host, uint64_t packets)
{
	source_notice(host, "packets",
		      "%" G_GUINT64_FORMAT " whole packet%s missing from the trace; each counts as "
		      "one lost event, though it held more",
		      packets, packets == 1 ? " is" : "s are");
}

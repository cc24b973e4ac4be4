/* SPDX-License-Identifier: MIT */
/* A reader merges the streams of some traces by time, and translates them. One thread uses it. */
#pragma once

#include "ingest/trace/translate.h"

enum reader_status {
	READER_MORE,
	READER_WAITING, /* a live session has nothing more for now */
	READER_ENDED,
	READER_FAILED, /* it has ended early, and the error says why */
};

struct reader {
	/*
	 * Adds events until the batch is full at most. The batch must come with the time that the
	 * last one was left at, and is left at a time that no later event precedes.
	 */
	enum reader_status (*fill)(struct reader *reader, struct batch *batch, GError **error);
	/* The decoders of its events' payloads go with it. */
	void (*free)(struct reader *reader);
	double fraction; /* of its input that it has read, if it knows */
};

/* Both take the folders that find_traces() gave. This one may decline with ERROR_UNSUPPORTED. */
struct reader *file_reader_open(struct source_host *host, const GPtrArray *folders, GError **error);

/* These need WITH_BABELTRACE. */
struct reader *babeltrace_open_files(struct source_host *host, const GPtrArray *folders,
				     GError **error);
/* It blocks for as long as the relay does, here and in fill(). */
struct reader *babeltrace_open_relay(struct source_host *host, const char *url, GError **error);

static inline void reader_tell_missing(struct source_host *host, uint64_t packets)
{
	source_notice(host, "packets",
		      "%" G_GUINT64_FORMAT " whole packet%s missing from the trace; each counts as "
		      "one lost event, though it held more",
		      packets, packets == 1 ? " is" : "s are");
}

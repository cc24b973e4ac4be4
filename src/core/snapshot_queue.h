/* SPDX-License-Identifier: MIT */
/*
 * The one link between the ingest thread, which publishes, and the view's thread, which reads. It
 * holds the history of snapshots. A live capture never waits for its reader.
 */
#pragma once

#include "base/request.h"
#include "state/snapshot/snapshot.h"

struct feed_config {
	uint64_t history_count; /* intervals to keep at most... */
	size_t history_bytes; /* ...and what they may take; the newest is always kept */
	bool in_order; /* the reader takes every interval through feed_next() */
};

struct feed;

/* The thread that makes it is the reader, and frees it once the writer has ended. */
struct feed *feed_new(const struct feed_config *config);
void feed_free(struct feed *feed);

/* ---- The reader. Snapshots come with a reference for it to drop. ---- */

struct feed_status {
	uint64_t first; /* the history holds the intervals from `first`... */
	uint64_t end; /* ...up to, and without, `end` */
	uint64_t known; /* how many intervals there have been; more than `end` after a seek */
	bool seekable; /* a trace: REQUEST_SEEK reaches any interval below `known` */
	bool loading; /* a trace is being read, `progress` of the way */
	double progress;
	bool ended; /* no new interval will come, and the last totals are published if kept */
	bool quit; /* a signal, a failure or -n has ended the run: the view should end too */
};

/* Readable when there is news. feed_status() clears it. */
int feed_fd(const struct feed *feed);
struct feed_status feed_status(struct feed *feed);

/* NULL if the history does not hold it. */
struct snapshot *feed_interval(struct feed *feed, uint64_t sequence);
/* The newest totals, or NULL. See REQUEST_TOTALS. */
struct snapshot *feed_totals(struct feed *feed);
/* The oldest interval not yet taken, or NULL for now. A gap in `sequence` is what was evicted. */
struct snapshot *feed_next(struct feed *feed);

struct notice {
	char *topic;
	char *text; /* may quote raw bytes */
	uint64_t serial; /* grows with each notice; a topic has only its newest */
	uint64_t posted_ns;
};

/* The standing notices, oldest first, as struct notice. The caller unrefs the array. */
GPtrArray *feed_notices(struct feed *feed);
/* The answer to REQUEST_LIST_EVENTS, or NULL before there is one. The caller frees it. */
char **feed_offered_events(struct feed *feed);

void feed_request(struct feed *feed, const struct request *request);

/* ---- The writer ---- */

void feed_writer_begin(struct feed *feed);
void feed_writer_end(struct feed *feed);

/* These take over the caller's reference. An interval out of sequence starts the history anew. */
void feed_publish(struct feed *feed, struct snapshot *snapshot);
void feed_publish_totals(struct feed *feed, struct snapshot *totals);
/* Whether an in-order reader is far behind. The request fd turns readable as it catches up. */
bool feed_is_backed_up(struct feed *feed);
/* How many intervals the history holds. */
uint64_t feed_held(const struct feed *feed);
/* Sets all but `first`, `end` and `known`. */
void feed_set_status(struct feed *feed, const struct feed_status *status);

/* Any thread may post. NULL text withdraws the topic's notice. */
void feed_notify(struct feed *feed, const char *topic, const char *text);
void feed_offer_events(struct feed *feed, char **names);

int feed_request_fd(const struct feed *feed);
/* Calls `handle` for each waiting request. */
void feed_take_requests(struct feed *feed, void (*handle)(void *, const struct request *),
			void *context);

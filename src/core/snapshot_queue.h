/* SPDX-License-Identifier: MIT */
/*
 * The one link between the capture thread, which is the writer, and the main thread, which is the
 * reader. Snapshots, a dump's text, status and notices go to the reader, and requests to the
 * writer. The queue holds a reference to each snapshot in its history. The writer never waits for
 * the reader.
 */
#pragma once

#include "base/error.h"
#include "base/request.h"
#include "base/time_spec.h"
#include "state/public/snapshot.h"

struct snapshot_queue_config {
	uint64_t history_count; /* the most intervals to keep */
	size_t history_bytes; /* the most memory for them; the newest is always kept */
	bool in_order; /* the reader takes every interval through snapshot_queue_next() */
};

struct snapshot_queue;

/* The thread that makes it is the reader, and frees it once the writer has ended. */
struct snapshot_queue *snapshot_queue_new(const struct snapshot_queue_config *config);
/* Fails if the queue could not get its fds or its thread. It may then only be freed. */
bool snapshot_queue_check(const struct snapshot_queue *snapshots, GError **error);
void snapshot_queue_free(struct snapshot_queue *snapshots);

/* Before the writer starts: compress the older intervals, so that more of them fit. */
bool snapshot_queue_pack_history(struct snapshot_queue *snapshots, GError **error);

/* A log on disk, from which the reader can take any interval at once. Its maker owns it. */
struct interval_archive {
	struct snapshot *(*load)(struct interval_archive *archive, uint64_t sequence);
	/* The interval with this time in it. If there is none, it gives the nearest and fails. */
	bool (*find)(struct interval_archive *archive, uint64_t time_ns, uint64_t *sequence);
	struct time_extent (*extent)(struct interval_archive *archive);
};

/* While no writer runs: makes the archive the history. The writer's status then sets `first`. */
void snapshot_queue_use_archive(struct snapshot_queue *snapshots, struct interval_archive *archive);
/* NULL unless a log is being shown. */
struct interval_archive *snapshot_queue_archive(const struct snapshot_queue *snapshots);

/* ---- The reader. Snapshots come with a reference for it to drop. ---- */

struct snapshot_queue_status {
	uint64_t first; /* the oldest interval in the history */
	uint64_t end; /* one more than the newest */
	uint64_t known; /* how many intervals there have been; more than `end` after a seek */
	bool seekable; /* a trace: REQUEST_SEEK reaches any interval below `known` */
	bool loading; /* a trace is being read, `progress` of the way */
	double progress;
	bool ended; /* no new interval will come, and the last totals are published if kept */
	bool quit; /* a signal, a failure or -n has ended the run: the view should end too */
};

/* Readable when anything has been published. snapshot_queue_status() clears it. */
int snapshot_queue_fd(const struct snapshot_queue *snapshots);
struct snapshot_queue_status snapshot_queue_status(struct snapshot_queue *snapshots);
/* For any thread: it leaves the fd as it is. */
struct snapshot_queue_status snapshot_queue_peek_status(struct snapshot_queue *snapshots);

/* NULL if the history does not hold it. */
struct snapshot *snapshot_queue_interval(struct snapshot_queue *snapshots, uint64_t sequence);
/* The same, but also NULL if it would have to be unpacked or read from a log. */
struct snapshot *snapshot_queue_recent_interval(struct snapshot_queue *snapshots,
						uint64_t sequence);
/* The newest totals, or NULL. See REQUEST_TOTALS. */
struct snapshot *snapshot_queue_totals(struct snapshot_queue *snapshots);
/* The oldest interval not yet taken, or NULL for now. A gap in `sequence` is what was evicted. */
struct snapshot *snapshot_queue_next(struct snapshot_queue *snapshots);
/* The oldest lines of a dump that are not yet taken, for the caller to free, or NULL for now. */
GString *snapshot_queue_next_text(struct snapshot_queue *snapshots);

struct notice {
	char *topic;
	char *text; /* may quote raw bytes */
	uint64_t serial; /* grows with each notice; a topic has only its newest */
	uint64_t posted_ns;
};

/* The notices that have not been withdrawn, oldest first, as struct notice. The caller unrefs the
 * array. */
GPtrArray *snapshot_queue_notices(struct snapshot_queue *snapshots);
/* The answer to REQUEST_LIST_EVENTS, or NULL before there is one. The caller frees it. */
char **snapshot_queue_offered_events(struct snapshot_queue *snapshots);
/* The same for REQUEST_LIST_PROBES: a reference to an array of struct usdt_offer. */
GPtrArray *snapshot_queue_offered_probes(struct snapshot_queue *snapshots);

/* Any thread may make a request. */
void snapshot_queue_request(struct snapshot_queue *snapshots, const struct request *request);

/* ---- The writer ---- */

void snapshot_queue_writer_begin(struct snapshot_queue *snapshots);
void snapshot_queue_writer_end(struct snapshot_queue *snapshots);

/* These take over the caller's reference. An interval out of sequence starts the history anew. */
void snapshot_queue_publish(struct snapshot_queue *snapshots, struct snapshot *snapshot);
void snapshot_queue_publish_totals(struct snapshot_queue *snapshots, struct snapshot *totals);
/* Whether an in-order reader is far behind. The request fd turns readable as it catches up. */
bool snapshot_queue_is_backed_up(struct snapshot_queue *snapshots);
/* Takes over the text. While it is backed up, the writer should publish no more. */
void snapshot_queue_publish_text(struct snapshot_queue *snapshots, GString *text);
bool snapshot_queue_text_is_backed_up(struct snapshot_queue *snapshots);
/* How many intervals the history holds. */
uint64_t snapshot_queue_held(const struct snapshot_queue *snapshots);
/* Sets all but `first`, `end` and `known`. */
void snapshot_queue_set_status(struct snapshot_queue *snapshots,
			       const struct snapshot_queue_status *status);

/* Any thread may post. NULL text withdraws the topic's notice. */
void snapshot_queue_notify(struct snapshot_queue *snapshots, const char *topic, const char *text);
void snapshot_queue_offer_events(struct snapshot_queue *snapshots, char **names);
void snapshot_queue_offer_probes(struct snapshot_queue *snapshots, GPtrArray *offers);

int snapshot_queue_request_fd(const struct snapshot_queue *snapshots);
/* Calls `handle` for each waiting request. */
void snapshot_queue_take_requests(struct snapshot_queue *snapshots,
				  void (*handle)(void *, const struct request *), void *context);

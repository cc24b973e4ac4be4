/* SPDX-License-Identifier: MIT */
/*
 * Reads all the rings of one tracing session. LTTng adds a folder of rings, with its own metadata,
 * when a user's first 32-bit or 64-bit program registers. The UST source owns one reader for each
 * session, on the capture thread.
 */
#pragma once

#include "ingest/ust/ust_stream.h"

#define UST_CHANNEL "events"
#define UST_RINGS_FOLDER "rings" /* in the session's folder; LTTng makes it */

struct ust_reader;

/* `folder` is the session's. Its streams start with a copy of `context`. */
struct ust_reader *ust_reader_new(struct source_host *host, struct ust_classes *classes,
				  const char *folder, uint64_t ring_bytes,
				  const struct ust_stream_context *context);
void ust_reader_free(struct ust_reader *reader);

/* Finds new rings and events, and returns the time before which its streams are complete. */
uint64_t ust_reader_poll(struct ust_reader *reader, uint64_t now_ns);
/* Whether a ring is blocked or corrupt, so that only a new session can bring its events back. */
bool ust_reader_is_broken(const struct ust_reader *reader);
size_t ust_reader_metadata_bytes(const struct ust_reader *reader);

/* Ignores events from this time on: they belong to the next session, or the capture has ended. */
void ust_reader_end_at(struct ust_reader *reader, uint64_t until_ns);
/* Whether a writer has yet to finish an event from before the end. */
bool ust_reader_has_pending_writer(const struct ust_reader *reader);
/* Stops waiting for such writers, and counts the events behind them as lost. */
void ust_reader_abandon(struct ust_reader *reader);
/* Whether every event from before the end has been delivered. */
bool ust_reader_is_drained(const struct ust_reader *reader);
/* Posts notices for the losses and corrupt rings found since the last poll. */
void ust_reader_report(struct ust_reader *reader);

/* SPDX-License-Identifier: MIT */
/*
 * All the rings of one tracing session. LTTng adds a folder of them, with its own metadata, when a
 * user's first program of a word size turns up. For the ingest thread.
 */
#pragma once

#include "ingest/ust/ust_catalog.h"

#define UST_CHANNEL "events"
#define UST_RINGS_FOLDER "rings" /* in the session's; LTTng makes it */

struct ust_rings;

/* `folder` is the session's. Events before `from_ns` are left to its predecessor. */
struct ust_rings *ust_rings_new(struct source_host *host, struct ust_catalog *catalog,
				const char *folder, uint64_t ring_bytes, uint64_t from_ns);
void ust_rings_free(struct ust_rings *rings);

/* Finds new rings and events, and returns the time before which its streams are complete. */
uint64_t ust_rings_poll(struct ust_rings *rings, uint64_t now_ns);
/* Whether a ring is blocked or corrupt, so that only a new session can bring its events back. */
bool ust_rings_broken(const struct ust_rings *rings);
size_t ust_rings_metadata_bytes(const struct ust_rings *rings);

/* Leaves the events from this time on to a successor, or to nobody. */
void ust_rings_end(struct ust_rings *rings, uint64_t until_ns);
/* Whether a writer has yet to finish an event from before the end. */
bool ust_rings_awaiting(const struct ust_rings *rings);
/* Counts what such writers hold up as lost. */
void ust_rings_abandon(struct ust_rings *rings);
/* Whether all from before the end has been delivered. */
bool ust_rings_drained(const struct ust_rings *rings);
/* Tells the user what the streams have met since the last poll. */
void ust_rings_report(struct ust_rings *rings);

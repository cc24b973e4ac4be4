/* SPDX-License-Identifier: MIT */
/*
 * The findings of a capture up to some moment, those that have ended included. The capture thread
 * makes a log. It never changes, so snapshots share it and its entries, and any thread may read it.
 */
#pragma once

#include "state/public/snapshot.h"

#define FINDING_LOG_LIMIT 200
/* Of the findings in a log on disk, the screen lists this many: the worst. */
#define STORED_FINDING_LIMIT 1000

struct logged_finding {
	/* As it was at its worst, but `ongoing`, `victims` and `lost_ns` cover all of it. */
	struct finding finding;
	uint64_t serial; /* the same in every later log; no other entry has it */
	uint64_t worst_ns; /* the end of the interval that had it at its worst */
	uint64_t last_ns; /* the end of the last interval that had it */
	uint64_t severity; /* at its worst; it compares only with that of the same finding */
	uint32_t times; /* how often it has begun */
};

struct finding_log {
	uint32_t count;
	struct logged_finding *entries[]; /* the most recently seen first */
};

/* Takes its own references to what the finding points to. */
struct logged_finding *logged_finding_new(const struct logged_finding *like);
void logged_finding_unref(void *entry);

/* Takes its own references to the entries. Like the next two, it accepts and gives NULL for none.
 */
struct finding_log *finding_log_new(struct logged_finding *const *entries, uint32_t count);
struct finding_log *finding_log_ref(struct finding_log *log);
void finding_log_unref(struct finding_log *log);

/* The entry in an interval's log for one of its own findings, or NULL. */
const struct logged_finding *finding_log_entry_of(const struct snapshot *interval,
						  const struct finding *finding);

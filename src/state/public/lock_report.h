/* SPDX-License-Identifier: MIT */
/*
 * The locks that threads waited for, in an interval or since the start. The capture thread makes
 * the report; once in a snapshot it never changes, and any thread may read it.
 */
#pragma once

#include "base/lock_terms.h"
#include "state/public/thread_stats.h"

/* A wait edge's `variant` is an enum lock_kind, with this bit if the wait's start was not seen. */
#define LOCK_VARIANT_START_UNSEEN 0x80

static inline enum lock_kind lock_kind_of_variant(uint8_t variant)
{
	return variant & ~LOCK_VARIANT_START_UNSEEN;
}

struct lock_record {
	uint64_t id; /* the same in every snapshot, and the `object` of its wait edges */
	uint64_t address; /* as in EVENT_LOCK_WAIT */
	uint8_t kind;
	bool selected;
	/* The process of the longest wait. Selected processes go first. */
	uint32_t process_id;
	int32_t pid;
	const char *command;
	char *path; /* of a locked file: a label, or NULL */

	uint64_t waits; /* that began in this time, or were first seen in it */
	uint64_t total_ns; /* the parts of the waits that lie in this time */
	uint64_t max_ns; /* the longest whole wait */
	uint32_t waiting; /* threads, at the end */

	struct actor holder; /* who held it longest while others waited, or ACTOR_NONE */
	bool held_in_turns; /* in an interval: that holder had less than two thirds of the time */
	struct callstack *holder_stack; /* these two may be NULL */
	struct callstack *waiter_stack;
};

struct lock_report {
	uint32_t count;
	struct lock_record records[]; /* the selected first, each by falling `total_ns` */
};

/* Takes a reference to all that a record points to, and gives those up. */
void lock_record_hold(const struct lock_record *record);
void lock_record_clear(struct lock_record *record);

/* Both accept a NULL report. */
void lock_report_free(struct lock_report *report);
const struct lock_record *lock_report_find(const struct lock_report *report, uint64_t id);

/* The word that reports use, "mutex"; and how a sentence names such a lock, "a mutex". */
const char *lock_kind_name(enum lock_kind kind);
const char *lock_kind_words(enum lock_kind kind);

static inline bool lock_kind_is_kernels(enum lock_kind kind)
{
	return kind >= LOCK_KIND_MEMORY_MAP && kind <= LOCK_KIND_KERNEL_RWSEM;
}

/* Whether a process owns such a lock, and not one of its threads. */
static inline bool lock_kind_is_process_owned(enum lock_kind kind)
{
	return kind == LOCK_KIND_FILE || kind == LOCK_KIND_SEMAPHORE;
}

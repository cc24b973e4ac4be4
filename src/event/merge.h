/* SPDX-License-Identifier: MIT */
/*
 * Merges streams of events into one, in order of time. Each source owns its streams and the memory
 * of their events; the merge only borrows a batch at a time. Capture thread only.
 */
#pragma once

#include "event/event.h"

/* Between events of the same time the lower rank goes first, so that a replay keeps the order. */
#define RANK_SETUP 0 /* names, listings and other events that belong to no CPU */
#define RANK_KERNEL(cpu) (1 + (cpu))
#define RANK_APP(cpu) (1 + CPU_LIMIT + (cpu))
#define RANK_SAMPLES (1 + 2 * CPU_LIMIT) /* what is polled at the end of an interval */

/* Events in nearly the order of time, such as one CPU's ring. Its source embeds and owns it. */
struct stream {
	/*
	 * Points `events` at the next batch and returns its size, or 0 if there is none for now.
	 * The previous batch has been delivered by then. The merge may move times forward.
	 */
	uint32_t (*refill)(struct stream *stream, struct event **events);
	uint32_t rank;
	bool ordered; /* no batch has a time that steps back, so the merge need not look at each */
	/*
	 * Set by a refill that gave nothing though more is being written: the merge waits for it.
	 */
	bool stalled;
	uint64_t last_ns; /* of the last event that it gave; the merge sets it */
};

struct merge;

struct merge *merge_new(void);
void merge_free(struct merge *merge);

/* Neither may be called during merge_run(). A removed stream's undelivered events are dropped. */
void merge_add(struct merge *merge, struct stream *stream);
void merge_remove(struct merge *merge, struct stream *stream);

/*
 * Delivers every event before `until_ns`, but stops early after about `budget` of them or at a
 * stalled stream. Returns whether it got all the way. An event older than what has been delivered
 * is given the time of the last delivered.
 */
bool merge_run(struct merge *merge, uint64_t until_ns, uint64_t budget, event_sink *sink,
	       void *context);

/* The time of the next event, or UINT64_MAX if no stream has one now. */
uint64_t merge_peek(struct merge *merge);
/* Points `events` at those that the stream has given and that are not yet delivered. */
uint32_t merge_pending(const struct merge *merge, const struct stream *stream,
		       const struct event **events);
/* Whether the last run stopped at a stalled stream. */
bool merge_is_stalled(const struct merge *merge);
/* Every event before this time has been delivered. */
uint64_t merge_released_ns(const struct merge *merge);
/* How many events came after their time had been released. */
uint64_t merge_late_count(const struct merge *merge);
/* The furthest that one of those was moved. */
uint64_t merge_worst_lateness_ns(const struct merge *merge);

/* SPDX-License-Identifier: MIT */
/*
 * Keeps the worst stalls of each interval and of the totals. It takes no events: the scheduler's
 * tracker and the wait graph offer it each candidate. A stall is reference-counted and shared with
 * snapshots. All of this runs on the capture thread.
 */
#pragma once

#include "base/clock.h"
#include "state/model/traced_thread.h"

#define STALL_WAIT_NS NS_PER_MS
#define STALL_SLEEP_NS (10 * NS_PER_MS)

extern const struct tracker_ops stall_tracker;

/* A stall of which only the victim and the times are filled in. `thread` may be NULL. */
struct stall *stall_new(const struct thread *thread, enum stall_kind kind, uint64_t start_ns,
			uint64_t duration_ns, bool ongoing);

/* Lets a stall fire --trigger, whether it is kept or not. */
void stalls_note_length(struct model *model, const struct thread *thread, uint64_t start_ns,
			uint64_t duration_ns);
/* See state_take_worst_stall(). */
uint64_t stalls_take_worst(struct model *model, uint64_t *start_ns);

/* Counts a stall, so that those which are not kept can be reported as left out. */
void stalls_count(struct model *model, const struct thread *thread, bool ongoing);
bool stalls_would_keep(const struct model *model, const struct thread *thread, enum stall_kind kind,
		       uint64_t duration_ns);
/* Takes over the caller's reference. The stall stays valid until the next one is added. */
void stalls_keep(struct model *model, const struct thread *thread, struct stall *stall);

/* The stalls that are kept of this interval so far, longest first. They may still be changed. */
GPtrArray *stalls_of_interval(struct model *model);

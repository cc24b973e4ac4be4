/* SPDX-License-Identifier: MIT */
/*
 * What the scheduler's tracker keeps in each thread and each CPU. The files of sched/ share it, on
 * the capture thread. That tracker is the first in the table, so its data are at a fixed offset.
 */
#pragma once

#include "base/clock.h"
#include "state/model/cpu_state.h"
#include "state/model/shares.h"

enum throttle {
	THROTTLE_NONE,
	THROTTLE_REPORTED,
	THROTTLE_INFERRED, /* the thread was left runnable on a CPU that went idle */
};

/* batch_prefetch.c relies on the order of the members: those from `early_waker` on are rare. */
struct sched_thread {
	uint8_t throttle; /* of its present wait */
	bool woken; /* its present wait began with a wake-up */
	bool has_run;
	bool signalled; /* it has had EVENT_SIGNALLED since it last ran */
	uint16_t wait_row; /* hints at the stat entries of its last culprit and its last waker */
	uint16_t sleep_row;
	uint64_t irq_entry_ns; /* of the interrupt that woke it, or 0 */

	/* While it waits. The marks say how far its CPU's timeline had come at `charged_ns`. */
	struct cds_list_head queue_link;
	uint64_t slice_mark;
	uint64_t irq_mark_ns;
	struct shares *earlier_shares; /* of the part of this wait that is charged, or NULL */

	/* Its last waker, then that thread's last waker, and so on. */
	uint8_t chain_length;
	uint8_t chain_reasons[STALL_CHAIN];
	struct actor chain[STALL_CHAIN];

	struct actor early_waker; /* goes with thread->early_wake_ns */
	uint64_t arrived_ns; /* when it last migrated while waiting */
	/* If that was in its present wait: the longest part before it, and that part's CPU. */
	uint64_t longest_part_ns;
	uint16_t longest_part_cpu;
};

struct sched_cpu {
	struct cds_list_head queue; /* the threads that wait for it, least recently charged first */
	uint32_t last_woken; /* the serial of the thread that its previous event woke, or 0 */
	uint64_t next_flush; /* a value of blame_progress() */
	int64_t credit; /* see blame.c */
	uint64_t credited_ns;
	uint64_t credited_slices;
	const char *cached_command; /* the last argument and result of actor_of_command() */
	struct actor cached_actor;
};

static inline struct sched_thread *sched_thread(const struct thread *thread)
{
	return (struct sched_thread *)(thread + 1);
}

static inline struct sched_cpu *sched_cpu(const struct cpu *cpu)
{
	return (struct sched_cpu *)(cpu + 1);
}

static inline struct thread *queued_thread(const struct cds_list_head *link)
{
	return (struct thread *)cds_list_entry(link, struct sched_thread, queue_link) - 1;
}

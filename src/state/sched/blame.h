/* SPDX-License-Identifier: MIT */
/*
 * Shares each wait out among whatever held the CPU. A CPU keeps a bounded timeline of its holders,
 * and a wait walks back through it when it ends.
 */
#pragma once

#include "state/machine.h"

#define SHARE_LIMIT 32

/* Culprits being added up. What does not fit goes to `others_ns`. */
struct shares {
	uint32_t count;
	uint64_t others_ns;
	struct share items[SHARE_LIMIT];
};

void shares_add(struct shares *shares, const struct actor *by, uint64_t ns);

void timeline_init(struct timeline *timeline);
void timeline_clear(struct timeline *timeline);
/* The present holder's slice ends here. */
void timeline_end_slice(struct cpu *cpu, uint64_t end_ns);
void timeline_prefetch(const struct cpu *cpu);
void timeline_add_irq(struct cpu *cpu, const struct irq *irq, uint64_t end_ns);

static inline uint64_t timeline_progress(const struct timeline *timeline)
{
	return timeline->slice_count + 2 * timeline->irq_count;
}

void timeline_rescue(struct state *state, struct cpu *cpu);

/* Settles the waits whose start is about to be overwritten. Charge the CPU first. */
static inline void timeline_make_room(struct state *state, struct cpu *cpu)
{
	if (G_UNLIKELY(timeline_progress(&cpu->timeline) >= cpu->timeline.next_rescue))
		timeline_rescue(state, cpu);
}

/* Who held the CPU at that time; ACTOR_OTHERS if the timeline no longer reaches it. */
struct actor timeline_holder_at(const struct cpu *cpu, uint64_t time_ns);

/* Sets the marks of a wait that is queued in an interrupt, or from an earlier time. */
void blame_mark_past(struct state *state, struct thread *thread, struct cpu *cpu);

/* From its `charged_ns` on, the waiting thread is queued on this CPU and on no other. */
static inline void blame_enqueue(struct state *state, struct thread *thread, struct cpu *cpu)
{
	thread->cpu = cpu->record.cpu;
	cds_list_del(&thread->queue_link);
	cds_list_add_tail(&thread->queue_link, &cpu->queue);
	thread->slice_mark = cpu->timeline.slice_count;
	thread->irq_mark_ns = cpu->irq_ns;
	if (cpu->irq_depth || thread->charged_ns < cpu->charged_ns)
		blame_mark_past(state, thread, cpu);
}

/* Charges and shares out its wait so far, which goes on. */
void blame_settle(struct state *state, struct thread *thread);
/* The same up to an earlier time, since which its CPU has had no event. */
void blame_settle_until(struct state *state, struct thread *thread, uint64_t time_ns);
/* The same for a wait that ends now, on the CPU that it is queued on, and may be a stall. */
void blame_finish(struct state *state, struct cpu *cpu, struct thread *thread);
/* It is not known to be waiting any more. */
void blame_abandon(struct thread *thread);
struct actor blame_quota(const struct thread *thread);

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

void shares_add(struct shares *shares, const struct party *by, uint64_t ns);

void timeline_init(struct timeline *timeline);
void timeline_clear(struct timeline *timeline);
/* The present holder's slice ends here. */
void timeline_end_slice(struct cpu *cpu, uint64_t end_ns);
void timeline_prefetch(const struct cpu *cpu);
void timeline_add_irq(struct cpu *cpu, const struct irq *irq, uint64_t end_ns);
/* Settles the waits whose start is about to be overwritten. Charge the CPU first. */
void timeline_make_room(struct state *state, struct cpu *cpu);
/* Who held the CPU at that time; PARTY_OTHERS if the timeline no longer reaches it. */
struct party timeline_holder_at(const struct cpu *cpu, uint64_t time_ns);

/* From its `charged_ns` on, the waiting thread is queued on this CPU and on no other. */
void blame_enqueue(struct state *state, struct thread *thread, struct cpu *cpu);
/* Charges and shares out its wait so far, which goes on. */
void blame_settle(struct state *state, struct thread *thread);
/* The same up to an earlier time, since which its CPU has had no event. */
void blame_settle_until(struct state *state, struct thread *thread, uint64_t time_ns);
/* The same for a wait that ends now, which may be a stall. */
void blame_finish(struct state *state, struct thread *thread);
/* It is not known to be waiting any more. */
void blame_abandon(struct thread *thread);
struct party blame_quota(const struct thread *thread);

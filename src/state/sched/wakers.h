/* SPDX-License-Identifier: MIT */
/*
 * Decides who or what has ended a sleep, and keeps each thread's chain of wakers. It works on the
 * model's threads, on the capture thread.
 */
#pragma once

#include "state/sched/sched_data.h"

/* The interrupt that a wake-up on this CPU belongs to, or NULL if it is the current thread's. */
static inline const struct irq *wakers_irq(const struct cpu *cpu)
{
	if (!cpu->irq_depth)
		return NULL;

	const struct irq *irq = cpu->frames[cpu->irq_depth - 1].irq;
	/* With no device IRQ before it, NET_RX delivers what this thread sent to loopback. */
	bool loopback = irq->actor.kind == ACTOR_SOFTIRQ && irq->actor.id == SOFTIRQ_NET_RX &&
			cpu->current && !cpu->current->task.kernel && !cpu->device_irq_seen;

	return loopback ? NULL : irq;
}

/* These start the thread's chain with its waker, and go on with that thread's own chain. */
void wakers_note_thread(struct thread *thread, const struct thread *waker);
void wakers_note_actor(struct thread *thread, const struct actor *waker);
/* For a wake-up on this CPU, in `irq` or outside any. Its cause may be a time-out or a signal. */
void wakers_note_wake(struct model *model, const struct cpu *cpu, const struct irq *irq,
		      struct thread *thread);

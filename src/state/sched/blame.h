/* SPDX-License-Identifier: MIT */
/*
 * Shares each wait for a CPU out among whatever held that CPU, by walking back through its
 * timeline. The shares go to the waiting thread's statistics, and to a stall if the wait is long.
 * It works on the model's threads and CPUs, on the capture thread.
 */
#pragma once

#include "state/sched/sched_data.h"

void blame_init_cpu(struct cpu *cpu);

/* Grows by the share of its ring that each new slice takes. */
static inline uint64_t blame_progress(const struct cpu_timeline *timeline)
{
	return timeline->slice_count + TIMELINE_SLICES / TIMELINE_IRQS * timeline->irq_count;
}

void blame_flush(struct model *model, struct cpu *cpu);

/* Settles the waits whose start the timeline is about to overwrite. Charge the CPU first. */
static inline void blame_make_room(struct model *model, struct cpu *cpu)
{
	if (G_UNLIKELY(blame_progress(&cpu->timeline) >= sched_cpu(cpu)->next_flush))
		blame_flush(model, cpu);
}

/* Sets the marks of a wait that is queued in an interrupt, or as of an earlier time. */
void blame_mark_past(struct model *model, struct thread *thread, struct cpu *cpu);

/* From its `charged_ns` on, the waiting thread is queued on this CPU and on no other. */
static inline void blame_enqueue(struct model *model, struct thread *thread, struct cpu *cpu)
{
	struct sched_thread *sched = sched_thread(thread);

	thread->cpu = cpu->record.cpu;
	cds_list_del(&sched->queue_link);
	cds_list_add_tail(&sched->queue_link, &sched_cpu(cpu)->queue);
	sched->slice_mark = cpu->timeline.slice_count;
	sched->irq_mark_ns = cpu->timeline.irq_ns;
	if (cpu->irq_depth || thread->charged_ns < cpu->charged_ns)
		blame_mark_past(model, thread, cpu);
}

/* Charges and shares out the thread's wait up to now. The wait goes on. */
void blame_settle(struct model *model, struct thread *thread);
/* The same up to an earlier time, since which the thread's CPU has had no event. */
void blame_settle_until(struct model *model, struct thread *thread, uint64_t time_ns);
/* The same for a wait that ends now on the CPU that it is queued on, and may be a stall. */
void blame_finish(struct model *model, struct cpu *cpu, struct thread *thread);
/* Takes the thread off its queue, and charges nothing. */
void blame_dequeue(struct thread *thread);

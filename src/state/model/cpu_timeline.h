/* SPDX-License-Identifier: MIT */
/*
 * What held a CPU of late, in two rings: one of slices between switches, and one of slices in
 * interrupts. A wait is blamed by walking back through them. A timeline is part of its struct cpu,
 * and is used on the capture thread.
 */
#pragma once

#include "state/model/name_table.h"

#define TIMELINE_SLICES 2048
#define TIMELINE_IRQS 1024

/* In both, `irq_ns` is the CPU's total time in interrupts at the end of the slice. */
struct cpu_slice {
	uint64_t end_ns;
	uint64_t irq_ns;
	struct actor holder;
	const char *command; /* of a thread, else NULL */
	/* A run is consecutive slices of one command. timeline_index_runs() sets these. */
	uint32_t run;
	uint32_t run_length; /* up to and including this slice */
};

struct irq_slice {
	uint64_t end_ns;
	uint64_t irq_ns;
	const struct irq *irq;
};

/* Slices are numbered from 0 for ever; the counts are the numbers of the next ones. */
struct cpu_timeline {
	struct cpu_slice *slices;
	uint64_t slice_count;
	uint64_t irq_count;
	uint64_t last_end_ns;
	struct irq_slice *irqs;
	uint64_t indexed_count;
	uint64_t irq_ns; /* the CPU's time in interrupts, as far as it is charged; never reset */
};

void timeline_init(struct cpu_timeline *timeline);
void timeline_clear(struct cpu_timeline *timeline);

static inline struct cpu_slice *timeline_slice(const struct cpu_timeline *timeline, uint64_t number)
{
	return &timeline->slices[number % TIMELINE_SLICES];
}

static inline struct irq_slice *timeline_irq(const struct cpu_timeline *timeline, uint64_t number)
{
	return &timeline->irqs[number % TIMELINE_IRQS];
}

/* The number of the oldest of the last `capacity` slices of a ring. */
static inline uint64_t timeline_oldest(uint64_t count, uint64_t capacity)
{
	return count > capacity ? count - capacity : 0;
}

void timeline_index_runs(struct cpu_timeline *timeline);
/* The number of the first slice that ends after this time. */
uint64_t timeline_slice_after(const struct cpu_timeline *timeline, uint64_t time_ns);
/* The CPU's time in interrupts up to then. Sets `irq` to the one that it was in, or to NULL. */
uint64_t timeline_irq_ns_at(const struct cpu_timeline *timeline, uint64_t time_ns,
			    const struct irq **irq);

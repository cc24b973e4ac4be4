/* SPDX-License-Identifier: MIT */
/*
 * The CPUs of the traced system: which thread is on each, in which mode and under which interrupts.
 * A CPU's time is charged lazily, to its own figures and to those of its thread. The model owns
 * the CPUs, and they are used on the capture thread.
 */
#pragma once

#include "state/model/cpu_timeline.h"
#include "state/model/traced_thread.h"

#define IRQ_DEPTH 6

struct irq_frame {
	struct irq *irq;
	uint64_t entry_ns;
	uint64_t own_ns; /* without the interrupts that nested in it */
};

/* batch_prefetch.c relies on the order of the members: those up to `record` are used most. */
struct cpu {
	/* The time since `charged_ns` is yet to be added to these two figures. */
	uint64_t charged_ns;
	uint64_t *part;
	uint64_t *thread_part;
	struct thread *current; /* NULL while idle or unknown */
	bool known; /* `current` can be trusted */
	bool lossy;
	bool device_irq_seen; /* since the current thread last entered the kernel or a softirq */
	uint8_t irq_depth;
	uint32_t
		completed_device; /* the disk that has just completed a request in this interrupt */
	uint64_t discarded_ns; /* what a part points to when the time is nobody's */
	struct thread *placeholder; /* gets the syscalls made while the current thread is unknown */
	int32_t previous_tid; /* of the thread that last left the CPU, or 0 */
	struct cpu_timeline timeline;
	struct cpu_record record; /* of this interval */
	struct irq_frame frames[IRQ_DEPTH];
	/* The interrupt with most of the CPU's interrupt time, by a running majority vote. */
	const struct irq *leading_irq;
	uint64_t lead_ns;

	bool status_known; /* it has been seen to be online or offline */
	bool was_online; /* at any time in this interval */
	bool has_steal;
	uint64_t steal_ns; /* the last sample */
	struct cpu_record total;
};

struct cpu *cpu_new(struct model *model, uint16_t number);

/* The CPU with this number, which must be below CPU_LIMIT. It is added if need be. */
static inline struct cpu *cpu_get(struct model *model, uint16_t number)
{
	return G_LIKELY(model->cpus[number]) ? model->cpus[number] : cpu_new(model, number);
}

static inline struct cpu *cpu_find(const struct model *model, uint16_t number)
{
	return number < CPU_LIMIT ? model->cpus[number] : NULL;
}

static inline struct cpu *cpu_if_online(const struct model *model, uint16_t number)
{
	return number < CPU_LIMIT ? model->online_cpus[number] : NULL;
}

/* The first known CPU from this number on, or NULL. */
struct cpu *cpu_next(const struct model *model, uint32_t number);

#define model_for_each_cpu(cpu_, model)                      \
	for (struct cpu * (cpu_) = cpu_next(model, 0); cpu_; \
	     (cpu_) = cpu_next(model, (cpu_)->record.cpu + 1U))

void cpu_set_online(struct model *model, struct cpu *cpu, bool online);
/* Starts the CPU's figures again from zero. */
void cpu_reset(struct cpu *cpu);
/* Makes the CPU and its thread unknown, as of when the CPU was last charged. */
void cpu_forget(struct model *model, struct cpu *cpu);

/* For a syscall on a CPU with no current thread: returns the CPU's placeholder. */
struct thread *cpu_placeholder(struct model *model, struct cpu *cpu);
/* Gives the placeholder's syscalls to the thread that made them. With NULL, they stay nobody's. */
void cpu_resolve_placeholder(struct model *model, struct cpu *cpu, struct thread *thread);

/* The current thread, ACTOR_IDLE, or ACTOR_NONE if unknown. */
struct actor cpu_holder(const struct cpu *cpu);
/* The same for an earlier time, or an interrupt; ACTOR_OTHERS if the timeline is too short. */
struct actor cpu_holder_at(const struct cpu *cpu, uint64_t time_ns);

/* Ends the present holder's slice of the timeline. */
static inline void cpu_end_slice(struct cpu *cpu, uint64_t end_ns)
{
	struct cpu_slice *slice = timeline_slice(&cpu->timeline, cpu->timeline.slice_count++);

	slice->end_ns = cpu->timeline.last_end_ns = end_ns;
	slice->irq_ns = cpu->timeline.irq_ns;
	if (G_LIKELY(cpu->current)) {
		slice->holder = cpu->current->identity.self;
		slice->command = thread_process(cpu->current)->command;
	} else {
		slice->holder = cpu_holder(cpu);
		slice->command = NULL;
	}
}

void cpu_charge_irq(struct cpu *cpu, uint64_t now_ns);

static inline void cpu_charge(struct cpu *cpu, uint64_t now_ns)
{
	uint64_t ns = now_ns - cpu->charged_ns;

	if (G_UNLIKELY(cpu->irq_depth))
		cpu_charge_irq(cpu, now_ns);
	*cpu->part += ns;
	*cpu->thread_part += ns;
	cpu->charged_ns = now_ns;
}

/* Points the CPU's parts at the figures that its time goes to from now on. Charge it first. */
void cpu_retarget(struct cpu *cpu);

/* A faster cpu_retarget(), for the entry and the exit of a syscall. */
static inline void cpu_enter_mode(struct cpu *cpu, uint64_t *part, uint64_t *thread_part)
{
	if (G_LIKELY(cpu->current && !cpu->irq_depth)) {
		cpu->part = part;
		cpu->thread_part = thread_part;
	} else {
		/* No syscall begins or ends in an interrupt, so the interrupt's exit was missed. */
		cpu->irq_depth = 0;
		cpu_retarget(cpu);
	}
}

/* SPDX-License-Identifier: MIT */
#include "state/model/cpu_state.h"

struct cpu *cpu_new(struct model *model, uint16_t number)
{
	struct cpu *cpu = model->cpus[number] =
		(struct cpu *)(model->cpu_memory + number * model->cpu_size);

	timeline_init(&cpu->timeline);
	model->cpu_end = MAX(model->cpu_end, number + 1U);
	cpu->record.cpu = cpu->total.cpu = number;
	cpu->charged_ns = model->interval_start_ns;
	trackers_call(model, cpu_added, cpu);
	cpu_retarget(cpu);
	return cpu;
}

struct cpu *cpu_next(const struct model *model, uint32_t number)
{
	for (; number < model->cpu_end; number++)
		if (model->cpus[number])
			return model->cpus[number];
	return NULL;
}

void cpu_set_online(struct model *model, struct cpu *cpu, bool online)
{
	/* If the first news of a CPU is that it is online, it has been online from the start. */
	if (!cpu->status_known && online) {
		cpu->total.unknown_ns = model->interval_start_ns - model->begin_ns;
		cpu->record.unknown_ns = cpu->charged_ns - model->interval_start_ns;
		cpu->part = &cpu->record.unknown_ns;
	}
	cpu->status_known = true;
	cpu_charge(cpu, model->now_ns);
	if (!online && (cpu->current || cpu->irq_depth))
		cpu_forget(model, cpu);
	cpu->record.online = online;
	cpu->was_online |= online;
	model->online_cpus[cpu->record.cpu] = online ? cpu : NULL;
	cpu_retarget(cpu);
}

void cpu_reset(struct cpu *cpu)
{
	cpu->record = (struct cpu_record){ .cpu = cpu->record.cpu, .online = cpu->record.online };
	cpu->was_online = cpu->record.online;
	cpu->leading_irq = NULL;
	cpu->lead_ns = 0;
}

void cpu_retarget(struct cpu *cpu)
{
	struct cpu_record *record = &cpu->record;
	struct thread *thread = cpu->current;

	if (G_UNLIKELY(cpu->irq_depth)) {
		bool soft = cpu->frames[cpu->irq_depth - 1].irq->actor.kind == ACTOR_SOFTIRQ;

		cpu->part = soft ? &record->softirq_ns : &record->irq_ns;
		cpu->thread_part =
			thread ? &thread->stats.counters.interrupted_ns : &cpu->discarded_ns;
	} else if (!thread) {
		cpu->part = !record->online ? &cpu->discarded_ns
			    : cpu->known    ? &record->idle_ns
					    : &record->unknown_ns;
		cpu->thread_part = &cpu->discarded_ns;
	} else if (thread->syscall.class || thread->task.kernel) {
		cpu->part = &record->system_ns;
		cpu->thread_part = &thread->stats.counters.system_ns;
	} else {
		cpu->part = &record->user_ns;
		cpu->thread_part = &thread->stats.counters.user_ns;
	}
}

struct actor cpu_holder(const struct cpu *cpu)
{
	if (cpu->current)
		return cpu->current->identity.self;
	if (cpu->known)
		return (struct actor){ 0, NO_ID, "idle", ACTOR_IDLE, POLICY_UNKNOWN, 0 };
	return actor_none();
}

struct actor cpu_holder_at(const struct cpu *cpu, uint64_t time_ns)
{
	const struct cpu_timeline *timeline = &cpu->timeline;
	const struct irq *irq;

	timeline_irq_ns_at(timeline, time_ns, &irq);
	if (irq)
		return irq->actor;

	uint64_t at = timeline_slice_after(timeline, time_ns);

	if (at == timeline->slice_count)
		return cpu_holder(cpu);
	if (at && at == timeline_oldest(timeline->slice_count, TIMELINE_SLICES))
		return actor_others();
	return timeline_slice(timeline, at)->holder;
}

void cpu_forget(struct model *model, struct cpu *cpu)
{
	struct thread *thread = cpu->current;

	cpu_end_slice(cpu, cpu->charged_ns);
	if (thread) {
		thread_enter(thread, STATE_UNKNOWN, cpu->charged_ns);
		thread_forget(model, thread);
		open_syscall_drop(&thread->syscall);
	}
	cpu->current = NULL;
	cpu->known = false;
	cpu->irq_depth = 0;
	cpu->previous_tid = 0;
	trackers_call(model, cpu_unknown, cpu);
	cpu_retarget(cpu);
}

void cpu_charge_irq(struct cpu *cpu, uint64_t now_ns)
{
	struct irq_frame *frame = &cpu->frames[cpu->irq_depth - 1];
	uint64_t ns = now_ns - cpu->charged_ns;

	frame->own_ns += ns;
	frame->irq->total_ns += ns;
	cpu->timeline.irq_ns += ns;
	if (!ns)
		return;
	*timeline_irq(&cpu->timeline, cpu->timeline.irq_count++) =
		(struct irq_slice){ now_ns, cpu->timeline.irq_ns, frame->irq };
	if (frame->irq == cpu->leading_irq) {
		cpu->lead_ns += ns;
	} else if (ns <= cpu->lead_ns) {
		cpu->lead_ns -= ns;
	} else {
		cpu->leading_irq = frame->irq;
		cpu->lead_ns = ns - cpu->lead_ns;
	}
}

struct thread *cpu_placeholder(struct model *model, struct cpu *cpu)
{
	/* The idle task makes no syscalls, so a CPU that was thought to be idle is not. */
	if (cpu->known)
		cpu_forget(model, cpu);
	if (!cpu->placeholder) {
		cpu->placeholder = (struct thread *)task_table_add(&model->tasks, ID_UNKNOWN,
								   model->now_ns, model->now_ns);
		/* No time is charged to it: that time is the CPU's unknown time. */
		cpu->placeholder->state = STATE_RUNNING;
		cpu->placeholder->cpu = cpu->record.cpu;
	}
	return cpu->placeholder;
}

void cpu_resolve_placeholder(struct model *model, struct cpu *cpu, struct thread *thread)
{
	struct thread *placeholder = g_steal_pointer(&cpu->placeholder);

	if (!placeholder)
		return;
	if (!thread) {
		thread_mark_exited(model, placeholder);
		return;
	}
	thread_stats_merge(&thread->stats, &placeholder->stats, STAT_ALL);
	if (placeholder->total)
		thread_stats_merge(thread_total(thread), placeholder->total, STAT_ALL);
	open_syscall_drop(&thread->syscall);
	thread->syscall = placeholder->syscall;
	thread->syscall.left = false;
	placeholder->syscall = (struct open_syscall){ 0 };
	thread_remove(model, placeholder);
}

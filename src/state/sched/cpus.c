/* SPDX-License-Identifier: MIT */
/* Each CPU's own machine: who is on it, in which mode, and under which interrupts. */
#include "state/sched/blame.h"

/* Interrupt numbers come from traces too, and each takes memory. */
#define IRQ_LIMIT 65536
#define IRQ_TAIL_NS (5 * NS_PER_US)

struct cpu *cpu_new(struct state *state, uint16_t number)
{
	struct cpu *cpu = state->cpus[number] = &state->cpu_room[number];

	timeline_init(&cpu->timeline);
	state->cpu_end = MAX(state->cpu_end, number + 1U);
	cpu->record.cpu = cpu->total.cpu = number;
	cpu->charged_ns = state->interval_start_ns;
	CDS_INIT_LIST_HEAD(&cpu->queue);
	cpu_retarget(cpu);
	return cpu;
}

void cpu_set_online(struct state *state, struct cpu *cpu, bool online)
{
	/* A CPU first heard of by being online has been so from the start. */
	if (!cpu->heard_of && online) {
		cpu->total.unknown_ns = state->interval_start_ns - state->begin_ns;
		cpu->record.unknown_ns = cpu->charged_ns - state->interval_start_ns;
		cpu->part = &cpu->record.unknown_ns;
	}
	cpu->heard_of = true;
	cpu_charge(cpu, state->now_ns);
	if (!online && (cpu->current || cpu->irq_depth))
		cpu_forget(state, cpu);
	cpu->record.online = online;
	cpu->was_online |= online;
	state->online_cpus[cpu->record.cpu] = online ? cpu : NULL;
	cpu_retarget(cpu);
}

void cpu_reset(struct cpu *cpu)
{
	cpu->record = (struct cpu_record){ .cpu = cpu->record.cpu, .online = cpu->record.online };
	cpu->was_online = cpu->record.online;
	cpu->leading_irq = NULL;
	cpu->lead_ns = 0;
}

void cpu_clear(struct cpu *cpu)
{
	if (cpu)
		timeline_clear(&cpu->timeline);
}

void cpu_retarget(struct cpu *cpu)
{
	struct cpu_record *record = &cpu->record;
	struct thread *thread = cpu->current;

	if (G_UNLIKELY(cpu->irq_depth)) {
		bool soft = cpu->frames[cpu->irq_depth - 1].irq->actor.kind == ACTOR_SOFTIRQ;

		cpu->part = soft ? &record->softirq_ns : &record->irq_ns;
		cpu->thread_part =
			thread ? &thread->stats.counters.interrupted_ns : &cpu->unowed_ns;
	} else if (!thread) {
		cpu->part = !record->online ? &cpu->unowed_ns
			    : cpu->known    ? &record->idle_ns
					    : &record->unknown_ns;
		cpu->thread_part = &cpu->unowed_ns;
	} else if (thread->syscall || thread->identity.kernel) {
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

void cpu_forget(struct state *state, struct cpu *cpu)
{
	struct thread *thread = cpu->current;

	timeline_end_slice(cpu, cpu->charged_ns);
	if (thread) {
		thread_enter(thread, STATE_UNKNOWN, cpu->charged_ns);
		thread_forget(state, thread);
		call_drop(thread);
	}
	cpu->current = NULL;
	cpu->known = false;
	cpu->irq_depth = 0;
	cpu->has_perf = 0;
	cpu->previous_tid = 0;
	cpu->last_woken = 0;
	cpu_retarget(cpu);
}

void irq_reset(struct irq *irq)
{
	irq->count = irq->total_ns = 0;
	hist_reset(&irq->time);
}

void irq_free(void *irq)
{
	label_unref(((struct irq *)irq)->name);
	hist_clear(&((struct irq *)irq)->time);
	g_free(irq);
}

static void rename_irq(struct irq *irq, const char *name)
{
	label_take(&irq->name, label_new(name));
	g_strlcpy(irq->actor.name, name, sizeof(irq->actor.name));
}

static struct irq *irq_new(struct state *state, enum irq_kind kind, uint32_t number)
{
	static const char *const softirqs[] = { "HI",	    "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
						"IRQ_POLL", "TASKLET", "SCHED",	 "HRTIMER", "RCU" };
	static const char *const words[] = { "irq", "softirq", "vector" };
	static const uint8_t parties[] = { ACTOR_IRQ, ACTOR_SOFTIRQ, ACTOR_VECTOR };
	struct irq *irq = g_new0(struct irq, 1);
	g_autofree char *plain = g_strdup_printf("%s %u", words[kind], number);

	irq->actor = (struct actor){ number, NO_ID, "", parties[kind], POLICY_UNKNOWN, 0 };
	irq->key = stat_key(STAT_IRQ, kind, number);
	rename_irq(irq,
		   kind == IRQ_SOFT && number < G_N_ELEMENTS(softirqs) ? softirqs[number] : plain);
	intmap_put(&state->irqs, name_irq_id(kind, number), irq);
	return irq;
}

static struct irq *irq_get(struct state *state, uint64_t kind, uint32_t number)
{
	if (G_UNLIKELY(kind >= IRQ_KIND_COUNT))
		return NULL;

	struct irq *irq = intmap_get(&state->irqs, name_irq_id(kind, number));

	return irq || state->irqs.count >= IRQ_LIMIT ? irq : irq_new(state, kind, number);
}

void irq_set_name(struct state *state, uint64_t id, const char *name)
{
	struct irq *irq = irq_get(state, id >> 32, (uint32_t)id);

	if (irq && name[0])
		rename_irq(irq, name);
}

void cpu_charge_irq(struct cpu *cpu, uint64_t now_ns)
{
	struct irq_frame *frame = &cpu->frames[cpu->irq_depth - 1];
	uint64_t ns = now_ns - cpu->charged_ns;

	frame->own_ns += ns;
	frame->irq->total_ns += ns;
	cpu->irq_ns += ns;
	if (!ns)
		return;
	timeline_add_irq(cpu, frame->irq, now_ns);
	if (frame->irq == cpu->leading_irq) {
		cpu->lead_ns += ns;
	} else if (ns <= cpu->lead_ns) {
		cpu->lead_ns -= ns;
	} else {
		cpu->leading_irq = frame->irq;
		cpu->lead_ns = ns - cpu->lead_ns;
	}
}

static int find_frame(const struct cpu *cpu, const struct irq *irq)
{
	int at = cpu->irq_depth - 1;

	while (at >= 0 && cpu->frames[at].irq != irq)
		at--;
	return at;
}

void cpu_enter_irq(struct state *state, struct cpu *cpu, const struct event *event)
{
	struct irq *irq = irq_get(state, event->irq.kind, event->irq.number);

	if (!irq)
		return;

	/* Nothing nests in itself, and a softirq in nothing: an exit went missing. */
	int stale = event->irq.kind == IRQ_SOFT && cpu->irq_depth ? 0 : find_frame(cpu, irq);

	if (G_UNLIKELY(stale >= 0 || cpu->irq_depth == IRQ_DEPTH)) {
		cpu->irq_depth = MAX(stale, 0);
		cpu_retarget(cpu);
	}
	cpu_charge(cpu, state->now_ns);
	timeline_make_room(state, cpu);
	cpu->frames[cpu->irq_depth++] = (struct irq_frame){ irq, state->now_ns, 0 };
	/*
	 * Packets steered from another CPU are announced by an IPI, whose softirq follows at once.
	 */
	cpu->device_irq_seen |=
		event->irq.kind == IRQ_HARD ||
		(event->irq.kind == IRQ_SOFT && event->irq.number == SOFTIRQ_NET_RX &&
		 state->now_ns - cpu->vector_exit_ns < IRQ_TAIL_NS);
	cpu->completed_device = 0;
	cpu->record.interrupts++;
	irq->count++;
	cpu_retarget(cpu);
}

void cpu_exit_irq(struct state *state, struct cpu *cpu, const struct event *event)
{
	struct irq *irq = irq_get(state, event->irq.kind, event->irq.number);

	if (!irq)
		return;

	int at = find_frame(cpu, irq);

	cpu_charge(cpu, state->now_ns);
	/* Without its entry, how long it took is not known. */
	if (G_LIKELY(at >= 0)) {
		hist_add(&irq->time, cpu->frames[at].own_ns);
		cpu->irq_depth = at;
	}
	if (event->irq.kind == IRQ_VECTOR)
		cpu->vector_exit_ns = state->now_ns;
	if (event->irq.kind == IRQ_SOFT && event->irq.number == SOFTIRQ_NET_RX)
		cpu->device_irq_seen = false;
	cpu->completed_device = 0;
	cpu_retarget(cpu);
}

void cpu_count_perf(struct state *state, struct cpu *cpu, const struct event *event)
{
	uint32_t id = event->perf.id;
	struct thread *thread = cpu->current;

	if (id >= PERF_COUNTER_LIMIT)
		return;

	uint64_t *last = &cpu->perf_counts[id];
	uint8_t *known = &cpu->has_perf;

	if (event->perf.tid == PERF_OUTGOING) {
		thread = intmap_get(&state->threads, (uint32_t)cpu->previous_tid);
		if (thread)
			thread_touch(state, thread);
	} else if (event->perf.tid != ID_UNKNOWN) {
		thread = thread_find(state, event->perf.tid);
		if (!thread)
			return;
		thread_touch(state, thread);
		if (!thread->perf_counts)
			thread->perf_counts = g_new0(uint64_t, PERF_COUNTER_LIMIT);
		last = &thread->perf_counts[id];
		known = &thread->has_perf;
	}
	if (thread && *known & 1U << id && event->perf.count > *last)
		stat_table_get(&thread->stats.stat_table, stat_key(STAT_PERF, 0, id))->count +=
			event->perf.count - *last;
	*last = event->perf.count;
	*known |= 1U << id;
}

/* SPDX-License-Identifier: MIT */
#include "state/sched/irq_tracker.h"

#include "base/label.h"
#include "state/sched/blame.h"

#define IRQ_TAIL_NS (5 * NS_PER_US)

struct irq_totals {
	struct tracker tracker;
	struct stat_table total;
};

struct irq_cpu {
	uint64_t vector_exit_ns; /* when it last left a vector */
	uint64_t uncharged_ns; /* of untimed softirqs, in time that had been charged already */
};

static struct irq_cpu *irq_cpu(const void *self, const struct cpu *cpu)
{
	return tracker_cpu_data(self, cpu);
}

static void irq_reset(struct irq *irq)
{
	irq->count = irq->total_ns = 0;
	hist_reset(&irq->time);
}

static int find_frame(const struct cpu *cpu, const struct irq *irq)
{
	int at = cpu->irq_depth - 1;

	while (at >= 0 && cpu->frames[at].irq != irq)
		at--;
	return at;
}

static void on_enter_irq(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);
	struct irq *irq = name_table_irq(&model->names, event->irq.kind, event->irq.number);

	if (!irq) {
		model->left_out[LEFT_OUT_INTERRUPTS]++;
		return;
	}

	/* No interrupt nests in itself, and no softirq in any other. If so, an exit was missed. */
	int stale = event->irq.kind == IRQ_SOFT && cpu->irq_depth ? 0 : find_frame(cpu, irq);

	if (G_UNLIKELY(stale >= 0 || cpu->irq_depth == IRQ_DEPTH)) {
		cpu->irq_depth = MAX(stale, 0);
		cpu_retarget(cpu);
	}
	cpu_charge(cpu, model->now_ns);
	blame_make_room(model, cpu);
	cpu->frames[cpu->irq_depth++] = (struct irq_frame){ irq, model->now_ns, 0 };
	/* Packets steered from another CPU come with an IPI, whose softirq follows at once. */
	cpu->device_irq_seen |=
		event->irq.kind == IRQ_HARD ||
		(event->irq.kind == IRQ_SOFT && event->irq.number == SOFTIRQ_NET_RX &&
		 model->now_ns - irq_cpu(self, cpu)->vector_exit_ns < IRQ_TAIL_NS);
	cpu->completed_device = 0;
	cpu->record.interrupts++;
	irq->count++;
	cpu_retarget(cpu);
}

static void on_exit_irq(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);
	struct irq *irq = name_table_irq(&model->names, event->irq.kind, event->irq.number);

	if (!irq)
		return;

	int at = find_frame(cpu, irq);

	cpu_charge(cpu, model->now_ns);
	/* If the entry was missed, the duration is unknown. */
	if (G_LIKELY(at >= 0)) {
		hist_add(&irq->time, cpu->frames[at].own_ns);
		cpu->irq_depth = at;
	}
	if (event->irq.kind == IRQ_VECTOR)
		irq_cpu(self, cpu)->vector_exit_ns = model->now_ns;
	if (event->irq.kind == IRQ_SOFT && event->irq.number == SOFTIRQ_NET_RX)
		cpu->device_irq_seen = false;
	cpu->completed_device = 0;
	cpu_retarget(cpu);
}

/*
 * `ns` of softirqs were spread over the time since `start_ns`. A thread that was queued here
 * meanwhile has waited behind only its share of them.
 */
static void skip_softirqs_before_waits(const struct model *model, const struct cpu *cpu,
				       uint64_t start_ns, uint64_t ns)
{
	const struct cds_list_head *queue = &sched_cpu(cpu)->queue;
	double share = (double)ns / (double)MAX(model->now_ns - start_ns, 1);

	for (const struct cds_list_head *link = queue->prev; link != queue; link = link->prev) {
		struct thread *thread = queued_thread(link);

		if (thread->charged_ns <= start_ns)
			return;
		/* Rounded so that its share is never longer than its wait. */
		sched_thread(thread)->irq_mark_ns +=
			ns - (uint64_t)(share * (double)(model->now_ns - thread->charged_ns));
	}
}

/* The CPU's timeline gets them as one slice that ends now. */
static void on_untimed(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);
	const struct untimed_softirqs *softirqs = &event->softirqs;
	struct irq *irq = name_table_irq(&model->names, IRQ_SOFT, softirqs->number);

	if (!irq) {
		model->left_out[LEFT_OUT_INTERRUPTS] += softirqs->count;
		return;
	}

	uint64_t start_ns = cpu->charged_ns;
	uint64_t own_ns = (uint64_t)softirqs->count * softirqs->each_ns;
	uint64_t due_ns = own_ns + irq_cpu(self, cpu)->uncharged_ns;
	uint64_t ns = MIN(due_ns, model->now_ns - start_ns);

	irq_cpu(self, cpu)->uncharged_ns = MIN(due_ns - ns, own_ns);
	hist_add_many(&irq->time, softirqs->each_ns, softirqs->count);
	irq->count += softirqs->count;
	cpu->record.interrupts += softirqs->count;

	cpu->irq_depth = 0;
	cpu_retarget(cpu);
	cpu_charge(cpu, model->now_ns - ns);
	cpu->frames[cpu->irq_depth++] = (struct irq_frame){ irq, model->now_ns - ns, 0 };
	cpu_retarget(cpu);
	cpu_charge(cpu, model->now_ns);
	cpu->irq_depth = 0;
	cpu_retarget(cpu);
	skip_softirqs_before_waits(model, cpu, start_ns, ns);
	blame_make_room(model, cpu);
}

static void clear(void *self)
{
	stat_table_clear(&((struct irq_totals *)self)->total);
}

static void begin(void *self)
{
	intmap_for_each(slot, &tracker_model(self)->names.irqs)
		irq_reset(slot->value);
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	struct irq_totals *irqs = self;
	const struct model *model = tracker_model(self);

	intmap_for_each(slot, &model->names.irqs) {
		struct irq *irq = slot->value;

		if (!irq->count && !irq->total_ns)
			continue;

		struct stat_entry *entry = stat_table_get(&snapshot->irqs, irq->key);

		entry->label = label_ref(irq->name);
		entry->count = irq->count;
		hist_merge(&entry->time, &irq->time);
		entry->time.total_ns = irq->total_ns;
		snapshot->bytes += 2 * sizeof(*entry) + entry->time.capacity * sizeof(uint64_t);
		irq_reset(irq);
	}
	if (model->config.keep_totals)
		stat_table_merge(&irqs->total, &snapshot->irqs, STAT_ALL);
}

static void totals(void *self, struct snapshot *snapshot)
{
	stat_table_merge(&snapshot->irqs, &((struct irq_totals *)self)->total, STAT_ALL);
}

const struct tracker_ops irq_tracker = {
	.size = sizeof(struct irq_totals),
	.cpu_size = sizeof(struct irq_cpu),
	.events =
		(const struct subscription[]){
			{ EVENT_IRQ_ENTER, on_enter_irq, CPU_REQUIRED },
			{ EVENT_IRQ_EXIT, on_exit_irq, CPU_REQUIRED },
			{ EVENT_UNTIMED_SOFTIRQS, on_untimed, CPU_REQUIRED },
			{ 0 },
		},
	.clear = clear,
	.begin = begin,
	.end_interval = end_interval,
	.totals = totals,
};

/* SPDX-License-Identifier: MIT */
#include "state/sched/irq_tracker.h"

#include "base/label.h"
#include "state/sched/blame.h"

#define IRQ_TAIL_NS (5 * NS_PER_US)

struct irq_totals {
	struct tracker tracker;
	struct stat_table total;
};

/* When the CPU last left a vector. */
static uint64_t *vector_exit_ns(const void *self, const struct cpu *cpu)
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
		 model->now_ns - *vector_exit_ns(self, cpu) < IRQ_TAIL_NS);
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
		*vector_exit_ns(self, cpu) = model->now_ns;
	if (event->irq.kind == IRQ_SOFT && event->irq.number == SOFTIRQ_NET_RX)
		cpu->device_irq_seen = false;
	cpu->completed_device = 0;
	cpu_retarget(cpu);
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
	.cpu_size = sizeof(uint64_t),
	.events =
		(const struct subscription[]){
			{ EVENT_IRQ_ENTER, on_enter_irq, CPU_REQUIRED },
			{ EVENT_IRQ_EXIT, on_exit_irq, CPU_REQUIRED },
			{ 0 },
		},
	.clear = clear,
	.begin = begin,
	.end_interval = end_interval,
	.totals = totals,
};

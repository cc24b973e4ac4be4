/* SPDX-License-Identifier: MIT */
#include "state/sched/irq_tracker.h"

#include "base/label.h"
#include "event/softirq_series.h"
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

/* The time in the series' softirqs during its first `ns`. */
static uint64_t series_time_within(const struct softirq_series *series, uint64_t ns)
{
	uint64_t sum_ns = 0;

	for (const uint64_t *time = series->times;
	     time < series->times + series->count && softirq_series_offset_ns(*time) < ns; time++)
		sum_ns += MIN(softirq_series_duration_ns(*time),
			      ns - softirq_series_offset_ns(*time));
	return sum_ns;
}

/* A thread that another CPU queued here during the series has waited only behind the rest of it. */
static void skip_series_before_waits(const struct model *model, const struct cpu *cpu,
				     const struct softirq_series *series, uint64_t charged_ns)
{
	uint64_t last = series->times[series->count - 1];
	uint64_t span_ns = softirq_series_offset_ns(last) + softirq_series_duration_ns(last);
	uint64_t start_ns = model->now_ns - MIN(span_ns, model->now_ns);
	const struct cds_list_head *queue = &sched_cpu(cpu)->queue;

	for (const struct cds_list_head *link = queue->prev; link != queue; link = link->prev) {
		struct thread *thread = queued_thread(link);

		if (thread->charged_ns <= start_ns)
			return;
		sched_thread(thread)->irq_mark_ns +=
			MIN(series_time_within(series, thread->charged_ns - start_ns), charged_ns);
	}
}

/* Each softirq counts by itself, but the CPU's timeline gets them as one slice at the end. */
static void on_series(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);
	const struct softirq_series *series = &event->softirqs;
	struct irq *irq = name_table_irq(&model->names, IRQ_SOFT, series->number);
	uint64_t ns = 0;

	if (!irq || !series->count) {
		model->left_out[LEFT_OUT_INTERRUPTS] += series->count;
		return;
	}
	for (uint32_t i = 0; i < series->count; i++) {
		hist_add(&irq->time, softirq_series_duration_ns(series->times[i]));
		ns += softirq_series_duration_ns(series->times[i]);
	}
	irq->count += series->count;
	cpu->record.interrupts += series->count;
	model->events += 2 * (uint64_t)series->count - 1;

	/* An interval that ended during the series has charged some of its time already. */
	ns = MIN(ns, model->now_ns - cpu->charged_ns);
	cpu->irq_depth = 0;
	cpu_retarget(cpu);
	cpu_charge(cpu, model->now_ns - ns);
	cpu->frames[cpu->irq_depth++] = (struct irq_frame){ irq, model->now_ns - ns, 0 };
	cpu_retarget(cpu);
	cpu_charge(cpu, model->now_ns);
	cpu->irq_depth = 0;
	cpu->device_irq_seen &= series->number != SOFTIRQ_NET_RX;
	cpu->completed_device = 0;
	cpu_retarget(cpu);
	skip_series_before_waits(model, cpu, series, ns);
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
	.cpu_size = sizeof(uint64_t),
	.events =
		(const struct subscription[]){
			{ EVENT_IRQ_ENTER, on_enter_irq, CPU_REQUIRED },
			{ EVENT_IRQ_EXIT, on_exit_irq, CPU_REQUIRED },
			{ EVENT_SOFTIRQ_SERIES, on_series, CPU_REQUIRED },
			{ 0 },
		},
	.clear = clear,
	.begin = begin,
	.end_interval = end_interval,
	.totals = totals,
};

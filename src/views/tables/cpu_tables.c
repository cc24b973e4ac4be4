/* SPDX-License-Identifier: MIT */
/* CPUs and their interrupts, which are always those of the whole machine. */
#include "views/builder.h"

#define CPU(getter, member, needs_) READ(getter, struct cpu_record, member), .needs = (needs_)
#define CPU_SUM(getter, member, needs_) CPU(getter, member, needs_), .flags = COLUMN_SUM

static GETTER(get_number)
{
	return value_unsigned(row->cpu->cpu);
}

static GETTER(get_busy_percent)
{
	const struct cpu_record *cpu = row->cpu;

	return value_percent(rows, cpu->user_ns + cpu->system_ns + cpu->irq_ns + cpu->softirq_ns);
}

static const struct column cpu_columns[] = {
	COLUMN("cpu", "CPU", UNIT_ID, "The CPU's number", .get = get_number, .width = 4,
	       .flags = COLUMN_NAMES),
	COLUMN("tid", "TID", UNIT_ID, "The thread that was on it at the end",
	       CPU(get_actor_tid, current, 0), .flags = COLUMN_NAMES, .drop = 5),
	COLUMN("comm", "COMMAND", UNIT_TEXT, "That thread's name, or idle",
	       CPU(get_actor_name, current, 0), .flags = COLUMN_NAMES, .drop = 2),
	COLUMN("online", "ON", UNIT_FLAG, "Whether it was online at the end",
	       CPU(get_flag, online, 0), .drop = 9),
	COLUMN("busy_percent", "BUSY%", UNIT_PERCENT,
	       "Time running threads and interrupts, in percent", .get = get_busy_percent,
	       .needs = CAPABILITY_SCHED, .flags = COLUMN_SUM),
	COLUMN("user_percent", "USER%", UNIT_PERCENT, "User time in percent",
	       CPU_SUM(get_percent, user_ns, CAPABILITY_SCHED), .drop = 1),
	COLUMN("system_percent", "SYS%", UNIT_PERCENT, "System time in percent",
	       CPU(get_percent, system_ns, CAPABILITY_SCHED | CAPABILITY_MODES), .drop = 1),
	COLUMN("irq_percent", "IRQ%", UNIT_PERCENT, "Time in hard interrupts, in percent",
	       CPU_SUM(get_percent, irq_ns, CAPABILITY_IRQS), .drop = 2),
	COLUMN("softirq_percent", "SOFT%", UNIT_PERCENT, "Time in softirqs, in percent",
	       CPU_SUM(get_percent, softirq_ns, CAPABILITY_IRQS), .drop = 2),
	COLUMN("idle_percent", "IDLE%", UNIT_PERCENT, "Idle time in percent",
	       CPU_SUM(get_percent, idle_ns, CAPABILITY_SCHED), .drop = 6),
	COLUMN("steal_percent", "STEAL%", UNIT_PERCENT, "Time that the hypervisor took, in percent",
	       CPU(get_percent, steal_ns, CAPABILITY_STEAL), .drop = 4),
	COLUMN("wait_percent", "WAIT%", UNIT_PERCENT,
	       "Time that threads waited for it, in percent: 100 is a queue of one",
	       CPU_SUM(get_percent, wait_ns, CAPABILITY_WAKEUPS), .drop = 3),
	COLUMN("user_ns", "USER", UNIT_NS,
	       "Time running user code; system time too, if that is unknown",
	       CPU_SUM(get_u64, user_ns, CAPABILITY_SCHED), .drop = 7),
	COLUMN("system_ns", "SYSTEM", UNIT_NS, "Time that threads ran in the kernel",
	       CPU(get_u64, system_ns, CAPABILITY_SCHED | CAPABILITY_MODES), .drop = 7),
	COLUMN("irq_ns", "IRQ", UNIT_NS, "Time in hard interrupts",
	       CPU_SUM(get_u64, irq_ns, CAPABILITY_IRQS), .drop = 7),
	COLUMN("softirq_ns", "SOFTIRQ", UNIT_NS, "Time in softirqs",
	       CPU_SUM(get_u64, softirq_ns, CAPABILITY_IRQS), .drop = 7),
	COLUMN("idle_ns", "IDLE", UNIT_NS, "Idle time", CPU_SUM(get_u64, idle_ns, CAPABILITY_SCHED),
	       .drop = 7),
	COLUMN("unknown_ns", "UNKNOWN", UNIT_NS, "Time that lost events or a trace's start hide",
	       CPU(get_u64, unknown_ns, 0), .drop = 8),
	COLUMN("steal_ns", "STEAL", UNIT_NS,
	       "Time that the hypervisor took; it overlaps the parts above",
	       CPU(get_u64, steal_ns, CAPABILITY_STEAL), .drop = 8),
	COLUMN("wait_ns", "WAIT", UNIT_NS, "Time that threads waited for it, quotas aside",
	       CPU_SUM(get_u64, wait_ns, CAPABILITY_WAKEUPS), .drop = 8),
	COLUMN("switches", "SWITCH", UNIT_COUNT, "Context switches",
	       CPU_SUM(get_u64, switches, CAPABILITY_SCHED), .drop = 3),
	COLUMN("interrupts", "IRQS", UNIT_COUNT, "Interrupts taken",
	       CPU_SUM(get_u64, interrupts, CAPABILITY_IRQS), .drop = 5),
	COLUMN("busiest_irq", "TOP-IRQ", UNIT_TEXT, "The interrupt that took most of its time",
	       CPU(get_actor_name, busiest_irq, CAPABILITY_IRQS), .width = 10, .drop = 6),
	COLUMN("latency_max_ns", "MAX", UNIT_NS, "The longest wait that ended on it",
	       CPU(get_nonzero, latency_max_ns, CAPABILITY_WAKEUPS), .width = 6, .drop = 3),
	COLUMN("lost_events", "LOST", UNIT_COUNT, "Events that its ring had no room for",
	       CPU(get_u64, lost_events, 0), .drop = 6),
	{ 0 },
};

static void build_cpus(struct rows *rows)
{
	for (uint32_t i = 0; i < rows->snapshot->cpu_count; i++) {
		const struct cpu_record *cpu = &rows->snapshot->cpus[i];

		if (rows->scope.kind != SCOPE_CPU || rows->scope.id == cpu->cpu)
			rows_add(rows, cpu->cpu, cpu)->subject = scope_of(SCOPE_CPU, cpu->cpu);
	}
}

const struct table table_cpus = {
	.name = "cpus",
	.help = "online CPU",
	.columns = COLUMN_SETS(cpu_columns),
	.brief =
		"cpu busy_percent user_percent system_percent irq_percent softirq_percent steal_percent wait_percent switches latency_max_ns tid comm",
	.build = build_cpus,
};

static GETTER(get_irq_kind)
{
	static const char *const names[IRQ_KIND_COUNT] = { "hard", "soft", "vector" };

	return value_text(names[stat_variant(row->entry)]);
}

static GETTER(get_irq_number)
{
	return value_unsigned(stat_id(row->entry));
}

#define IRQ(getter, member) READ(getter, struct stat_entry, member), .needs = CAPABILITY_IRQS
#define IRQ_SUM(getter, member) IRQ(getter, member), .flags = COLUMN_SUM

static const struct column irq_columns[] = {
	COLUMN("kind", "KIND", UNIT_TEXT, "hard, soft, or vector for the local timer and IPIs",
	       .get = get_irq_kind, .width = 6, .flags = COLUMN_NAMES, .drop = 2),
	COLUMN("number", "IRQ", UNIT_ID, "Its number among its kind", .get = get_irq_number,
	       .width = 5, .flags = COLUMN_NAMES, .drop = 2),
	COLUMN("name", "NAME", UNIT_TEXT, "Its name", .get = get_name,
	       .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("count", "COUNT", UNIT_COUNT, "Times that it was handled", IRQ_SUM(get_u64, count),
	       .drop = 3),
	COLUMN("rate", "RATE/s", UNIT_RATE, "Times that it was handled, a second",
	       IRQ_SUM(get_rate, count), .drop = 1),
	COLUMN("cpu_percent", "CPU%", UNIT_PERCENT, "Time in it, in percent of one CPU",
	       IRQ_SUM(get_percent, time.total_ns), .drop = 1),
	COLUMN("total_ns", "TOTAL", UNIT_NS, "Time in it, without the interrupts on top of it",
	       IRQ_SUM(get_u64, time.total_ns)),
	COLUMN("mean_ns", "MEAN", UNIT_NS, "Its mean duration", IRQ(get_mean, time), .drop = 4),
	COLUMN("p99_ns", "p99", UNIT_NS, "The duration that 99% do not exceed", IRQ(get_p99, time),
	       .drop = 4),
	COLUMN("max_ns", "MAX", UNIT_NS, "Its longest duration", IRQ(get_max, time), .drop = 1),
	{ 0 },
};

static void build_irqs(struct rows *rows)
{
	static const uint8_t actor_kinds[IRQ_KIND_COUNT] = { ACTOR_IRQ, ACTOR_SOFTIRQ,
							     ACTOR_VECTOR };

	stat_table_for_each(entry, &rows->snapshot->irqs) {
		if (stat_variant(entry) >= IRQ_KIND_COUNT)
			continue;

		const struct actor actor = { .kind = actor_kinds[stat_variant(entry)],
					     .id = (uint32_t)stat_id(entry) };

		if (rows->scope.kind == SCOPE_IRQ &&
		    !scope_equal(rows->scope, scope_of_actor(&actor)))
			continue;

		struct row *row = rows_add(rows, entry->key, entry);

		row->subject = scope_of_actor(&actor);
		row->name = entry->label;
	}
}

const struct table table_irqs = {
	.name = "irqs",
	.help = "interrupt",
	.columns = COLUMN_SETS(irq_columns),
	.sort = "total_ns",
	.brief = "kind number name count rate cpu_percent total_ns mean_ns max_ns",
	.needs = CAPABILITY_IRQS,
	.build = build_irqs,
};

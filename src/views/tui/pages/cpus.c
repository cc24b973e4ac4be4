/* SPDX-License-Identifier: MIT */
/* The CPUs view, and one CPU. */
#include "views/tui/parts.h"

static const struct list_spec list_cpus = {
	.name = "cpus",
	.title = "CPUs",
	.table = &table_cpus,
	.columns = "cpu busy_percent user_percent system_percent irq_percent softirq_percent "
		   "steal_percent? wait_percent? switches? interrupts? latency_max_ns? "
		   "unknown_ns? lost_events? tid? comm recent",
	.trend = "busy_percent",
	.trend_floor = 100,
	.needs = CAPABILITY_SCHED,
};

const struct view view_cpus = {
	.title = "CPUs",
	.hints = LIST_HINTS,
	.lists = { &list_cpus },
};

static void draw_cpu(struct sheet *sheet)
{
	static const struct fact facts[] = {
		{ "running", "comm" },
		{ "switches", "switches" },
		{ "interrupts", "interrupts" },
		{ "waited for", "wait_ns" },
		{ "longest wait", "latency_max_ns" },
		{ "stolen", "steal_ns" },
		{ 0 },
	};
	static const struct budget_part parts[] = {
		{ "user", "user_ns", STYLE_USER, false },
		{ "system", "system_ns", STYLE_SYSTEM, false },
		{ "irq", "irq_ns", STYLE_INTERRUPT, false },
		{ "softirq", "softirq_ns", STYLE_WAIT, false },
		{ "idle", "idle_ns", STYLE_SLEEP, false },
		{ "unknown", "unknown_ns", STYLE_UNKNOWN, true },
		{ 0 },
	};
	static const struct fact histories[] = { { "busy%", "busy_percent" },
						 { "wait%", "wait_percent" },
						 { "max", "latency_max_ns" },
						 { 0 } };
	struct item cpu = item_of_subject(sheet, &table_cpus, scope_of(SCOPE_ALL, 0));

	if (!part_heading(sheet, cpu, NULL))
		return;
	part_facts(sheet, cpu, facts);
	part_budget(sheet, cpu, parts);
	part_list(sheet, BREADTH_WIDE, &list_threads, sheet->subject);
	part_histories(sheet, BREADTH_WIDE, cpu, histories);
	part_stalls(sheet, sheet->subject);
}

void open_cpu(struct screen *screen, struct scope subject)
{
	static const struct sheet_ops ops = { .draw = draw_cpu };
	g_autofree char *title = g_strdup_printf("CPU %u", (unsigned int)subject.id);

	sheet_open(screen, &ops, subject, title);
}

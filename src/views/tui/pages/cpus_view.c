/* SPDX-License-Identifier: MIT */
/* The CPUs view, and one CPU. */
#include "views/tui/widgets.h"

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
	.key = '8',
	.title = "CPUs",
	.hints = LIST_HINTS,
	.drop = 9,
	.lists = { &list_cpus },
};

static void draw_cpu(struct detail_page *detail)
{
	static const struct labeled_key values[] = {
		{ "running", "comm" },
		{ "switches", "switches" },
		{ "interrupts", "interrupts" },
		{ "waited for", "wait_ns" },
		{ "longest wait", "latency_max_ns" },
		{ "stolen", "steal_ns" },
		{ 0 },
	};
	static const struct time_part parts[] = {
		{ "user", "user_ns", STYLE_USER, false },
		{ "system", "system_ns", STYLE_SYSTEM, false },
		{ "irq", "irq_ns", STYLE_INTERRUPT, false },
		{ "softirq", "softirq_ns", STYLE_WAIT, false },
		{ "idle", "idle_ns", STYLE_SLEEP, false },
		{ "unknown", "unknown_ns", STYLE_UNKNOWN, true },
		{ 0 },
	};
	static const struct labeled_key histories[] = { { "busy%", "busy_percent" },
							{ "wait%", "wait_percent" },
							{ "max", "latency_max_ns" },
							{ 0 } };
	struct row_ref cpu = row_ref_of_subject(detail, &table_cpus, scope_of(SCOPE_ALL, 0));

	if (!widget_heading(detail, cpu, NULL))
		return;
	widget_values(detail, cpu, values);
	widget_time_breakdown(detail, cpu, parts);
	widget_list(detail, SECTION_WIDE, &list_threads, detail->subject);
	widget_histories(detail, SECTION_WIDE, cpu, histories);
	widget_stalls(detail, detail->subject);
}

void open_cpu(struct screen *screen, struct scope subject)
{
	static const struct detail_ops ops = { .draw = draw_cpu };
	g_autofree char *title = g_strdup_printf("CPU %u", (unsigned int)subject.id);

	detail_open(screen, &ops, subject, title);
}

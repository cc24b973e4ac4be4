/* SPDX-License-Identifier: MIT */
/* The IRQs view, and one interrupt. */
#include "views/tui/widgets.h"

static const struct list_spec list_irqs = {
	.name = "irqs",
	.title = "IRQs",
	.table = &table_irqs,
	.columns =
		"kind number name count? rate cpu_percent total_ns mean_ns? p99_ns? max_ns recent",
	.sort = "total_ns",
	.trend = "rate",
	.trend_floor = 10,
	.empty = "No interrupt came.",
};

static bool has_irqs(const struct snapshot *snapshot)
{
	return snapshot->irqs.count;
}

const struct view view_irqs = {
	.key = '5',
	.title = "IRQs",
	.hints = LIST_HINTS,
	.drop = 8,
	.has_content = has_irqs,
	.lists = { &list_irqs },
};

const struct list_spec list_waits = {
	.name = "waits",
	.title = "Held up or woke",
	.table = &table_waits,
	.columns = "tid comm reason count total_ns max_ns",
	.sort = "count",
};

static void draw_irq(struct detail_page *detail)
{
	static const struct labeled_key values[] = {
		{ "", "kind" },
		{ "number", "number" },
		{ "count", "count" },
		{ "total", "total_ns" },
		{ "mean", "mean_ns" },
		{ "max", "max_ns" },
		{ 0 },
	};
	static const struct labeled_key histories[] = {
		{ "rate", "rate" }, { "CPU%", "cpu_percent" }, { "max", "max_ns" }, { 0 }
	};
	struct row_ref irq = row_ref_of_subject(detail, &table_irqs, scope_of(SCOPE_ALL, 0));

	if (!widget_heading(detail, irq, NULL))
		return;
	widget_values(detail, irq, values);
	widget_histogram(detail, "Time in its handler", &irq.row->entry->time);
	widget_histories(detail, SECTION_NARROW, irq, histories);
	widget_list(detail, SECTION_WIDE, &list_waits, detail->subject);
}

void open_irq(struct screen *screen, struct scope subject, const char *name)
{
	static const struct detail_ops ops = { .draw = draw_irq };

	detail_open(screen, &ops, subject, name);
}

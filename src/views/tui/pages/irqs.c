/* SPDX-License-Identifier: MIT */
/* The IRQs view, and one interrupt. */
#include "views/tui/parts.h"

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

const struct view view_irqs = {
	.title = "IRQs",
	.hints = LIST_HINTS,
	.lists = { &list_irqs },
};

const struct list_spec list_waits = {
	.name = "waits",
	.title = "Held up or woke",
	.table = &table_waits,
	.columns = "tid comm reason count total_ns max_ns",
	.sort = "count",
};

static void draw_irq(struct sheet *sheet)
{
	static const struct fact facts[] = {
		{ "", "kind" },
		{ "number", "number" },
		{ "count", "count" },
		{ "total", "total_ns" },
		{ "mean", "mean_ns" },
		{ "max", "max_ns" },
		{ 0 },
	};
	static const struct fact histories[] = {
		{ "rate", "rate" }, { "CPU%", "cpu_percent" }, { "max", "max_ns" }, { 0 }
	};
	struct item irq = item_of_subject(sheet, &table_irqs, scope_of(SCOPE_ALL, 0));

	if (!part_heading(sheet, irq, NULL))
		return;
	part_facts(sheet, irq, facts);
	part_histogram(sheet, "Time in its handler", &irq.row->entry->time);
	part_histories(sheet, BREADTH_NARROW, irq, histories);
	part_list(sheet, BREADTH_WIDE, &list_waits, sheet->subject);
}

void open_irq(struct screen *screen, struct scope subject, const char *name)
{
	static const struct sheet_ops ops = { .draw = draw_irq };

	sheet_open(screen, &ops, subject, name);
}

/* SPDX-License-Identifier: MIT */
/* The Apps view, and one counter, event or span. */
#include "views/tui/parts.h"

static void open_row(struct screen *screen, const struct sheet_ops *ops, struct item item)
{
	g_autofree char *name = item_text(item, "name", screen->theme.charset);

	sheet_open(screen, ops, scope_of(SCOPE_ROW, item.row->id), name);
}

/* Begins the sheet of a row, with a line that leads to its process. */
static struct item draw_head(struct sheet *sheet, const struct table *table,
			     const struct fact *facts)
{
	struct item item = item_by_id(sheet, table, sheet->subject.id);

	if (!part_heading(sheet, item, NULL))
		return item;
	part_facts(sheet, item, facts);
	if (item.row->process_id) {
		struct value comm = rows_get(item.rows, item.row, "comm");
		struct stop stop = { .scope = scope_of(SCOPE_PROCESS, item.row->process_id),
				     .name = comm.type == VALUE_TEXT ? comm.as_text : NULL };

		sheet_stop(sheet, stop);
		part_facts(sheet, item,
			   (const struct fact[]){ { "process", "comm" }, { "pid", "pid" }, { 0 } });
	}
	return item;
}

static void draw_counter(struct sheet *sheet)
{
	static const struct fact facts[] = {
		{ "provider", "provider" },
		{ "value", "value" },
		{ "change", "delta" },
		{ "per second", "rate" },
		{ 0 },
	};
	static const struct fact histories[] = { { "value", "value" }, { "rate", "rate" }, { 0 } };
	struct item counter = draw_head(sheet, &table_counters, facts);

	if (counter.row)
		part_histories(sheet, BREADTH_WIDE, counter, histories);
}

static void open_counter(struct screen *screen, struct rows *rows, const struct row *row)
{
	static const struct sheet_ops ops = { .draw = draw_counter };

	open_row(screen, &ops, (struct item){ rows, row });
}

const struct list_spec list_fields = {
	.name = "fields",
	.title = "Fields",
	.table = &table_fields,
	.columns = "name min mean max count",
	.empty = "It has no numeric field.",
};

static void draw_event(struct sheet *sheet)
{
	static const struct fact facts[] = {
		{ "count", "count" }, { "per second", "rate" }, { "newest at", "last_ns" }, { 0 }
	};
	struct item event = draw_head(sheet, &table_events, facts);

	if (!event.row)
		return;

	g_autofree char *source = item_text(event, "source", sheet->pen.theme->charset);
	g_autofree char *last = item_text(event, "last", sheet->pen.theme->charset);

	if (source) {
		pen_text(sheet_line(sheet), STYLE_FAINT, "emitted at ");
		sheet_hang(sheet, STYLE_PLAIN, source);
	}
	sheet_titled(sheet, BREADTH_WIDE, "Newest payload");
	sheet_paragraph(sheet, STYLE_PLAIN, last && *last ? last : "None.");
	part_list(sheet, BREADTH_WIDE, &list_fields, sheet->subject);
	part_histories(sheet, BREADTH_WIDE, event,
		       (const struct fact[]){ { "rate", "rate" }, { 0 } });
}

static void open_event(struct screen *screen, struct rows *rows, const struct row *row)
{
	static const struct sheet_ops ops = { .draw = draw_event };

	open_row(screen, &ops, (struct item){ rows, row });
}

const struct list_spec list_slowest = {
	.name = "slowest",
	.title = "Slowest",
	.table = &table_slowest,
	.columns = "tid comm start_ns duration_ns run_ns wait_ns sleep_ns blocked_ns unknown_ns?",
};

static void draw_span(struct sheet *sheet)
{
	static const struct fact facts[] = { { "count", "count" },
					     { "p50", "p50_ns" },
					     { "p99", "p99_ns" },
					     { "max", "max_ns" },
					     { 0 } };
	static const struct fact histories[] = { { "p50", "p50_ns" },
						 { "p99", "p99_ns" },
						 { "max", "max_ns" },
						 { "rate", "rate" },
						 { 0 } };
	struct item span = draw_head(sheet, &table_spans, facts);

	if (!span.row)
		return;
	part_budget(sheet, span, thread_budget);
	part_histogram(sheet, "Duration", &span.row->span->time);
	part_histories(sheet, BREADTH_NARROW, span, histories);
	part_list(sheet, BREADTH_WIDE, &list_slowest, sheet->subject);
}

static void open_span(struct screen *screen, struct rows *rows, const struct row *row)
{
	static const struct sheet_ops ops = { .draw = draw_span };

	open_row(screen, &ops, (struct item){ rows, row });
}

static const struct list_spec list_counters = {
	.name = "counters",
	.title = "Counters",
	.table = &table_counters,
	.columns = "pid comm provider name value delta rate exited? recent",
	.sort = "name",
	.trend = "rate",
	.open = open_counter,
	.empty = "None. Programs that use <tracetop/counter.h> appear by themselves.",
};

static const struct list_spec list_events = {
	.name = "events",
	.title = "Events",
	.table = &table_events,
	.columns = "pid comm name count rate recent? last",
	.sort = "count",
	.trend = "rate",
	.open = open_event,
	.empty =
		"None came. Press e to choose LTTng-UST tracepoints, or start with --ust=PROVIDER:NAME or --event=SYSTEM:NAME.",
};

static const struct list_spec list_spans = {
	.name = "spans",
	.title = "Spans",
	.table = &table_spans,
	.columns = "pid comm? name count rate? total_ns p50_ns p99_ns max_ns run_ns? wait_ns? "
		   "sleep_ns? blocked_ns? recent?",
	.sort = "total_ns",
	.trend = "p99_ns",
	.open = open_span,
	.empty = "None ended. --span=BEGIN,END times one event to another on the same thread.",
};

const struct view view_apps = {
	.title = "Apps",
	.hints = "v next list|e tracepoints|" LIST_HINTS,
	.lists = { &list_counters, &list_events, &list_spans },
};

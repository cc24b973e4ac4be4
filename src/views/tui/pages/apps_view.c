/* SPDX-License-Identifier: MIT */
/* The Apps view, and one counter, event or span. */
#include "state/public/profile_report.h"
#include "views/builder.h"
#include "views/profile/stack_widgets.h"
#include "views/tables/span_cause.h"
#include "views/tui/probe_chooser.h"
#include "views/tui/widgets.h"

static void open_row(struct screen *screen, const struct detail_ops *ops, struct row_ref item)
{
	g_autofree char *name = row_ref_text(item, "name", screen->theme.charset);

	detail_open(screen, ops, scope_of(SCOPE_ROW, item.row->id), name);
}

/* Begins a row's detail page, with a line that leads to its process. */
static struct row_ref draw_head(struct detail_page *detail, const struct table *table,
				const struct labeled_key *values)
{
	struct row_ref item = row_ref_by_id(detail, table, detail->subject.id);

	if (!widget_heading(detail, item, NULL))
		return item;
	widget_values(detail, item, values);
	if (item.row->process_id) {
		struct value comm = rows_get(item.rows, item.row, "comm");
		struct focus_item focus = { .scope = scope_of(SCOPE_PROCESS, item.row->process_id),
					    .name = comm.type == VALUE_TEXT ? comm.as_text : NULL };

		detail_focus_line(detail, focus);
		widget_values(detail, item,
			      (const struct labeled_key[]){
				      { "process", "comm" }, { "pid", "pid" }, { 0 } });
	}
	return item;
}

static void draw_counter(struct detail_page *detail)
{
	static const struct labeled_key values[] = {
		{ "provider", "provider" },
		{ "value", "value" },
		{ "change", "delta" },
		{ "per second", "rate" },
		{ 0 },
	};
	static const struct labeled_key histories[] = { { "value", "value" },
							{ "rate", "rate" },
							{ 0 } };
	struct row_ref counter = draw_head(detail, &table_counters, values);

	if (counter.row)
		widget_histories(detail, SECTION_WIDE, counter, histories);
}

static void open_counter(struct screen *screen, struct rows *rows, const struct row *row)
{
	static const struct detail_ops ops = { .draw = draw_counter };

	open_row(screen, &ops, (struct row_ref){ rows, row });
}

const struct list_spec list_fields = {
	.name = "fields",
	.title = "Fields",
	.table = &table_fields,
	.columns = "name min mean max count",
	.empty = "It has no numeric field.",
};

static void draw_event(struct detail_page *detail)
{
	static const struct labeled_key values[] = {
		{ "count", "count" }, { "per second", "rate" }, { "newest at", "last_ns" }, { 0 }
	};
	struct row_ref event = draw_head(detail, &table_events, values);

	if (!event.row)
		return;

	g_autofree char *source = row_ref_text(event, "source", detail->writer.theme->charset);
	g_autofree char *last = row_ref_text(event, "last", detail->writer.theme->charset);

	if (source) {
		line_text(detail_line(detail), STYLE_FAINT, "emitted at ");
		detail_wrap(detail, STYLE_PLAIN, source);
	}
	detail_titled_section(detail, SECTION_WIDE, "Newest payload");
	detail_paragraph(detail, STYLE_PLAIN, last && *last ? last : "None.");
	widget_list(detail, SECTION_WIDE, &list_fields, detail->subject);
	widget_histories(detail, SECTION_WIDE, event,
			 (const struct labeled_key[]){ { "rate", "rate" }, { 0 } });
}

static void open_event(struct screen *screen, struct rows *rows, const struct row *row)
{
	static const struct detail_ops ops = { .draw = draw_event };

	open_row(screen, &ops, (struct row_ref){ rows, row });
}

static void draw_slow_span(struct detail_page *detail)
{
	static const struct labeled_key values[] = {
		{ "took", "duration_ns" },
		{ "held up", "held_up_ns" },
		{ "from", "start_ns" },
		{ "span", "name" },
		{ 0 },
	};

	/* It stays when the interval passes, or slower ones push it out of the totals. */
	detail->snapshot = detail->pinned;

	struct row_ref item = draw_head(detail, &table_slow_spans, values);

	if (!item.row)
		return;

	const struct span_instance *span = item.row->instance;
	const struct stall *stall = span_stall(detail->snapshot, span);
	const struct span_stacks *stacks = profile_span_stacks(detail->snapshot, span);
	g_autofree char *cause = span_cause(detail->snapshot, span);

	widget_time_breakdown(detail, item, thread_time_parts);
	if (span->text) {
		g_auto(GStrv) lines = g_strsplit(span->text, "\n", -1);

		detail_titled_section(detail, SECTION_FULL, "Text");
		for (char **line = lines; *line; line++)
			detail_paragraph(detail, STYLE_PLAIN, g_strdelimit(*line, "\t\r", ' '));
	}
	detail_titled_section(detail, SECTION_FULL, "Cause");
	detail_focus_line(detail, (struct focus_item){ .scope = scope_of_actor(&span->holder),
						       .name = span->holder.name });
	detail_wrap(detail, STYLE_STRONG,
		    cause ?: "Unknown: there are no scheduler events for it.");
	if (stall && stall->kind != STALL_WAIT)
		widget_chain(detail, stall);
	widget_stack(detail, "Where it ran", stacks ? stacks->cpu : NULL);
	widget_stack(detail, "Where it slept", stacks ? stacks->sleep : NULL);
}

static void open_slow_span(struct screen *screen, struct rows *rows, const struct row *row)
{
	static const struct detail_ops ops = { .draw = draw_slow_span };
	struct snapshot *snapshot = snapshot_ref(rows->snapshot);

	detail_open(screen, &ops, scope_of(SCOPE_ROW, row->id), "Slow span")->pinned = snapshot;
}

const struct list_spec list_slow_spans = {
	.name = "slow-spans",
	.title = "Slowest",
	.table = &table_slow_spans,
	.columns = "tid duration_ns run_ns? wait_ns? held_up_ns? start_ns? cause line",
	.sort = "duration_ns",
	.open = open_slow_span,
	.empty = "None has ended yet. The slowest appear here, each with its text and its cause.",
};

const struct list_spec list_slowest = {
	.name = "slowest",
	.title = "Slowest",
	.table = &table_slowest,
	.columns =
		"tid comm start_ns duration_ns run_ns wait_ns sleep_ns blocked_ns unknown_ns? line?",
};

static void draw_span(struct detail_page *detail)
{
	static const struct labeled_key values[] = { { "count", "count" },
						     { "p50", "p50_ns" },
						     { "p99", "p99_ns" },
						     { "max", "max_ns" },
						     { 0 } };
	static const struct labeled_key histories[] = { { "p50", "p50_ns" },
							{ "p99", "p99_ns" },
							{ "max", "max_ns" },
							{ "rate", "rate" },
							{ 0 } };
	struct row_ref span = draw_head(detail, &table_spans, values);

	if (!span.row)
		return;
	widget_time_breakdown(detail, span, thread_time_parts);
	widget_histogram(detail, "Duration", &span.row->span->time);
	widget_histories(detail, SECTION_NARROW, span, histories);
	widget_list(detail, SECTION_WIDE, &list_slowest, detail->subject);
	if (span.row->span->name) {
		struct focus_item all = { .list = &list_slow_spans,
					  .scope = scope_of(SCOPE_SPAN,
							    id_of_text(span.row->span->name)) };

		line_text(detail_focus_line(detail, all), STYLE_FAINT,
			  "The slowest of all processes, with their texts and causes");
	}
	widget_span_stacks(detail, span.row->span);
}

static void open_span(struct screen *screen, struct rows *rows, const struct row *row)
{
	static const struct detail_ops ops = { .draw = draw_span };

	open_row(screen, &ops, (struct row_ref){ rows, row });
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
		"None came. A live capture takes USDT probes and tracepoints from the e key, --usdt, --ust and --event.",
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

static bool has_apps(const struct snapshot *snapshot)
{
	const struct app_report *apps = snapshot->apps;
	bool any = false;

	for (uint32_t i = 0; apps && !any && i < apps->counter_count; i++)
		any = apps->counters[i].owner.selected;
	for (uint32_t i = 0; apps && !any && i < apps->event_count; i++)
		any = apps->events[i].owner.selected;
	for (uint32_t i = 0; apps && !any && i < apps->span_count; i++)
		any = apps->spans[i].owner.selected;
	return any;
}

const struct view view_apps = {
	.key = '6',
	.title = "Apps",
	.hints = "v next list|e choose events|" LIST_HINTS,
	.drop = 4,
	.has_content = has_apps,
	.banner = probe_chooser_banner,
	.lists = { &list_counters, &list_events, &list_spans },
	.inner_lists = (const struct list_spec *const[]){ &list_slow_spans, NULL },
};

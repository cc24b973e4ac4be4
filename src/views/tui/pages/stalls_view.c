/* SPDX-License-Identifier: MIT */
/* The Stalls view, one stall, and the worst stalls of a drill-down. */
#include "views/profile/stack_widgets.h"
#include "views/tui/grid.h"
#include "views/tui/widgets.h"

#define TIMELINE_LIMIT 128

static enum style culprit_style(uint8_t index)
{
	static const enum style styles[] = { STYLE_WAIT, STYLE_INTERRUPT, STYLE_SYSTEM,
					     STYLE_BLOCKED, STYLE_NOTICE };

	return styles[index % G_N_ELEMENTS(styles)];
}

static const char *culprit_name(const struct stall *stall, uint8_t index)
{
	if (index >= stall->culprit_count)
		return "?";

	const struct actor *actor = &stall->culprits[index].by;

	if (actor->kind == ACTOR_NONE)
		return stall->ongoing ? "not woken yet" : "unknown";
	return *actor->name ? actor->name : actor_kind_name(actor->kind);
}

/* The culprits in order of time, and then the victim if it got to run. */
static void draw_timeline(struct line_writer *writer, const struct stall *stall)
{
	const struct glyphs *glyphs = writer->theme->glyphs;
	const char *last = stall->ongoing ? "goes on" : stall->victim.name;
	int width = CLAMP(line_room(writer) - line_measure(writer, last) - 1, 0, TIMELINE_LIMIT);

	for (int start = 0, end = 1; start < width; start = end++) {
		uint8_t culprit = stall->timeline[start * STALL_CELLS / width];
		enum style style = culprit_style(culprit);

		while (end < width && stall->timeline[end * STALL_CELLS / width] == culprit)
			end++;

		struct line_writer run = line_split(writer, end - start);

		line_text(&run, style, glyphs->edge);
		if (line_room(&run) >= 3)
			line_text(&run, STYLE_PLAIN, culprit_name(stall, culprit));
		line_repeat(&run, style, glyphs->dot, line_room(&run));
	}
	line_text(writer, STYLE_FAINT, stall->ongoing ? glyphs->deeper : glyphs->edge);
	line_text(writer, stall->ongoing ? STYLE_ALARM : STYLE_STRONG, last);
}

void widget_timeline(struct detail_page *detail, const struct stall *stall)
{
	draw_timeline(detail_line(detail), stall);
}

/* "59.8ms waiting for CPU 0 at 14:02:10.412" */
static void draw_summary(struct line_writer *writer, const struct snapshot *snapshot,
			 const struct stall *stall)
{
	line_text(writer, STYLE_WARNING, line_number(writer, UNIT_NS, stall->duration_ns).text);
	if (stall->kind == STALL_WAIT && stall->cpu != NO_CPU)
		line_printf(writer, STYLE_PLAIN, " waiting for CPU %u", stall->cpu);
	else if (stall->kind == STALL_WAIT)
		line_text(writer, STYLE_PLAIN, " waiting for a CPU");
	else if (stall->kind == STALL_LOCK)
		line_text(writer, STYLE_PLAIN, " on a lock");
	else if (stall->kind == STALL_REPLY)
		line_text(writer, STYLE_PLAIN, " waiting for a reply");
	else if (stall->kind == STALL_WRITE)
		line_text(writer, STYLE_PLAIN, " waiting to write");
	else if (stall->kind == STALL_PAUSE)
		line_text(writer, STYLE_PLAIN, " paused");
	else if (stall->kind == STALL_STOPPED)
		line_text(writer, STYLE_PLAIN, " stopped");
	else
		line_printf(writer, STYLE_PLAIN, " blocked (%s)",
			    stall->device ? stall->device : reason_name(stall->reason));
	line_printf(writer, STYLE_PLAIN, " %s %s", stall->ongoing ? "since" : "at",
		    cell_moment(snapshot, stall->start_ns).text);
}

const struct list_spec list_culprits = {
	.name = "culprits",
	.title = "Culprits",
	.table = &table_culprits,
	.columns = "tid name kind? policy priority ns share_percent",
};

const struct list_spec list_culprit_commands = {
	.name = "culprit-commands",
	.title = "Summed",
	.table = &table_culprit_commands,
	.columns = "tid name kind ns share_percent",
};

const struct list_spec list_chain = {
	.name = "chain",
	.title = "Woken by",
	.table = &table_chain,
	.columns = "tid comm kind reason",
	.empty = "Nobody that is known: it was preempted, or has not been woken yet.",
};

/* "client (lock) ← holder (pipe) ← backend (timer)" */
static void draw_chain(struct detail_page *detail, const struct stall *stall)
{
	g_autoptr(GString) text = g_string_new(stall->victim.name);

	if (stall->kind != STALL_WAIT)
		g_string_append_printf(text, " (%s)", reason_name(stall->reason));
	for (uint8_t i = 0; i < stall->chain_length; i++) {
		g_string_append_printf(text, " %s %s", detail->writer.theme->glyphs->from,
				       stall->chain[i].name);
		if (stall->chain_reasons[i] != REASON_NONE)
			g_string_append_printf(text, " (%s)", reason_name(stall->chain_reasons[i]));
	}
	if (stall->chain_length)
		detail_paragraph(detail, STYLE_PLAIN, text->str);
}

/* A stall is in only one interval. Pinning that snapshot keeps the page from going blank. */
static struct row_ref find_stall(struct detail_page *detail)
{
	struct row_ref item = row_ref_by_id(detail, &table_stalls, detail->subject.id);

	if (!item.row) {
		detail->snapshot = detail->pinned;
		return row_ref_by_id(detail, &table_stalls, detail->subject.id);
	}
	snapshot_ref(detail->snapshot);
	snapshot_unref(detail->pinned);
	detail->pinned = detail->snapshot;
	return item;
}

static void draw_stall(struct detail_page *detail)
{
	static const struct labeled_key values[] = {
		{ "from the interrupt to running", "irq_latency_ns" },
		{ "device", "device" },
		{ "file", "file" },
		{ 0 },
	};
	struct row_ref item = find_stall(detail);

	if (!item.row) {
		widget_heading(detail, item, NULL);
		return;
	}

	const struct stall *stall = item.row->stall;

	detail_section(detail, SECTION_FULL);

	struct line_writer *writer = detail_line(detail);

	line_printf(writer, STYLE_STRONG, "%s ", stall->victim.name);
	if (stall->victim.tid != NO_ID)
		line_printf(writer, STYLE_FAINT, "(%d) ", stall->victim.tid);
	draw_summary(writer, detail->snapshot, stall);
	if (detail->snapshot != detail->page.screen->time_cursor.shown)
		line_labeled(writer, "", STYLE_FAINT, "as last seen");
	widget_timeline(detail, stall);
	if (stall->kind != STALL_WAIT)
		widget_chain(detail, stall);
	if (stall->irq_latency_ns || stall->device || stall->file) {
		detail_line(detail);
		widget_values(detail, item, values);
	}
	if (stall->command_count && stall->command_count < stall->culprit_count)
		widget_list(detail, SECTION_WIDE, &list_culprit_commands, detail->subject);
	widget_list(detail, SECTION_WIDE, &list_culprits, detail->subject);
	widget_list(detail, SECTION_WIDE, &list_chain, detail->subject);
	draw_chain(detail, stall);
	detail_titled_section(detail, SECTION_WIDE, "Victim");
	detail_focus_line(detail, (struct focus_item){ .scope = item.row->subject,
						       .name = stall->victim.name });
	widget_values(detail, item,
		      (const struct labeled_key[]){
			      { "", "comm" }, { "thread", "tid" }, { "process", "pid" }, { 0 } });
	widget_stall_stacks(detail, stall);
}

static void open_stall(struct screen *screen, struct rows *rows, const struct row *row)
{
	static const struct detail_ops ops = { .draw = draw_stall };
	g_autofree char *title = g_strdup_printf("Stall of %s", row->stall->victim.name);
	struct snapshot *snapshot = snapshot_ref(rows->snapshot);

	detail_open(screen, &ops, scope_of(SCOPE_ROW, row->id), title)->pinned = snapshot;
}

const struct list_spec list_stalls = {
	.name = "stalls",
	.title = "Stalls",
	.table = &table_stalls,
	.columns = "tid comm kind duration_ns ongoing start_ns commands root? cpu? reason? chain? "
		   "irq_latency_ns? device? file?",
	.sort = "duration_ns",
	.needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	.open = open_stall,
	.empty =
		"No stall: no wait for a CPU took 1 ms, and nothing else held a thread up for 10 ms.",
	.in_totals = "the worst since the start",
};

const struct view view_stalls = {
	.key = '7',
	.title = "Stalls",
	.hints = LIST_HINTS,
	.drop = 2,
	.lists = { &list_stalls },
};

void widget_stalls(struct detail_page *detail, struct scope scope)
{
	struct rows *rows = detail_rows(detail, &table_stalls, scope);
	uint32_t shown = MIN(rows->count, widget_row_limit(detail) / 2);

	detail_titled_section(detail, SECTION_WIDE, "Worst stalls");
	if (!rows->count)
		detail_paragraph(detail, STYLE_FAINT, "None among the stalls that are kept.");
	for (const struct row *row = rows->row; row && row < rows->row + shown; row++) {
		const struct stall *stall = row->stall;
		struct line_writer *writer = detail_focus_line(
			detail,
			(struct focus_item){
				.id = row->id, .list = &list_stalls, .rows = rows, .row = row });

		draw_summary(writer, detail->snapshot, stall);
		if (stall->chain_length)
			line_printf(writer, STYLE_PLAIN,
				    stall->chain[0].kind == ACTOR_TIMEOUT ? ", %s"
									  : ", woken by %s",
				    stall->chain[0].name);
		writer = detail_line(detail);
		line_split(writer, 2);
		draw_timeline(writer, stall);
	}
	widget_more(detail, &list_stalls, rows, shown);
}

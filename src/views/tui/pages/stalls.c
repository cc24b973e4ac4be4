/* SPDX-License-Identifier: MIT */
/* The Stalls view, one stall, and the worst stalls of a drill-down. */
#include "views/tui/grid.h"
#include "views/tui/parts.h"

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

/* Who held it up, from left to right, and then the victim if it got to run. */
static void draw_timeline(struct pen *pen, const struct stall *stall)
{
	const struct glyphs *glyphs = pen->theme->glyphs;
	const char *last = stall->ongoing ? "goes on" : stall->victim.name;
	int width = CLAMP(pen_room(pen) - pen_measure(pen, last) - 1, 0, TIMELINE_LIMIT);

	for (int start = 0, end = 1; start < width; start = end++) {
		uint8_t culprit = stall->timeline[start * STALL_CELLS / width];
		enum style style = culprit_style(culprit);

		while (end < width && stall->timeline[end * STALL_CELLS / width] == culprit)
			end++;

		struct pen run = pen_split(pen, end - start);

		pen_text(&run, style, glyphs->edge);
		if (pen_room(&run) >= 3)
			pen_text(&run, style, culprit_name(stall, culprit));
		pen_repeat(&run, style, glyphs->dot, pen_room(&run));
	}
	pen_text(pen, STYLE_FAINT, stall->ongoing ? glyphs->deeper : glyphs->edge);
	pen_text(pen, stall->ongoing ? STYLE_ALARM : STYLE_USER, last);
}

/* "59.8ms waiting for CPU 0 at 14:02:10.412" */
static void draw_summary(struct pen *pen, const struct snapshot *snapshot,
			 const struct stall *stall)
{
	pen_text(pen, STYLE_WARNING, pen_number(pen, UNIT_NS, stall->duration_ns).text);
	if (stall->kind == STALL_WAIT && stall->cpu != NO_CPU)
		pen_printf(pen, STYLE_PLAIN, " waiting for CPU %u", stall->cpu);
	else if (stall->kind == STALL_WAIT)
		pen_text(pen, STYLE_PLAIN, " waiting for a CPU");
	else if (stall->kind == STALL_LOCK)
		pen_text(pen, STYLE_PLAIN, " on a lock");
	else
		pen_printf(pen, STYLE_PLAIN, " blocked (%s)",
			   stall->device ? stall->device : reason_name(stall->reason));
	pen_printf(pen, STYLE_PLAIN, " %s %s", stall->ongoing ? "since" : "at",
		   cell_moment(snapshot, stall->start_ns).text);
}

const struct list_spec list_culprits = {
	.name = "culprits",
	.title = "Culprits",
	.table = &table_culprits,
	.columns = "tid name kind? policy priority ns share_percent",
};

const struct list_spec list_chain = {
	.name = "chain",
	.title = "Woken by",
	.table = &table_chain,
	.columns = "tid comm kind reason",
	.empty = "Nobody that is known: it was preempted, or has not been woken yet.",
};

/* "client (lock) ← holder (pipe) ← backend (timer)" */
static void draw_chain(struct sheet *sheet, const struct stall *stall)
{
	g_autoptr(GString) text = g_string_new(stall->victim.name);

	if (stall->kind != STALL_WAIT)
		g_string_append_printf(text, " (%s)", reason_name(stall->reason));
	for (uint8_t i = 0; i < stall->chain_length; i++) {
		g_string_append_printf(text, " %s %s", sheet->pen.theme->glyphs->from,
				       stall->chain[i].name);
		if (stall->chain_reasons[i] != REASON_NONE)
			g_string_append_printf(text, " (%s)", reason_name(stall->chain_reasons[i]));
	}
	if (stall->chain_length)
		sheet_paragraph(sheet, STYLE_PLAIN, text->str);
}

/* A stall is in one interval, but its sheet should not go blank when the next one comes. */
static struct item find_stall(struct sheet *sheet)
{
	struct item item = item_by_id(sheet, &table_stalls, sheet->subject.id);

	if (!item.row) {
		sheet->snapshot = sheet->pinned;
		return item_by_id(sheet, &table_stalls, sheet->subject.id);
	}
	snapshot_ref(sheet->snapshot);
	snapshot_unref(sheet->pinned);
	sheet->pinned = sheet->snapshot;
	return item;
}

static void draw_stall(struct sheet *sheet)
{
	static const struct fact facts[] = {
		{ "from the interrupt to running", "irq_latency_ns" },
		{ "device", "device" },
		{ "file", "file" },
		{ 0 },
	};
	struct item item = find_stall(sheet);

	if (!item.row) {
		part_heading(sheet, item, NULL);
		return;
	}

	const struct stall *stall = item.row->stall;

	sheet_section(sheet, BREADTH_FULL);

	struct pen *pen = sheet_line(sheet);

	pen_printf(pen, STYLE_STRONG, "%s ", stall->victim.name);
	if (stall->victim.tid != NO_ID)
		pen_printf(pen, STYLE_FAINT, "(%d) ", stall->victim.tid);
	draw_summary(pen, sheet->snapshot, stall);
	if (sheet->snapshot != sheet->page.screen->playhead.shown)
		pen_fact(pen, "", STYLE_FAINT, "as last seen");
	draw_timeline(sheet_line(sheet), stall);
	if (stall->irq_latency_ns || stall->device || stall->file) {
		sheet_line(sheet);
		part_facts(sheet, item, facts);
	}
	part_list(sheet, BREADTH_WIDE, &list_culprits, sheet->subject);
	part_list(sheet, BREADTH_WIDE, &list_chain, sheet->subject);
	draw_chain(sheet, stall);
	sheet_titled(sheet, BREADTH_WIDE, "Victim");
	sheet_stop(sheet, (struct stop){ .scope = item.row->subject, .name = stall->victim.name });
	part_facts(
		sheet, item,
		(const struct fact[]){ { "", "comm" }, { "tid", "tid" }, { "pid", "pid" }, { 0 } });
}

static void open_stall(struct screen *screen, struct rows *rows, const struct row *row)
{
	static const struct sheet_ops ops = { .draw = draw_stall };
	g_autofree char *title = g_strdup_printf("Stall of %s", row->stall->victim.name);
	struct snapshot *snapshot = snapshot_ref(rows->snapshot);

	sheet_open(screen, &ops, scope_of(SCOPE_ROW, row->id), title)->pinned = snapshot;
}

const struct list_spec list_stalls = {
	.name = "stalls",
	.title = "Stalls",
	.table = &table_stalls,
	.columns = "tid comm kind duration_ns ongoing start_ns culprits cpu? reason? chain? "
		   "irq_latency_ns? device? file?",
	.sort = "duration_ns",
	.needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	.open = open_stall,
	.empty =
		"No stall: no wait for a CPU took 1 ms, and no lock or uninterruptible sleep took 10 ms. Press c for the worst since the start.",
};

const struct view view_stalls = {
	.title = "Stalls",
	.hints = LIST_HINTS,
	.lists = { &list_stalls },
};

void part_stalls(struct sheet *sheet, struct scope scope)
{
	struct rows *rows = sheet_rows(sheet, &table_stalls, scope);
	uint32_t shown = MIN(rows->count, part_row_limit(sheet) / 2);

	sheet_titled(sheet, BREADTH_WIDE, "Worst stalls");
	if (!rows->count)
		sheet_paragraph(sheet, STYLE_FAINT, "None among the stalls that are kept.");
	for (const struct row *row = rows->row; row && row < rows->row + shown; row++) {
		const struct stall *stall = row->stall;
		struct pen *pen = sheet_stop(sheet, (struct stop){ .id = row->id,
								   .list = &list_stalls,
								   .rows = rows,
								   .row = row });

		draw_summary(pen, sheet->snapshot, stall);
		if (stall->chain_length)
			pen_printf(pen, STYLE_PLAIN, ", woken by %s", stall->chain[0].name);
		pen = sheet_line(sheet);
		pen_split(pen, 2);
		draw_timeline(pen, stall);
	}
	part_more(sheet, &list_stalls, rows, shown);
}

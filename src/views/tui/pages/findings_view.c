/* SPDX-License-Identifier: MIT */
/* The Findings view, which keeps those of the past, and the page of one finding. */
#include "findings/findings.h"
#include "findings/sentences.h"
#include "state/public/finding_log.h"
#include "views/profile/flame_view.h"
#include "views/profile/group_stacks.h"
#include "views/profile/stack_widgets.h"
#include "views/tui/widgets.h"

#define KIND_WIDTH 16
#define TEXT_INDENT 2

/* "14:02:02.712  slow-reply  8.4s, going on  6 victims  time lost 48.2s" */
static void draw_facts(struct line_writer *writer, const struct snapshot *snapshot,
		       const struct finding *finding, uint32_t times)
{
	line_printf(writer, STYLE_PLAIN, "%s  ", cell_moment(snapshot, finding->start_ns).text);
	line_cell(writer, finding->ongoing ? STYLE_WARNING : STYLE_STRONG, finding->kind,
		  KIND_WIDTH, FIT_LEFT);
	/* A finding about an instant, such as a kill, has a length of 1 ns and loses no time. */
	if (finding->duration_ns <= 1)
		return;
	line_text(writer, STYLE_PLAIN,
		  line_number(writer, UNIT_NS, (double)finding->duration_ns).text);
	if (finding->ongoing)
		line_text(writer, STYLE_WARNING, ", going on");
	if (times > 1)
		line_printf(writer, STYLE_PLAIN, "  %s times",
			    line_number(writer, UNIT_COUNT, times).text);
	if (finding->victims > 1)
		line_printf(writer, STYLE_PLAIN, "  %s victims",
			    line_number(writer, UNIT_COUNT, finding->victims).text);
	if (finding->lost_ns && !finding->merely_busy)
		line_labeled(writer, "time lost", STYLE_PLAIN,
			     line_number(writer, UNIT_NS, (double)finding->lost_ns).text);
}

/* ---- One finding ---- */

static void draw_actor(struct detail_page *detail, const char *role, const struct actor *actor)
{
	if (scope_of_actor(actor).kind == SCOPE_NONE)
		return;

	struct line_writer *writer =
		detail_focus_line(detail, (struct focus_item){ .id = g_str_hash(role),
							       .scope = scope_of_actor(actor),
							       .name = actor->name });

	line_printf(writer, STYLE_FAINT, "%s ", role);
	line_text(writer, STYLE_STRONG, actor_text(actor).text);
}

static uint64_t end_of(const struct finding *finding)
{
	return finding->start_ns + finding->duration_ns;
}

static uint8_t chain_length(const struct finding *finding)
{
	return finding->stall && finding->stall->wait_chain ? finding->stall->wait_chain->length
							    : 0;
}

/* The finding as the snapshot has it: in its own interval, or else as it was when it ended. */
static const struct finding *version_in(const struct snapshot *snapshot, const struct finding *kept)
{
	const struct finding_log *log = snapshot->finding_log;

	for (uint32_t i = 0; i < snapshot->finding_count; i++)
		if (snapshot->findings[i].id == kept->id)
			return &snapshot->findings[i];
	for (uint32_t i = 0; log && i < log->count; i++) {
		const struct finding *logged = &log->entries[i]->finding;

		if (logged->id == kept->id && logged->start_ns <= kept->start_ns &&
		    end_of(logged) > end_of(kept))
			return logged;
	}
	return NULL;
}

/* A root may be known only when the wait ends, and a function only when its stack has come. */
static bool says_less(const struct finding *version, const struct finding *kept)
{
	return end_of(version) < end_of(kept) && (chain_length(version) < chain_length(kept) ||
						  (kept->function && !version->function));
}

/* The page follows the finding through time. Outside it, the page keeps what it saw last. */
static const struct finding *follow(struct detail_page *detail)
{
	struct finding *kept = detail->data;
	const struct finding *shown = version_in(detail->snapshot, kept);

	if (!shown || says_less(shown, kept)) {
		kept->ongoing = false;
		return kept;
	}
	finding_hold(shown);
	finding_clear(kept);
	*kept = *shown;
	return kept;
}

static void draw_finding(struct detail_page *detail)
{
	const struct finding *finding = follow(detail);
	const struct stall *stall = finding->stall;

	detail_section(detail, SECTION_FULL);
	draw_facts(detail_line(detail), detail->snapshot, finding, 1);
	detail_paragraph(detail, STYLE_PLAIN, finding->text);
	if (stall && stall->wait_chain) {
		detail_titled_section(detail, SECTION_FULL, "From the victim to the root");
		widget_chain(detail, stall);
	} else {
		detail_section(detail, SECTION_FULL);
		if (!finding->merely_busy)
			draw_actor(detail, "Victim", &finding->subject);
		if (finding->merely_busy || !actor_equal(&finding->cause, &finding->subject))
			draw_actor(detail, "Cause ", &finding->cause);
	}
	if (stall && stall->kind == STALL_WAIT)
		widget_timeline(detail, stall);
	if (finding->hint) {
		detail_titled_section(detail, SECTION_FULL, "What to try");
		detail_paragraph(detail, STYLE_PLAIN, finding->hint);
	}
	if (stall)
		widget_stall_stacks(detail, stall);
	else if (finding->merely_busy && finding->function)
		widget_list_if_any(detail, SECTION_FULL, &list_functions,
				   scope_of_actor(&finding->cause));
}

/* F opens the graph of the thread that has the cursor, as it does in that thread's drill-down. */
static bool take_finding_key(struct detail_page *detail, int key)
{
	const struct focus_item *focus = detail_cursor(detail);
	struct scope scope = !focus	   ? detail->subject
			     : focus->rows ? focus->rows->scope
					   : focus->scope;

	if (key != view_flame.key || scope.kind != SCOPE_THREAD)
		return false;
	open_flame_graph(detail->page.screen, scope, PROFILE_KINDS_CPU, NULL);
	return true;
}

static void release_finding(struct detail_page *detail)
{
	finding_clear(detail->data);
	g_free(detail->data);
}

void open_finding(struct screen *screen, const struct finding *finding)
{
	static const struct detail_ops ops = {
		.draw = draw_finding,
		.take_key = take_finding_key,
		.release = release_finding,
		.hints = "Esc back|Enter open|F flame graph|F9 signal|y save text|" TIME_HINTS,
	};

	finding_hold(finding);
	detail_open(screen, &ops, scope_of(SCOPE_NONE, 0), finding->kind)->data =
		g_memdup2(finding, sizeof(*finding));
}

/* ---- The view ---- */

static bool passes_filter(const struct detail_page *detail, const struct finding *finding)
{
	const char *filter = detail->page.filter->str;

	return strcasestr(finding->text, filter) || strcasestr(finding->kind, filter);
}

/* A title and no new section, so that the cursor stays on a finding when that ends. */
static void draw_rule(struct detail_page *detail, const char *title)
{
	struct line_writer *writer = detail_line(detail);

	line_printf(writer, STYLE_TITLE, "%s ", title);
	line_repeat(writer, STYLE_FAINT, writer->theme->glyphs->rule, line_room(writer));
}

static void draw_entry(struct detail_page *detail, const struct logged_finding *entry)
{
	const struct finding *finding = &entry->finding;
	struct focus_item focus = { .id = entry->serial,
				    .scope = scope_of_actor(&finding->subject),
				    .name = finding->subject.name };

	draw_facts(detail_focus_line(detail, focus), detail->pinned, finding, entry->times);
	line_split(detail_line(detail), TEXT_INDENT);
	detail_wrap(detail, STYLE_PLAIN, finding->text);
	if (!finding->hint || detail->cursor_item.id != entry->serial)
		return;
	line_split(detail_line(detail), TEXT_INDENT);
	detail_wrap(detail, STYLE_FAINT, finding->hint);
}

/* Returns how many it drew. */
static uint32_t draw_entries(struct detail_page *detail, const char *title, bool current)
{
	const struct finding_log *log = detail->pinned->finding_log;
	uint32_t drawn = 0;

	for (uint32_t i = 0; log && i < log->count; i++) {
		const struct logged_finding *entry = log->entries[i];

		if (current != (entry->last_ns == detail->pinned->end_ns) ||
		    !passes_filter(detail, &entry->finding))
			continue;
		if (!drawn++)
			draw_rule(detail, title);
		draw_entry(detail, entry);
	}
	return drawn;
}

static void draw_no_findings(struct detail_page *detail, const struct snapshot *snapshot)
{
	g_autofree char *coverage = findings_coverage_text(snapshot);

	detail_paragraph(detail, STYLE_STRONG,
			 snapshot->capabilities & CAPABILITY_SCHED
				 ? "No findings."
				 : "Unknown: there are no scheduler events to judge by.");
	detail_paragraph(detail, STYLE_FAINT, coverage);
}

/* A cursor on the first finding stays at the top when another takes that place. */
static void keep_cursor_on_top(struct detail_page *detail)
{
	const struct finding_log *log = detail->pinned->finding_log;

	if (!log || detail->page.filter->len)
		return;
	if (detail->cursor_item.id == GPOINTER_TO_SIZE(detail->data))
		detail->cursor_item.id = log->entries[0]->serial;
	detail->data = GSIZE_TO_POINTER(log->entries[0]->serial);
}

/* It lists the newest findings even while a past interval is shown, so that Enter leads to any. */
static void draw_log(struct detail_page *detail)
{
	const struct time_cursor *cursor = &detail->page.screen->time_cursor;

	snapshot_unref(detail->pinned);
	detail->pinned = time_cursor_newest(cursor);
	keep_cursor_on_top(detail);
	detail_section(detail, SECTION_FULL);

	uint32_t drawn =
		draw_entries(detail,
			     cursor->status.ended || cursor->log ? "At the end, worst first"
								 : "Now, worst first",
			     true);

	drawn += draw_entries(detail, "Earlier, newest first", false);
	if (!drawn && detail->pinned->finding_log) {
		detail_paragraph(detail, STYLE_FAINT, "No finding matches. Esc clears the filter.");
		return;
	}
	if (drawn && detail->pinned->finding_log->count == STORED_FINDING_LIMIT)
		line_printf(detail_line(detail), STYLE_NOTICE,
			    "Only the worst %d are listed; see --from and --to.",
			    STORED_FINDING_LIMIT);
	else if (drawn && !cursor->log && detail->pinned->finding_log->count == FINDING_LOG_LIMIT)
		line_printf(detail_line(detail), STYLE_NOTICE, "Only the newest %d are kept.",
			    FINDING_LOG_LIMIT);
	if (!drawn)
		draw_no_findings(detail, detail->pinned);
}

static bool is_held_up_in(struct snapshot *interval, const struct actor *victim)
{
	struct rows *rows = rows_build(&table_threads, interval, scope_of_actor(victim));
	bool held = rows->count && rows_get(rows, rows->row, "held_for_ns").type != VALUE_UNKNOWN;

	rows_free(rows);
	return held;
}

/*
 * A finding is at its worst when all of its wait is known. That can be an interval or two after the
 * wait, when nobody is held up any more; the last interval that shows the wait is then the better.
 */
static bool go_to_worst_moment(struct screen *screen, const struct logged_finding *entry)
{
	struct time_cursor *cursor = &screen->time_cursor;
	const struct stall *stall = entry->finding.stall;
	uint64_t interval_ns = screen->config->interval_ns;

	if (stall && stall->kind != STALL_WAIT) {
		uint64_t end_ns = MIN(stall->start_ns + stall->duration_ns, entry->worst_ns);
		uint64_t late = (entry->worst_ns - end_ns) / interval_ns;
		uint64_t moment_ns = entry->worst_ns - late * interval_ns;

		for (int tries = 0; tries < 2 && moment_ns > stall->start_ns; tries++) {
			if (time_cursor_go_to_moment(cursor, moment_ns, interval_ns) &&
			    (cursor->waiting || is_held_up_in(cursor->shown, &stall->victim)))
				return true;
			moment_ns -= MIN(interval_ns, moment_ns);
		}
	}
	return time_cursor_go_to_moment(cursor, entry->worst_ns, interval_ns);
}

/* One that goes on is shown in the present. */
static void go_to_finding(struct screen *screen, const struct logged_finding *entry)
{
	struct time_cursor *cursor = &screen->time_cursor;

	open_finding(screen, &entry->finding);
	if (entry->finding.ongoing && !cursor->status.ended && !cursor->status.seekable)
		time_cursor_go_to_end(cursor, 1);
	else if (!go_to_worst_moment(screen, entry))
		screen_set_message(
			screen, cursor->log ? "Its worst moment is not in this part of the log."
					    : "That moment has left the history; see --history.");
}

static bool act_on_log(struct detail_page *detail, struct key_command command)
{
	const struct focus_item *focus = detail_cursor(detail);

	if (command.action != ACTION_OPEN || !focus)
		return false;
	for (uint32_t i = 0; i < detail->pinned->finding_log->count; i++)
		if (detail->pinned->finding_log->entries[i]->serial == focus->id)
			go_to_finding(detail->page.screen, detail->pinned->finding_log->entries[i]);
	return true;
}

static struct tui_page *new_page(struct screen *screen)
{
	static const struct detail_ops ops = { .draw = draw_log, .act = act_on_log };

	return &detail_new(screen, &ops, scope_of(SCOPE_NONE, 0))->page;
}

const struct view view_findings = {
	.key = '0',
	.title = "Findings",
	.about =
		"What has looked wrong since the start, once for each root cause. Each has its start, its kind, its length at its worst, and the time that its victims lost. Enter goes to that moment and follows the chain of waits to its root; p returns to the present.",
	.hints = "Enter go to that moment|/ filter|y save text|p pause",
	.drop = 1,
	.new_page = new_page,
};

/* SPDX-License-Identifier: MIT */
/* Two pages of plain text: help, and the findings and notices in full. */
#include "views/tui/choices.h"
#include "views/tui/detail_page.h"

#define NAME_WIDTH 16
#define READING_HINTS "Esc back|Up/Down scroll|PgUp/PgDn page"

static void explain(struct detail_page *detail, enum style style, const char *name,
		    const char *help)
{
	line_cell(detail_line(detail), style, name, NAME_WIDTH, FIT_LEFT);
	detail_wrap(detail, STYLE_PLAIN, help);
}

static void explain_column(struct detail_page *detail, const struct list_spec *spec,
			   const char *word)
{
	const struct table *table = list_table(spec, detail->page.screen->grouping);
	g_autofree char *key = g_strndup(word, strcspn(word, "?"));
	const struct column *column = table_column(table, key);

	if (column)
		explain(detail, STYLE_STRONG, column->heading, column->help);
	if (strcmp(key, KEY_RECENT) != 0 || !spec->trend)
		return;

	g_autofree char *help =
		g_strdup_printf("%s in the last intervals, newest on the right, scaled by row",
				table_column(table, spec->trend)->heading);

	explain(detail, STYLE_STRONG, "RECENT", help);
}

/* Those that every width shows come first. */
static void explain_columns(struct detail_page *detail, const struct list_spec *spec)
{
	g_autofree char *title = g_strdup_printf("Columns of %s", spec->title);
	g_auto(GStrv) words = choice_words(detail->page.screen, spec);

	detail_titled_section(detail, SECTION_WIDE, title);
	for (int optional = 0; optional <= 1; optional++) {
		for (char **word = words; *word; word++) {
			if (g_str_has_suffix(*word, "?") == optional)
				explain_column(detail, spec, *word);
		}
	}
}

static void explain_meter(struct line_writer *writer, enum style style, const char *glyph,
			  const char *name)
{
	line_repeat(writer, style, glyph, 3);
	line_printf(writer, STYLE_PLAIN, " %s  ", name);
}

static void explain_signs(struct detail_page *detail)
{
	const struct theme *theme = &detail->page.screen->theme;

	detail_titled_section(detail, SECTION_WIDE, "Signs");
	explain(detail, STYLE_STRONG, "-",
		"Unknown: the source cannot tell, or syscalls were not traced (see --syscalls)");
	explain(detail, STYLE_STRONG, theme->charset == CHARSET_UTF8 ? "≥" : ">",
		"A lower bound: events were lost, probes were shed, or some I/O has no known size");
	explain(detail, STYLE_STRONG, theme->glyphs->mark, "A marked row");
	explain(detail, STYLE_STRONG, "CUMULATIVE", "The totals since the start are shown; see c");
	explain(detail, STYLE_STRONG, "lost", "Events that tracetop could not read in time");
	explain(detail, STYLE_STRONG, "overhead", "What tracetop costs the CPU that it costs most");
	explain(detail, STYLE_STRONG, "shed",
		"These probes are off for now, since they cost too much; r tries them again");
	explain(detail, STYLE_STRONG, "CPU bars", "");
	explain_meter(&detail->writer, STYLE_USER, theme->glyphs->meter, "user");
	explain_meter(&detail->writer, STYLE_SYSTEM, theme->glyphs->meter, "system");
	explain_meter(&detail->writer, STYLE_INTERRUPT, theme->glyphs->meter, "interrupts");
	explain_meter(&detail->writer, STYLE_UNKNOWN, "?", "unknown");
	explain(detail, STYLE_STRONG, "CPU heat map",
		"A cell for each CPU, or for the busiest of a few; then the line's mean");
}

static void explain_key(const struct key_entry *entry, void *detail)
{
	explain(detail, STYLE_KEY, entry->names, entry->help);
}

static void explain_keys(struct detail_page *detail)
{
	detail_titled_section(detail, SECTION_WIDE, "Keys");
	keys_for_each(explain_key, detail);
}

static void list_key(struct detail_page *detail, const char *names, const char *brief)
{
	struct line_writer *writer = &detail->writer;

	if (line_room(writer) < (int)(strlen(names) + strlen(brief) + 1))
		detail_line(detail);
	line_text(writer, STYLE_KEY, names);
	line_printf(writer, STYLE_PLAIN, " %s", brief);
	line_split(writer, 2);
}

static void list_main_key(const struct key_entry *entry, void *detail)
{
	if (entry->brief)
		list_key(detail, entry->names, entry->brief);
}

/* A short list, so that the columns are explained without scrolling. */
static void list_main_keys(struct detail_page *detail)
{
	detail_titled_section(detail, SECTION_WIDE, "Main keys; all of them follow below");
	/* A narrow tab bar has only the keys of some. */
	for (int i = 0; i < view_count; i++)
		list_key(detail, (char[]){ all_views[i]->key, '\0' }, all_views[i]->title);
	keys_for_each(list_main_key, detail);
}

static void draw_help(struct detail_page *detail)
{
	const struct screen *screen = detail->page.screen;
	const struct view *view = all_views[screen->view];
	bool side_by_side = detail_is_wide(detail);

	if (side_by_side)
		explain_keys(detail);
	else
		list_main_keys(detail);
	if (view->about && screen->stack->len == 1) {
		detail_titled_section(detail, SECTION_WIDE, view->long_title ?: view->title);
		detail_paragraph(detail, STYLE_PLAIN, view->about);
	}
	if (detail->subject_list)
		explain_columns(detail, detail->subject_list);
	for (int i = 0; screen->stack->len == 1 && i < VIEW_LIST_LIMIT && view->lists[i]; i++) {
		if (view->lists[i] != detail->subject_list)
			explain_columns(detail, view->lists[i]);
	}
	explain_signs(detail);
	if (!side_by_side)
		explain_keys(detail);
}

static bool act_in_help(struct detail_page *detail, struct key_command command)
{
	if (command.action != ACTION_HELP)
		return false;
	screen_pop(detail->page.screen);
	return true;
}

void open_help(struct screen *screen)
{
	static const struct detail_ops ops = {
		.draw = draw_help,
		.act = act_in_help,
		.hints = READING_HINTS,
	};
	const struct list_spec *list = screen_page(screen)->list;

	detail_open(screen, &ops, scope_of(SCOPE_NONE, 0), "Help")->subject_list = list;
}

static void draw_findings(struct detail_page *detail)
{
	const struct snapshot *snapshot = detail->snapshot;
	const GPtrArray *notices = detail->page.screen->notices;
	g_autofree char *left_out = cell_left_out(snapshot);

	detail_titled_section(detail, SECTION_FULL, "Findings, worst first");
	if (!snapshot->finding_count)
		detail_paragraph(
			detail, STYLE_FAINT,
			snapshot->capabilities & CAPABILITY_SCHED
				? "Nothing looks wrong. The Findings view, 0, has any earlier ones."
				: "Unknown: there are no scheduler events to judge by.");
	for (uint32_t i = 0; i < snapshot->finding_count; i++) {
		const struct finding *finding = &snapshot->findings[i];
		struct focus_item focus = { .id = i,
					    .scope = scope_of_actor(&finding->subject),
					    .name = finding->subject.name };

		line_cell(detail_focus_line(detail, focus), STYLE_WARNING, finding->kind,
			  NAME_WIDTH, FIT_LEFT);
		detail_wrap(detail, STYLE_PLAIN, finding->text);
	}
	if (notices->len || left_out)
		detail_titled_section(detail, SECTION_FULL, "Notices, newest first");
	if (left_out)
		explain(detail, STYLE_NOTICE, "limits", left_out);
	for (guint i = notices->len; i--;) {
		const struct notice *notice = notices->pdata[i];

		explain(detail, STYLE_NOTICE, notice->topic, notice->text);
	}
}

static bool act_on_findings(struct detail_page *detail, struct key_command command)
{
	const struct focus_item *focus = detail_cursor(detail);

	if (command.action != ACTION_OPEN || !focus)
		return false;
	open_finding(detail->page.screen, &detail->snapshot->findings[focus->id]);
	return true;
}

void open_findings(struct screen *screen)
{
	static const struct detail_ops ops = {
		.draw = draw_findings,
		.act = act_on_findings,
		.hints = "Esc back|Enter open|" TIME_HINTS,
	};

	detail_open(screen, &ops, scope_of(SCOPE_NONE, 0), "Findings and notices");
}

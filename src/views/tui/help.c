/* SPDX-License-Identifier: MIT */
/* Two pages of plain text: help, and the findings and notices in full. */
#include "views/tui/choices.h"
#include "views/tui/detail_page.h"

#define NAME_WIDTH 15
#define READING_HINTS "Esc back|Up/Down scroll|PgUp/PgDn page"

static void explain(struct sheet *sheet, enum style style, const char *name, const char *help)
{
	pen_cell(sheet_line(sheet), style, name, NAME_WIDTH, FIT_LEFT);
	sheet_hang(sheet, STYLE_PLAIN, help);
}

static void explain_column(struct sheet *sheet, const struct list_spec *spec, const char *word)
{
	const struct table *table = list_table(spec, sheet->page.screen->grouping);
	g_autofree char *key = g_strndup(word, strcspn(word, "?"));
	const struct column *column = table_column(table, key);

	if (column)
		explain(sheet, STYLE_STRONG, column->heading, column->help);
	if (strcmp(key, KEY_RECENT) != 0 || !spec->trend)
		return;

	g_autofree char *help =
		g_strdup_printf("%s in the last intervals, newest on the right, scaled by row",
				table_column(table, spec->trend)->heading);

	explain(sheet, STYLE_STRONG, "RECENT", help);
}

/* Those that every width shows come first. */
static void explain_columns(struct sheet *sheet, const struct list_spec *spec)
{
	g_autofree char *title = g_strdup_printf("Columns of %s", spec->title);
	g_auto(GStrv) words = choice_words(sheet->page.screen, spec);

	sheet_titled(sheet, BREADTH_WIDE, title);
	for (int optional = 0; optional <= 1; optional++) {
		for (char **word = words; *word; word++) {
			if (g_str_has_suffix(*word, "?") == optional)
				explain_column(sheet, spec, *word);
		}
	}
}

static void explain_signs(struct sheet *sheet)
{
	const struct theme *theme = &sheet->page.screen->theme;

	sheet_titled(sheet, BREADTH_WIDE, "Signs");
	explain(sheet, STYLE_STRONG, "-", "Unknown: the source cannot tell");
	explain(sheet, STYLE_STRONG, theme->charset == CHARSET_UTF8 ? "≥" : ">",
		"A lower bound: events were lost, or probes were shed");
	explain(sheet, STYLE_STRONG, theme->glyphs->mark, "A marked row");
	explain(sheet, STYLE_STRONG, "CPU bars", "");
	pen_text(&sheet->pen, STYLE_USER, "user ");
	pen_text(&sheet->pen, STYLE_SYSTEM, "system ");
	pen_text(&sheet->pen, STYLE_INTERRUPT, "interrupts ");
	pen_text(&sheet->pen, STYLE_UNKNOWN, "unknown (?)");
	explain(sheet, STYLE_STRONG, "CPU heat map",
		"A cell for each CPU, or for the busiest of a few; then the line's mean");
}

static void explain_keys(struct sheet *sheet)
{
	sheet_titled(sheet, BREADTH_WIDE, "Keys");
	for (const struct key_entry *entry = key_table; entry->names; entry++)
		explain(sheet, STYLE_KEY, entry->names, entry->help);
}

/* Leaves room for the columns on the first screen. */
static void list_main_keys(struct sheet *sheet)
{
	struct pen *pen = NULL;

	sheet_titled(sheet, BREADTH_WIDE, "Main keys; all of them follow below");
	for (const struct key_entry *entry = key_table; entry->names; entry++) {
		if (!entry->brief)
			continue;
		if (!pen || pen_room(pen) < (int)(strlen(entry->names) + strlen(entry->brief) + 1))
			pen = sheet_line(sheet);
		pen_text(pen, STYLE_KEY, entry->names);
		pen_printf(pen, STYLE_PLAIN, " %s", entry->brief);
		pen_split(pen, 3);
	}
}

static void draw_help(struct sheet *sheet)
{
	const struct screen *screen = sheet->page.screen;
	const struct view *view = all_views[screen->view];
	bool side_by_side = sheet_is_broad(sheet);

	if (side_by_side)
		explain_keys(sheet);
	else
		list_main_keys(sheet);
	if (sheet->topic)
		explain_columns(sheet, sheet->topic);
	for (int i = 0; screen->stack->len == 1 && i < VIEW_LIST_LIMIT && view->lists[i]; i++) {
		if (view->lists[i] != sheet->topic)
			explain_columns(sheet, view->lists[i]);
	}
	explain_signs(sheet);
	if (!side_by_side)
		explain_keys(sheet);
}

static bool act_in_help(struct sheet *sheet, struct command command)
{
	if (command.action != ACTION_HELP)
		return false;
	screen_pop(sheet->page.screen);
	return true;
}

void open_help(struct screen *screen)
{
	static const struct sheet_ops ops = {
		.draw = draw_help,
		.act = act_in_help,
		.hints = READING_HINTS,
	};
	const struct list_spec *list = screen_page(screen)->list;

	sheet_open(screen, &ops, scope_of(SCOPE_NONE, 0), "Help")->topic = list;
}

static void draw_findings(struct sheet *sheet)
{
	const struct snapshot *snapshot = sheet->snapshot;
	const GPtrArray *notices = sheet->page.screen->notices;

	sheet_titled(sheet, BREADTH_FULL, "Findings, worst first");
	if (!snapshot->finding_count)
		sheet_paragraph(sheet, STYLE_FAINT,
				snapshot->capabilities & CAPABILITY_SCHED
					? "Nothing looks wrong."
					: "Unknown: there are no scheduler events to judge by.");
	for (uint32_t i = 0; i < snapshot->finding_count; i++) {
		const struct finding *finding = &snapshot->findings[i];
		struct stop stop = { .id = i,
				     .scope = scope_of_actor(&finding->subject),
				     .name = finding->subject.name };

		pen_cell(sheet_stop(sheet, stop), STYLE_WARNING, finding->kind, NAME_WIDTH,
			 FIT_LEFT);
		sheet_hang(sheet, STYLE_PLAIN, finding->text);
	}
	if (notices->len)
		sheet_titled(sheet, BREADTH_FULL, "Notices, newest first");
	for (guint i = notices->len; i--;) {
		const struct notice *notice = notices->pdata[i];

		explain(sheet, STYLE_NOTICE, notice->topic, notice->text);
	}
}

void open_findings(struct screen *screen)
{
	static const struct sheet_ops ops = {
		.draw = draw_findings,
		.hints = "Esc back|Enter open the victim|" TIME_HINTS,
	};

	sheet_open(screen, &ops, scope_of(SCOPE_NONE, 0), "Findings");
}

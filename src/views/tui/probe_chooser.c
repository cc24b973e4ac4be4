/* SPDX-License-Identifier: MIT */
#include "views/tui/probe_chooser.h"

#include "base/patterns.h"
#include "base/span_spec.h"
#include "base/usdt_spec.h"
#include "cli/presets.h"
#include "cli/settings.h"
#include "views/builder.h"

#define PROBE_NAME_WIDTH 48

static void refresh_offers(struct screen *screen)
{
	g_clear_pointer(&screen->usdt_offers, g_ptr_array_unref);
	screen->usdt_offers = snapshot_queue_offered_probes(screen->snapshots);
}

static guint offer_count(const struct screen *screen)
{
	return screen->usdt_offers ? screen->usdt_offers->len : 0;
}

static bool is_offered(const struct screen *screen, const char *pattern)
{
	for (guint i = 0; i < offer_count(screen); i++)
		if (!fnmatch(pattern, ((struct usdt_offer *)screen->usdt_offers->pdata[i])->name,
			     0))
			return true;
	return false;
}

static bool is_timed(const struct screen *screen, const struct preset *preset)
{
	const char *const *spans = (const char *const *)screen->settings->spans;

	return spans && g_strv_contains(spans, preset->span);
}

static bool fits(const struct screen *screen, const struct preset *preset)
{
	g_auto(GStrv) ends = g_strsplit(preset->span, ",", 2);

	return ends[1] && is_offered(screen, ends[0]) && is_offered(screen, ends[1]);
}

static bool is_captured(const struct screen *screen, const char *name)
{
	char **specs = screen->settings->usdt_events;

	return usdt_specs_match(specs, name, false) && !usdt_specs_match(specs, name, true);
}

void probe_chooser_ask(struct screen *screen)
{
	const struct tui_page *page = screen_page(screen);

	if (page->opened_by != ACTION_TRACEPOINTS)
		screen->probed_pid = MAX(page->cursor_pid ?: page->sleep_stacks_pid, 0);
	screen->asked_for_probes = true;
	screen_request(screen, REQUEST_LIST_PROBES, screen->probed_pid);
}

/* ---- Drawing ---- */

static struct line_writer *draw_box(struct detail_page *detail, const char *name, bool ticked)
{
	struct line_writer *writer = detail_focus_line(
		detail, (struct focus_item){ .id = g_str_hash(name), .name = name });

	line_text(writer, STYLE_KEY, ticked ? "[x] " : "[ ] ");
	return writer;
}

static void draw_presets(struct detail_page *detail)
{
	const struct screen *screen = detail->page.screen;
	const GPtrArray *presets = screen->settings->presets;
	guint shown = 0;

	for (guint i = 0; presets && i < presets->len; i++) {
		const struct preset *preset = presets->pdata[i];

		if (!strcasestr(preset->title, detail->page.filter->str) ||
		    !(fits(screen, preset) || is_timed(screen, preset)))
			continue;
		if (!shown++)
			detail_titled_section(detail, SECTION_FULL,
					      "Presets: Enter times one, and shows the slowest");
		line_text(draw_box(detail, preset->name, is_timed(screen, preset)), STYLE_PLAIN,
			  preset->title);
	}
	/* The cursor stays in its section when this one appears. */
	detail->section += !shown;
}

static void draw_probes(struct detail_page *detail, bool in_process, const char *title)
{
	const struct screen *screen = detail->page.screen;
	guint shown = 0;

	for (guint i = 0; i < offer_count(screen); i++) {
		const struct usdt_offer *offer = screen->usdt_offers->pdata[i];

		if (offer->in_process != in_process ||
		    !strcasestr(offer->name, detail->page.filter->str))
			continue;
		if (!shown++)
			detail_titled_section(detail, SECTION_FULL, title);

		struct line_writer *writer =
			draw_box(detail, offer->name, is_captured(screen, offer->name));

		line_cell(writer, STYLE_PLAIN, offer->name,
			  MAX(PROBE_NAME_WIDTH, line_measure(writer, offer->name)), FIT_LEFT);
		line_printf(writer, STYLE_FAINT, " %s", offer->file);
	}
	detail->section += !shown;
}

void probe_chooser_draw_first(struct detail_page *detail)
{
	refresh_offers(detail->page.screen);
	draw_presets(detail);
}

void probe_chooser_draw_last(struct detail_page *detail)
{
	g_autofree char *title =
		g_strdup_printf("USDT probes of process %d", detail->page.screen->probed_pid);

	draw_probes(detail, true, title);
	draw_probes(detail, false, "USDT probes of the programs that run now");
}

char *probe_chooser_banner(struct screen *screen)
{
	const GPtrArray *presets = screen->settings ? screen->settings->presets : NULL;
	const struct preset *first = NULL;
	guint count = 0;

	if (!presets || screen->config->recorded || screen_notice(screen, "kernel"))
		return NULL;
	if (!screen->asked_for_probes)
		probe_chooser_ask(screen);
	refresh_offers(screen);
	for (guint i = 0; i < presets->len; i++) {
		const struct preset *preset = presets->pdata[i];

		if (is_timed(screen, preset))
			return g_strdup("Press e and Enter on a preset to see its slowest.");
		if (fits(screen, preset) && !count++)
			first = preset;
	}
	if (!first)
		return NULL;

	/* A title's first clause is enough here. */
	int length = (int)strcspn(first->title, ",");

	return count == 1 ? g_strdup_printf("Press e to time %.*s.", length, first->title)
			  : g_strdup_printf("Press e to time %.*s, or with %u more %s.", length,
					    first->title, count - 1,
					    count == 2 ? "preset" : "presets");
}

/* ---- Choosing ---- */

static void request_text(struct screen *screen, enum request_type type, const char *text)
{
	snapshot_queue_request(screen->snapshots, &(struct request){ .type = type, .text = text });
}

static void choose_preset(struct screen *screen, const struct preset *preset)
{
	if (!is_timed(screen, preset)) {
		request_text(screen, REQUEST_ADD_SPAN, preset->span);
		for (char **probe = preset->probes; probe && *probe; probe++)
			request_text(screen, REQUEST_ENABLE_USDT, *probe);
		preset_add_to(preset, &screen->settings->spans, &screen->settings->usdt_events);
	}
	/* The slowest of one interval would be gone before they could be read. */
	if (!screen->time_cursor.totals)
		time_cursor_toggle_totals(&screen->time_cursor);
	screen_pop(screen);
	open_list(screen, &list_slow_spans, scope_of(SCOPE_SPAN, id_of_text(preset->span)),
		  preset->title);
}

static void choose_probe(struct screen *screen, const char *name)
{
	if (is_captured(screen, name)) {
		screen_set_message(screen, "%s is captured until tracetop ends.", name);
		return;
	}
	request_text(screen, REQUEST_ENABLE_USDT, name);
	patterns_add(&screen->settings->usdt_events, name);
	screen_set_message(screen, "Capturing %s. Its events are in the Apps view (6).", name);
}

/* An item's name is the very string of its preset or its offer. */
bool probe_chooser_choose(struct screen *screen, const struct focus_item *item)
{
	const GPtrArray *presets = screen->settings->presets;

	for (guint i = 0; presets && i < presets->len; i++) {
		if (((struct preset *)presets->pdata[i])->name == item->name) {
			choose_preset(screen, presets->pdata[i]);
			return true;
		}
	}
	for (guint i = 0; i < offer_count(screen); i++) {
		if (((struct usdt_offer *)screen->usdt_offers->pdata[i])->name == item->name) {
			choose_probe(screen, item->name);
			return true;
		}
	}
	return false;
}

/* SPDX-License-Identifier: MIT */
#include "views/tui/theme.h"

#include <glib.h>
#include <langinfo.h>
#include <string.h>

#define OWN (-1) /* the terminal's own colour */

struct style_colors {
	short foreground;
	short background;
	attr_t attributes;
};

/*
 * Plain text keeps the terminal's colours. The rest are mid-tones that read on white and on black,
 * or bring their own background. Of the 8 basic colours only red and magenta do. The styles of
 * charts and of where time went are for bars, and never for words.
 */
static const struct {
	struct style_colors rich; /* of 256 colours */
	struct style_colors basic; /* of 8 */
	attr_t mono;
} palette[STYLE_COUNT] = {
	[STYLE_PLAIN] = { { OWN, OWN, 0 }, { OWN, OWN, 0 }, 0 },
	[STYLE_FAINT] = { { 244, OWN, 0 }, { OWN, OWN, A_DIM }, 0 },
	[STYLE_STRONG] = { { OWN, OWN, A_BOLD }, { OWN, OWN, A_BOLD }, A_BOLD },
	[STYLE_TITLE] = { { 32, OWN, A_BOLD }, { OWN, OWN, A_BOLD }, A_BOLD },
	[STYLE_KEY] = { { 32, OWN, A_BOLD }, { OWN, OWN, A_BOLD }, A_BOLD },
	[STYLE_HEADING] = { { 255, 240, 0 }, { COLOR_BLACK, COLOR_GREEN, 0 }, A_UNDERLINE },
	[STYLE_HEADING_SORTED] = { { 231, 25, A_BOLD },
				   { COLOR_BLACK, COLOR_CYAN, 0 },
				   A_UNDERLINE | A_BOLD },
	[STYLE_TAB_OPEN] = { { 231, 25, A_BOLD }, { COLOR_BLACK, COLOR_CYAN, 0 }, A_REVERSE },
	[STYLE_CURSOR] = { { 17, 110, 0 }, { COLOR_BLACK, COLOR_CYAN, 0 }, A_REVERSE },
	[STYLE_MARKED] = { { 163, OWN, A_BOLD }, { COLOR_MAGENTA, OWN, A_BOLD }, A_BOLD },
	[STYLE_BADGE] = { { 16, 214, A_BOLD }, { COLOR_BLACK, COLOR_YELLOW, 0 }, A_REVERSE },
	[STYLE_NOTICE] = { { 30, OWN, 0 }, { OWN, OWN, 0 }, 0 },
	[STYLE_WARNING] = { { 166, OWN, 0 }, { COLOR_MAGENTA, OWN, 0 }, A_BOLD },
	[STYLE_ALARM] = { { 196, OWN, A_BOLD }, { COLOR_RED, OWN, A_BOLD }, A_BOLD },
	[STYLE_CHART] = { { 32, OWN, 0 }, { COLOR_CYAN, OWN, 0 }, 0 },
	[STYLE_USER] = { { 34, OWN, 0 }, { COLOR_GREEN, OWN, 0 }, 0 },
	[STYLE_SYSTEM] = { { 32, OWN, 0 }, { COLOR_CYAN, OWN, 0 }, 0 },
	[STYLE_INTERRUPT] = { { 134, OWN, 0 }, { COLOR_MAGENTA, OWN, 0 }, 0 },
	[STYLE_WAIT] = { { 172, OWN, 0 }, { COLOR_YELLOW, OWN, 0 }, 0 },
	[STYLE_SLEEP] = { { 244, OWN, 0 }, { OWN, OWN, A_DIM }, 0 },
	[STYLE_BLOCKED] = { { 160, OWN, 0 }, { COLOR_RED, OWN, 0 }, 0 },
	[STYLE_UNKNOWN] = { { 244, OWN, 0 }, { OWN, OWN, 0 }, 0 },
	[STYLE_FLAME_PROGRAM] = { { 16, 209, 0 }, { COLOR_WHITE, COLOR_RED, 0 }, 0 },
	[STYLE_FLAME_LIBRARY] = { { 16, 222, 0 }, { COLOR_BLACK, COLOR_YELLOW, 0 }, 0 },
	[STYLE_FLAME_KERNEL] = { { 16, 150, 0 }, { COLOR_BLACK, COLOR_GREEN, 0 }, A_DIM },
	[STYLE_FLAME_ASLEEP] = { { 16, 153, 0 }, { COLOR_BLACK, COLOR_CYAN, 0 }, 0 },
	[STYLE_FLAME_OTHER] = { { 16, 250, 0 }, { COLOR_BLACK, COLOR_WHITE, 0 }, 0 },
	[STYLE_FLAME_MATCH] = { { 231, 127, A_BOLD },
				{ COLOR_WHITE, COLOR_MAGENTA, A_BOLD },
				A_BOLD },
	[STYLE_FLAME_CURSOR] = { { 231, 19, A_BOLD },
				 { COLOR_WHITE, COLOR_BLUE, A_BOLD },
				 A_REVERSE },
};

static const struct glyphs unicode_glyphs = {
	.levels = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
	.eighths = { "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" },
	.solid = "█",
	.dense = "▓",
	.medium = "▒",
	.light = "░",
	.meter = "|",
	.rule = "─",
	.edge = "│",
	.branch = "├",
	.last_branch = "└",
	.dot = "·",
	.ascending = "▲",
	.descending = "▼",
	.deeper = "›",
	.from = "←",
	.more = "…",
	.mark = "•",
};

static const struct glyphs ascii_glyphs = {
	.levels = { "_", ".", ":", "-", "=", "+", "*", "#" },
	.eighths = { "|", "|", "|", "|", "#", "#", "#", "#" },
	.solid = "#",
	.dense = "=",
	.medium = "x",
	.light = ".",
	.meter = "|",
	.rule = "-",
	.edge = "|",
	.branch = "|",
	.last_branch = "`",
	.dot = ".",
	.ascending = "^",
	.descending = "v",
	.deeper = ">",
	.from = "<",
	.more = "~",
	.mark = "*",
};

/* A hardware terminal knows no UTF-8, and the Linux console's fonts lack the partial blocks. */
static bool has_unicode(void)
{
	return !strcmp(nl_langinfo(CODESET), "UTF-8") && !g_str_has_prefix(termname(), "vt") &&
	       !g_str_has_prefix(termname(), "linux");
}

void theme_init(struct theme *theme)
{
	const char *no_color = g_getenv("NO_COLOR");

	theme->charset = has_unicode() ? CHARSET_UTF8 : CHARSET_ASCII;
	theme->glyphs = has_unicode() ? &unicode_glyphs : &ascii_glyphs;
	theme->colored = !(no_color && *no_color) && has_colors() && start_color() == OK &&
			 use_default_colors() == OK;
	for (int style = 0; style < STYLE_COUNT; style++) {
		/* With direct colour, numbers past 7 are shades of blue and no palette. */
		const struct style_colors *colors =
			COLORS == 256 ? &palette[style].rich : &palette[style].basic;

		theme->styles[style] = palette[style].mono;
		if (theme->colored && style != STYLE_PLAIN &&
		    init_pair(style, colors->foreground, colors->background) == OK)
			theme->styles[style] = COLOR_PAIR(style) | colors->attributes;
	}
}

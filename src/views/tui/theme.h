/* SPDX-License-Identifier: MIT */
/*
 * The styles, named by their meaning, and the glyphs that this terminal can show. The theme is part
 * of `struct screen` and constant after theme_init(). Main thread only.
 */
#pragma once

#include <curses.h>

#include "base/text.h"

enum style {
	STYLE_PLAIN,
	STYLE_FAINT, /* labels, zeroes and unknowns */
	STYLE_STRONG,
	STYLE_TITLE,
	STYLE_KEY, /* a key that can be pressed */
	STYLE_HEADING,
	STYLE_HEADING_SORTED,
	STYLE_TAB_OPEN,
	STYLE_CURSOR,
	STYLE_MARKED,
	STYLE_BADGE, /* the screen does not show the present */
	STYLE_NOTICE,
	STYLE_WARNING,
	STYLE_ALARM,
	STYLE_CHART,
	/* Where time went */
	STYLE_USER,
	STYLE_SYSTEM,
	STYLE_INTERRUPT,
	STYLE_WAIT,
	STYLE_SLEEP,
	STYLE_BLOCKED,
	STYLE_UNKNOWN,
	/* The boxes of the flame graph */
	STYLE_FLAME_PROGRAM,
	STYLE_FLAME_LIBRARY,
	STYLE_FLAME_KERNEL,
	STYLE_FLAME_ASLEEP,
	STYLE_FLAME_OTHER,
	STYLE_FLAME_MATCH,
	STYLE_FLAME_CURSOR,
	STYLE_COUNT
};

#define GLYPH_LEVELS 8

/* Each is one cell wide. */
struct glyphs {
	const char *levels[GLYPH_LEVELS]; /* from low to full height */
	const char *eighths[GLYPH_LEVELS]; /* from thin to full width */
	const char *solid;
	const char *dense;
	const char *medium;
	const char *light;
	const char *meter;
	const char *rule;
	const char *edge;
	const char *branch;
	const char *last_branch;
	const char *dot;
	const char *ascending;
	const char *descending;
	const char *deeper;
	const char *from;
	const char *more;
	const char *mark;
};

struct theme {
	attr_t styles[STYLE_COUNT];
	const struct glyphs *glyphs;
	bool colored;
	enum charset charset;
};

/* Call it once curses has started. */
void theme_init(struct theme *theme);

/* SPDX-License-Identifier: MIT */
/*
 * A sheet is a page that scrolls as a whole: sections, side by side where there is room, with a
 * cursor that visits the lines that lead somewhere. Its owner describes it afresh at every draw.
 */
#pragma once

#include "views/tui/view.h"

struct sheet;

struct sheet_ops {
	void (*draw)(struct sheet *sheet);
	/* May be NULL. Sees each command first, and is true if it has dealt with it. */
	bool (*act)(struct sheet *sheet, struct command command);
	const char *hints; /* NULL for those of a drill-down */
};

/* A line that the cursor can be on. */
struct stop {
	uint64_t id; /* the same at every draw, and unique in its section */
	const struct list_spec *list; /* Enter opens its `row`, or else all of it for the `scope` */
	struct rows *rows;
	const struct row *row;
	struct scope scope; /* without a list, the subject that Enter opens */
	const char *name; /* lasts until the next draw */

	int section;
	int line;
	int x;
	int width;
};

struct sheet {
	struct page page;
	struct scope subject;
	/* What is drawn: the one shown, unless the owner says otherwise */
	struct snapshot *snapshot;
	struct snapshot *pinned; /* for the owner, and released with the sheet */
	const void *topic; /* for the owner */
	struct area area;

	const struct sheet_ops *ops;
	GArray *stops;
	GPtrArray *rows;
	GHashTable *trends;
	struct pen pen;
	struct area box; /* of the open section; `y` is its next line */
	int section;
	int band_top; /* sections that stand side by side are a band */
	int band_used;
	int length;
	int scroll;
	int cursor; /* the index of a stop, or -1 */
	struct stop cursor_stop;
};

enum breadth {
	BREADTH_NARROW, /* half of 80 columns */
	BREADTH_WIDE,
	BREADTH_FULL,
};

struct sheet *sheet_open(struct screen *screen, const struct sheet_ops *ops, struct scope subject,
			 const char *title);
/* The stop that has the cursor, or NULL. */
const struct stop *sheet_cursor(const struct sheet *sheet);

/* ---- While drawing. A pen lasts until the next line begins, and rows until the next draw. ---- */

void sheet_section(struct sheet *sheet, enum breadth breadth);
/* Begins a section with a title on a rule. */
void sheet_titled(struct sheet *sheet, enum breadth breadth, const char *title);
struct pen *sheet_line(struct sheet *sheet);
struct pen *sheet_stop(struct sheet *sheet, struct stop stop);
void sheet_paragraph(struct sheet *sheet, enum style style, const char *raw);
/* Goes on with a paragraph on the current line, and indents its further lines as far. */
void sheet_hang(struct sheet *sheet, enum style style, const char *raw);

struct rows *sheet_rows(struct sheet *sheet, const struct table *table, struct scope scope);
/* The sheet takes the rows over, and returns them. */
struct rows *sheet_keep(struct sheet *sheet, struct rows *rows);
struct trend *sheet_trend(struct sheet *sheet, const struct table *table, struct scope scope,
			  const char *key);

/* Whether two wide sections stand side by side. */
bool sheet_is_broad(const struct sheet *sheet);

static inline bool sheet_is_roomy(const struct sheet *sheet)
{
	return sheet->area.height >= 30;
}

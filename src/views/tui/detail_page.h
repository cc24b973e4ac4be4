/* SPDX-License-Identifier: MIT */
/*
 * A detail page is a page that scrolls as a whole. It consists of sections, side by side where
 * there is room, and has a cursor that visits its focus items. `detail_ops.draw` lays it out anew
 * at every draw. The screen's stack owns the page. Main thread only.
 */
#pragma once

#include "views/tui/view.h"

struct detail_page;

struct detail_ops {
	void (*draw)(struct detail_page *detail);
	/* May be NULL. Gets each command first, and returns true if it has handled it. */
	bool (*act)(struct detail_page *detail, struct key_command command);
	bool (*take_key)(struct detail_page *detail, int key); /* as in struct page_ops */
	void (*release)(struct detail_page *detail); /* may be NULL; frees `data` */
	const char *hints; /* NULL for those of a drill-down */
};

/* A line that the cursor can be on. */
struct focus_item {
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

struct detail_page {
	struct tui_page page;
	struct scope subject;
	/* The time cursor's snapshot, unless `draw` replaces it with `pinned`. */
	struct snapshot *snapshot;
	struct snapshot *pinned; /* a reference that `draw` may keep; freed with the page */
	const struct list_spec *subject_list; /* the list that a help page or a chooser is about */
	void *data; /* of its `ops` */
	struct area area;
	int first_focus; /* `draw` may set the index of the focus item that the cursor starts on */

	const struct detail_ops *ops;
	GArray *focus_items;
	GPtrArray *rows;
	GHashTable *trends;
	struct line_writer writer;
	struct area box; /* of the open section; `y` is its next line */
	int section;
	int section_row_top; /* the first line of the current row of sections */
	int section_row_used;
	int length;
	int scroll;
	int cursor; /* an index into focus_items, or -1 */
	struct focus_item cursor_item;
};

enum section_width {
	SECTION_NARROW, /* half of 80 columns */
	SECTION_WIDE,
	SECTION_FULL,
};

struct detail_page *detail_open(struct screen *screen, const struct detail_ops *ops,
				struct scope subject, const char *title);
/* Makes a page without showing it, as a view's new_page() does. */
struct detail_page *detail_new(struct screen *screen, const struct detail_ops *ops,
			       struct scope subject);
/* The focus item that has the cursor, or NULL. */
const struct focus_item *detail_cursor(const struct detail_page *detail);

/* ---- For `draw`. A writer is valid until the next line, and rows until the next draw. ---- */

void detail_section(struct detail_page *detail, enum section_width size);
/* Begins a section with a title on a rule. */
void detail_titled_section(struct detail_page *detail, enum section_width size, const char *title);
struct line_writer *detail_line(struct detail_page *detail);
struct line_writer *detail_focus_line(struct detail_page *detail, struct focus_item focus);
void detail_paragraph(struct detail_page *detail, enum style style, const char *raw);
/* Wraps text from the current position, with a hanging indent at that column. */
void detail_wrap(struct detail_page *detail, enum style style, const char *raw);

struct rows *detail_rows(struct detail_page *detail, const struct table *table, struct scope scope);
/* The page takes ownership of the rows, and returns them. */
struct rows *detail_keep(struct detail_page *detail, struct rows *rows);
struct trend *detail_trend(struct detail_page *detail, const struct table *table,
			   struct scope scope, const char *key);

/* Whether two wide sections stand side by side. */
bool detail_is_wide(const struct detail_page *detail);

static inline bool detail_is_tall(const struct detail_page *detail)
{
	return detail->area.height >= 30;
}

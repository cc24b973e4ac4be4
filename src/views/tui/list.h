/* SPDX-License-Identifier: MIT */
/* One scrolling list with a cursor. It keeps its rows until the snapshot or a choice changes. */
#pragma once

#include "views/tui/grid.h"

/* Set the first three and leave the rest zeroes. */
struct list {
	struct screen *screen;
	const struct list_spec *spec;
	struct scope scope;

	struct grid grid; /* its rows are NULL before the first refresh */
	char *recipe; /* all that the rows depend on, but for the snapshot */
	struct area area; /* where it was last drawn, heading included */
	uint32_t top;
	uint32_t cursor;
	bool anchored; /* the cursor is on the row `cursor_id`, rather than on whichever is first */
	uint64_t cursor_id;
};

void list_clear(struct list *list);
/* Brings the rows up to date with the snapshot that is shown. */
void list_refresh(struct list *list, const char *filter);
void list_draw(struct list *list, struct area area, bool focused);

static inline uint32_t list_count(const struct list *list)
{
	return list->grid.rows ? list->grid.rows->count : 0;
}

void list_move_to(struct list *list, int64_t index);
void list_act(struct list *list, struct command command);
void list_click(struct list *list, int y, int x, bool focused);

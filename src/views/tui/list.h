/* SPDX-License-Identifier: MIT */
/*
 * One scrolling list with a cursor, embedded in a page of panes.c. It owns its rows, and rebuilds
 * them only when the snapshot, the filter or a choice changes. Main thread only.
 */
#pragma once

#include "views/tui/grid.h"

/* Set the first three and leave the rest zeroes. */
struct list_pane {
	struct screen *screen;
	const struct list_spec *spec;
	struct scope scope;

	const struct table *table; /* of the last refresh */
	struct grid grid; /* its rows are NULL before a refresh, and while the view is hidden */
	char *cache_key; /* everything that the rows depend on, other than the snapshot */
	struct area area; /* where it was last drawn, heading included */
	uint32_t top;
	uint32_t cursor;
	bool anchored; /* the cursor is on the row `cursor_id`, rather than on whichever is first */
	uint64_t cursor_id;
};

void list_clear(struct list_pane *list);
/* Brings the rows up to date with the snapshot that is shown. */
void list_refresh(struct list_pane *list, const char *filter);
void list_draw(struct list_pane *list, struct area area, bool focused);

static inline uint32_t list_count(const struct list_pane *list)
{
	return list->grid.rows ? list->grid.rows->count : 0;
}

void list_move_to(struct list_pane *list, int64_t index);
void list_act(struct list_pane *list, struct key_command command);
void list_click(struct list_pane *list, int y, int x, bool focused);

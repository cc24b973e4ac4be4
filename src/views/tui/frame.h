/* SPDX-License-Identifier: MIT */
/*
 * Draws the header above the page and the footer below it, from `struct screen`. It has no state of
 * its own. Main thread only.
 */
#pragma once

#include "views/tui/page.h"

/* Draws the whole screen, page included, without sending it to the terminal. */
void frame_draw(struct screen *screen);

/* Also gives a tab to each view that has content for the first time. */
void tabs_draw(struct screen *screen, struct line_writer *writer);
/* The view whose tab is at this column, or -1. */
int tabs_view_at(const struct screen *screen, int x);

void footer_draw(const struct screen *screen, struct line_writer *writer);

/* These draw from the top of the area, and return how many lines they took. */
int header_draw_status(const struct screen *screen, struct area area);
int header_draw_cpus(const struct screen *screen, struct area area);
int header_draw_machine(const struct screen *screen, struct area area);
int header_draw_messages(const struct screen *screen, struct area area);

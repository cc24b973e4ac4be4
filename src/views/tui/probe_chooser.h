/* SPDX-License-Identifier: MIT */
/*
 * The presets and the USDT probes on the page of the key e, and the line that offers presets in the
 * Apps view. Main thread only.
 */
#pragma once

#include "views/tui/detail_page.h"

/* Asks the capture which probes there are. Those of the process under the cursor will come first.
 */
void probe_chooser_ask(struct screen *screen);
/* Each adds sections to the page, if there is anything to offer. */
void probe_chooser_draw_first(struct detail_page *detail);
void probe_chooser_draw_last(struct detail_page *detail);
/* Captures the item, and returns true, if it is a preset or a probe. */
bool probe_chooser_choose(struct screen *screen, const struct focus_item *item);

/* A view's `banner`. The first call asks for the probes. */
char *probe_chooser_banner(struct screen *screen);

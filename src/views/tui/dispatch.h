/* SPDX-License-Identifier: MIT */
/* Applies keys and mouse events to the screen. It has no state of its own. Main thread only. */
#pragma once

#include "views/tui/page.h"
#include "views/tui/terminal.h"

/* The screen must have been drawn since it last changed. */
void dispatch_input(struct screen *screen, const struct terminal_input *input);
void dispatch_command(struct screen *screen, struct key_command command);

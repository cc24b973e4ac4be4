/* SPDX-License-Identifier: MIT */
/* What keys and the mouse do. */
#pragma once

#include "views/tui/page.h"
#include "views/tui/terminal.h"

/* The screen must have been drawn since it last changed. */
void dispatch_input(struct screen *screen, const struct input *input);
void dispatch_command(struct screen *screen, struct command command);

/* SPDX-License-Identifier: MIT */
/* Saves what is on the screen, and the findings in full, as a text file. Main thread only. */
#pragma once

#include "views/tui/page.h"

/* Makes a new file in the current directory. Returns its name for the caller to free, or NULL. */
char *screen_text_save(const struct screen *screen, GError **error);

/* SPDX-License-Identifier: MIT */
/* A mark is on a thread, a process or another subject, so it shows on their rows in every view. */
#pragma once

#include "views/table.h"

GArray *marks_new(void);
bool marks_hold(const GArray *marks, const struct row *row);
void marks_toggle(GArray *marks, const struct row *row);

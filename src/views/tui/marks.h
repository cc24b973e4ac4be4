/* SPDX-License-Identifier: MIT */
/*
 * The rows that the user has marked. A mark is on a subject, such as a thread or a process, so it
 * shows on that subject's rows in every view. The screen owns the array. Main thread only.
 */
#pragma once

#include "views/table.h"

GArray *marks_new(void);
bool marks_contain(const GArray *marks, const struct row *row);
void marks_toggle(GArray *marks, const struct row *row);

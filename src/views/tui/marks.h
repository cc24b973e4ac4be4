/* SPDX-License-Identifier: MIT */
/*
 * The rows that the user has marked. A mark is on a subject, such as a thread or a process, so it
 * shows on that subject's rows in every view. The screen owns the array. Main thread only.
 */
#pragma once

#include "views/table.h"

/* The thread or else the process that a row is about; failing those, its subject. */
struct scope row_task(const struct row *row);

GArray *marks_new(void);
struct scope marks_subject(const GArray *marks, guint index);
bool marks_contain(const GArray *marks, const struct row *row);
void marks_toggle(GArray *marks, const struct row *row);

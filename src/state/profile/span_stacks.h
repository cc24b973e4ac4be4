/* SPDX-License-Identifier: MIT */
/*
 * Finds where the slowest instances of spans ran and slept. The arrays are of struct span_stacks,
 * and hold a reference to each stack. The profile tracker owns them, on the capture thread.
 */
#pragma once

#include "state/model/model.h"
#include "state/public/profile_report.h"

GArray *span_stacks_new(void);
void span_stacks_find(GArray *spans, const struct model *model, const struct app_report *apps);
/* Adds an interval's to those of the totals, of which only the longest stay. */
void span_stacks_keep_longest(GArray *longest, const GArray *spans);

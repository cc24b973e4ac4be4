/* SPDX-License-Identifier: MIT */
/*
 * The spans table: a row for each process and --span, and for each function that it has traced.
 * Each row belongs to its struct app_process, and is used on the capture thread.
 */
#pragma once

#include "state/apps/app_state.h"

/*
 * `index` is that of a --span, or `function_index` for the function at `address`. If the span is
 * among its row's slowest, this returns that copy, for the caller to give a text.
 */
struct span_instance *span_rows_add(struct apps *apps, struct app_process *process, uint32_t index,
				    uint64_t address, const struct span_instance *span);
void span_rows_move(struct apps *apps, struct app_process *into, struct app_process *from);
/* Gives a binary to the functions that were timed before their process had reported it. */
void span_rows_locate(struct apps *apps);
void span_rows_report(struct apps *apps, enum app_period period, struct app_report *report);
void span_rows_next_interval(struct apps *apps, bool keep);

/* SPDX-License-Identifier: MIT */
/*
 * The sections of drill-downs that show stacks. Each is left out if it has nothing to show. Main
 * thread only.
 */
#pragma once

#include "views/tui/widgets.h"

struct callstack;

/* One stack, innermost first. It may be NULL. */
void widget_stack(struct detail_page *detail, const char *title, const struct callstack *stack);

/* These two are of a thread, a process, a command or a cgroup. */
void widget_functions(struct detail_page *detail, struct row_ref task);
/* It also asks for the stacks of that process's sleeps, for as long as the page is open. */
void widget_sleep_stacks(struct detail_page *detail, struct row_ref task);

/* Where the root of the chain was, which matters most, and then where each link waited. */
void widget_stall_stacks(struct detail_page *detail, const struct stall *stall);
/* Where the slowest instance that has stacks ran and slept. */
void widget_span_stacks(struct detail_page *detail, const struct span_record *span);

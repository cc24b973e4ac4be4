/* SPDX-License-Identifier: MIT */
/* Opens the flame graph as a drill-down. As a view it is view_flame. Main thread only. */
#pragma once

#include "views/tui/detail_page.h"

/* `kinds` is a set of PROFILE_KINDS_*. `search` may be NULL. */
void open_flame_graph(struct screen *screen, struct scope scope, unsigned int kinds,
		      const char *search);
/* For a page about a thread, a process, a command or a cgroup: F opens that subject's graph. */
bool take_flame_key(struct detail_page *detail, int key);
/* Why the shown snapshot has no stacks at all, or NULL if it may have some. */
const char *why_no_stacks(const struct screen *screen);

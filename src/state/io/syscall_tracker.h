/* SPDX-License-Identifier: MIT */
/*
 * Counts and times each thread's syscalls and the file I/O that they do, and moves its CPU between
 * user and system time. It owns the table of file handles, and runs on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops syscall_tracker;

/*
 * A fast path for EVENT_SYSCALL_ENTER and EVENT_SYSCALL_EXIT, which link-time optimization inlines
 * into the event loop. Returns true if it took the next event, which is before `end`, as well.
 */
bool syscall_tracker_take(void *self, struct model *model, struct cpu *cpu,
			  const struct event *event, const struct event *end);

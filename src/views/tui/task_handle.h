/* SPDX-License-Identifier: MIT */
/*
 * A handle on a live process or thread of this machine, through which the screen signals and
 * renices it. It holds a pidfd, so it never reaches another process that is given the same id. The
 * caller owns it. Main thread only.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct task_handle {
	int32_t pid;
	int32_t tid; /* of the one thread to renice, or negative for all */
	int pidfd;
	int threads_fd; /* /proc/PID/task */
};

/*
 * `started_ns` is the start of the process that is meant, on clock_now_ns()'s clock. If the pid is
 * now that of a process that started later, the one that is meant has exited, and this fails.
 */
bool task_handle_open(struct task_handle *handle, int32_t pid, int32_t tid, uint64_t started_ns,
		      GError **error);
void task_handle_close(struct task_handle *handle);

/* All errors give only the cause, for the caller to prefix. A signal goes to the whole process. */
bool task_handle_signal(const struct task_handle *handle, int signal, GError **error);
bool task_handle_get_nice(const struct task_handle *handle, int *nice, GError **error);
bool task_handle_set_nice(const struct task_handle *handle, int nice, GError **error);

/* SPDX-License-Identifier: MIT */
/*
 * The process that runs COMMAND. The main thread starts it and owns the struct; between
 * capture_start() and capture_join() only the capture thread uses it.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>

struct child {
	pid_t pid; /* 0 before it starts and once it has been reaped */
	int exit_status;
};

/* Returns whether the child has ended. It does not wait. */
static inline bool child_reap(struct child *child)
{
	int status;

	if (child->pid && waitpid(child->pid, &status, WNOHANG) == child->pid) {
		child->exit_status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		child->pid = 0;
	}
	return !child->pid;
}

static inline void child_signal(const struct child *child, int signal)
{
	if (child->pid)
		kill(child->pid, signal);
}

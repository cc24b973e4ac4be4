/* SPDX-License-Identifier: MIT */
/*
 * Which processes the state machine wants to have read from /proc. The process tracker makes the
 * arrays on the capture thread. They never change afterwards, so a worker may hold references.
 */
#pragma once

#include <glib.h>

#include "event/event.h"

/* Any user who has a range of uids can make up users. Those past this are shown by number. */
#define PROCESS_USER_LIMIT 4096

struct process_want {
	int32_t tid; /* of a live thread: the leader, unless that has exited */
	int32_t pid;
	int32_t local_tid;
	int32_t local_pid;
	char comm[COMM_SIZE]; /* the thread's */
	bool wants_cmdline;
	bool is_kernel_thread;
	bool wants_only_cpu_time;
	bool is_idle; /* it has not run since it was last wanted */
	char *cmdline; /* a reference to the label that the state has, or NULL */
	char *cgroup; /* likewise */
};

struct process_wants {
	uint64_t time_ns; /* for the events that answer */
	GArray *processes; /* of struct process_want, the most urgent first */
	bool has_all_that_ran; /* since the last wants; and no thread has exited meanwhile */
	GArray *uids; /* of uint32_t: users that have no name yet */
};

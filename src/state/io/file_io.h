/* SPDX-License-Identifier: MIT */
/*
 * Finds the files that a syscall works on, by the handles in its event, and counts the bytes that
 * it moves. The syscall tracker owns the handles, and calls this on the capture thread.
 */
#pragma once

#include "state/model/traced_thread.h"

#define UNNAMED_FDS 1024

/* All zeroes is empty. */
struct file_handles {
	struct intmap by_handle;
	struct open_file *unnamed[UNNAMED_FDS + 1]; /* by fd; the higher fds share the last */
};

/* False if the table is full. */
bool file_handles_define(struct file_handles *files, const struct event *event);
void file_handles_clear(struct file_handles *files);

/* At the entry of the thread's syscall: takes references to its files. */
void file_io_resolve(struct file_handles *files, struct thread *thread);
/* At the exit: counts the I/O, and releases the files. */
void file_io_count(struct thread *thread, const struct event *exit, uint64_t duration_ns);
/* Both at once, for an entry whose exit is the next event. */
void file_io_count_pair(struct file_handles *files, struct thread *thread,
			const struct syscall_class *syscall, const struct event *enter,
			uint64_t duration_ns);
/* Counts an EVENT_ASYNC_IO of this thread. */
void file_io_count_async(struct file_handles *files, struct thread *thread,
			 const struct event *event);

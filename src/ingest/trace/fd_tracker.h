/* SPDX-License-Identifier: MIT */
/*
 * Keeps the fd table of each process of a trace, so that its syscall events can carry file handles.
 * The caller reports every change to an fd, and shows the tracker the events that say which thread
 * runs on each CPU and which process it belongs to. The thread that reads the trace owns it.
 */
#pragma once

#include "base/syscalls.h"
#include "ingest/source.h"
#include "ingest/trace/trace_batch.h"

/* Recordings of format 1 store these values. */
enum fd_change_op {
	FD_CHANGE_OPEN, /* a relative `path` starts at the directory `other`, if that is an fd */
	FD_CHANGE_CLOSE, /* the fds from `fd` to `other` */
	FD_CHANGE_DUP, /* `fd` becomes a copy of `other` */
	FD_CHANGE_CLOEXEC, /* only the flag changes */
};

struct fd_change {
	uint8_t op;
	uint8_t kind; /* enum file_kind */
	bool cloexec;
	int32_t pid; /* or ID_UNKNOWN for the process that runs on the CPU */
	int32_t fd;
	int32_t other;
	const char *path;
};

struct fd_tracker;

struct fd_tracker *fd_tracker_new(void);
void fd_tracker_free(struct fd_tracker *tracker);
/* Gives a notice if the limits on fds and handles have left some files without a name. */
void fd_tracker_report(const struct fd_tracker *tracker, struct source_host *host);

/* Ignores events that are not about switches, threads, loss or handles of other origin. */
void fd_tracker_follow(struct fd_tracker *tracker, const struct event *event);
void fd_tracker_change(struct fd_tracker *tracker, uint16_t cpu, const struct fd_change *change);

/*
 * The handle of an fd of the thread on the batch's CPU, or 0 if its file is not known. A new handle
 * adds its EVENT_FILE to the batch, so the syscall's own event must be added afterwards.
 */
uint32_t fd_tracker_handle(struct fd_tracker *tracker, int32_t fd, struct trace_batch *batch);

/* The same for the fd in argument `arg`, which may be SYSCALL_NO_FD. */
static inline uint32_t fd_tracker_arg_handle(struct fd_tracker *tracker, const int32_t *args,
					     int8_t arg, struct trace_batch *batch)
{
	return arg < 0 ? 0 : fd_tracker_handle(tracker, args[arg], batch);
}

/* SPDX-License-Identifier: MIT */
/*
 * Finds the path of each fd for the perf source, whose tracepoints show only fd numbers. The path
 * has to be read from /proc later, when the fd may already name another file. So a new fd's
 * EVENT_FILE is buffered without a path, and gets one only if the syscalls up to the time of that
 * read show that the fd did not change. The source holds the merge back until then.
 *
 * The perf decoder owns it, on the capture thread.
 */
#pragma once

#include "event/event_queue.h"
#include "ingest/fd_table.h"
#include "ingest/perf/procfs.h"

struct perf_files {
	struct fd_pool pool;
	struct event_queue *output;
	const struct procfs *procfs;
	GPtrArray *lookups; /* the files whose EVENT_FILE waits for a path, oldest first */
	uint64_t due_ns; /* perf_files_confirm() has nothing to do up to this time */
	uint32_t renames; /* successful renames so far; each one makes all known paths suspect */
};

/* The thread that uses an fd, and where and when. */
struct perf_fd_use {
	struct fd_table *table;
	int32_t local_tid;
	uint16_t cpu;
	uint64_t time_ns;
};

void perf_files_init(struct perf_files *files, struct event_queue *output,
		     const struct procfs *procfs);
/* Call it after the last fd table has been freed. */
void perf_files_clear(struct perf_files *files);

/*
 * The table for a fork or unshare. If a table's fds may have changed unseen, add 1 to its
 * `generation`: each fd is then looked up again at its next use.
 */
struct fd_table *perf_files_copy_table(const struct fd_table *table);

/* The fd's handle, or 0. Pushes at most one event. `kind` is what the syscall implies. */
uint32_t perf_files_handle(const struct perf_fd_use *usage, int32_t fd, enum file_kind kind);

/* Accepts the paths that were read before `decoded_ns`, up to which all syscalls are decoded. */
void perf_files_confirm(struct perf_files *files, uint64_t decoded_ns);
/* Confirms, then reads new paths. Returns the time of the first waiting event, or UINT64_MAX. */
uint64_t perf_files_resolve(struct perf_files *files, uint64_t decoded_ns);
/* Releases every waiting EVENT_FILE without a path. */
void perf_files_cancel_lookups(struct perf_files *files);

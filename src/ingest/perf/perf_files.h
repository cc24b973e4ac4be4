/* SPDX-License-Identifier: MIT */
/*
 * Finds the path of each fd for the perf source, whose tracepoints show only fd numbers. The path
 * has to be read from /proc later, when the fd may already name another file. So a new fd's
 * EVENT_FILE is buffered without a path, and gets one only if the syscalls up to the time of that
 * read show that the fd did not change. The source holds the merge back until then.
 *
 * A worker reads /proc. The perf decoder owns the struct, and calls these functions on the capture
 * thread.
 */
#pragma once

#include "base/worker.h"
#include "event/event_queue.h"
#include "ingest/fd_table.h"
#include "ingest/perf/procfs.h"

struct perf_files {
	struct fd_pool pool;
	struct event_queue *output;
	const struct procfs *procfs; /* NULL until the worker has started */
	struct worker worker;
	uint64_t sent_ns; /* when the worker was given its batch, or 0 if it has none */
	uint64_t overload_count; /* uses of fds that a limit left without a path */
	struct fd_file unknown_socket;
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

void perf_files_init(struct perf_files *files, struct event_queue *output);
bool perf_files_start(struct perf_files *files, const struct procfs *procfs, GError **error);
/*
 * Call it after the last fd table has been freed. False if the worker is blocked: neither `files`
 * nor its procfs may then be freed.
 */
bool perf_files_clear(struct perf_files *files);

/*
 * The table for a fork or unshare. If a table's fds may have changed unseen, add 1 to its
 * `generation`: each fd is then looked up again at its next use.
 */
struct fd_table *perf_files_copy_table(const struct fd_table *table);

/* The fd's handle, or 0. Pushes at most one event. `kind` is what the syscall implies. */
uint32_t perf_files_handle(const struct perf_fd_use *usage, int32_t fd, enum file_kind kind);

/* The one handle for all sockets whose fds are not known. Pushes at most one event. */
uint32_t perf_files_unknown_socket(struct perf_files *files, uint64_t time_ns);

/* Takes the worker's batch, if it is done by the deadline. Call it before decoding further. */
void perf_files_take_paths(struct perf_files *files, uint64_t deadline_ns);
/* Accepts the paths that were read before `decoded_ns`, up to which all syscalls are decoded. */
void perf_files_confirm(struct perf_files *files, uint64_t decoded_ns);
/* Confirms, and gives the worker new fds. Returns the time of the first waiting event, or
 * UINT64_MAX. */
uint64_t perf_files_resolve(struct perf_files *files, uint64_t decoded_ns);
/* Releases every waiting EVENT_FILE without a path, and returns how many there were. */
uint32_t perf_files_cancel_lookups(struct perf_files *files);

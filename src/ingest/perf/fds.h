/* SPDX-License-Identifier: MIT */
/*
 * Which file an fd is, for a source that sees syscalls' numbers but no memory. A path can only be
 * had from /proc, later, when the fd may be another file. So the EVENT_FILE of a new fd goes into
 * the backlog without a path, and gets one if the syscalls up to the time of the look show that the
 * fd was left alone. The merge is held back for that long.
 */
#pragma once

#include "base/intmap.h"
#include "ingest/perf/backlog.h"
#include "ingest/perf/procfs.h"

struct fd_map;

struct fds {
	struct backlog *backlog;
	const struct procfs *procfs;
	GPtrArray *lookups; /* the files that wait, oldest first */
	GQueue free_handles;
	uint32_t last_handle;
	uint64_t due_ns; /* fds_confirm() has nothing to do up to this time */
	uint32_t renames; /* seen so far */
};

/* Who uses an fd, and when. */
struct fd_user {
	struct fd_map *table;
	int32_t local_tid;
	uint16_t cpu;
	uint64_t time_ns;
};

void fds_init(struct fds *fds, struct backlog *backlog, const struct procfs *procfs);
/* After the last table has gone. */
void fds_clear(struct fds *fds);

/* Empty, or with `parent` a copy of that one. */
struct fd_map *fd_map_new(struct fds *fds, const struct fd_map *parent);
struct fd_map *fd_map_ref(struct fd_map *table);
void fd_map_unref(struct fd_map *table);
bool fd_map_is_shared(const struct fd_map *table);
void fd_map_close(struct fd_map *table, uint32_t first, uint32_t last);
void fd_map_dup(struct fd_map *table, int32_t from, int32_t to);
/* Its fds may have changed unseen, and are to be looked up again as they are used. */
void fd_map_doubt(struct fd_map *table);

/* The fd's handle, or 0. Pushes at most one event. `kind` is what the syscall implies. */
uint32_t fds_use(const struct fd_user *user, int32_t fd, enum file_kind kind);

/* Names the fds that were looked up before `decoded_ns`, up to which all syscalls are known. */
void fds_confirm(struct fds *fds, uint64_t decoded_ns);
/* Also looks up the new fds. Returns the time of the first event that waits, or UINT64_MAX. */
uint64_t fds_settle(struct fds *fds, uint64_t decoded_ns);
/* Leaves all that wait without a path. */
void fds_give_up(struct fds *fds);

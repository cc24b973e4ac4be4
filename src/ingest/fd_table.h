/* SPDX-License-Identifier: MIT */
/*
 * A model of the kernel's fd tables, for a source that sees only fd numbers and must give its
 * syscall events file handles (see EVENT_FILE). As in the kernel, duplicated and inherited fds
 * refer to one open file, and several tasks may share one table.
 *
 * The source embeds struct fd_file at the start of its own record of an open file, which it
 * allocates with g_malloc(). Files and tables are reference counted, and must all be gone before
 * their pool is cleared. A pool, with its files and tables, belongs to one thread at a time.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/intmap.h"

struct fd_file {
	uint32_t refs;
	uint32_t handle; /* 0 until fd_file_assign_handle() */
};

struct fd_table {
	struct fd_pool *pool;
	uint32_t refs;
	uint32_t generation; /* for the source's own use; a copy of the table inherits it */
	struct intmap files; /* struct fd_file, by fd */
	struct intmap cloexec; /* the set of fds that exec closes */
};

/* What the tables of one source have in common. Start from zeroes and set the first two members. */
struct fd_pool {
	uint32_t handle_limit;
	/* Optional. Called when `fd` stops referring to `file`, before the reference is dropped. */
	void (*on_close)(struct fd_table *table, uint32_t fd, struct fd_file *file);
	GQueue free_handles;
	uint32_t last_handle;
};

void fd_pool_clear(struct fd_pool *pool);

/* Returns false if all `handle_limit` handles are in use. */
bool fd_file_assign_handle(struct fd_pool *pool, struct fd_file *file);
/* Dropping the last reference frees the file and its handle. `file` may be NULL. */
void fd_file_release(struct fd_pool *pool, struct fd_file *file);

/* Each of these three returns a reference that fd_table_release() drops. */
struct fd_table *fd_table_new(struct fd_pool *pool);
struct fd_table *fd_table_copy(const struct fd_table *table);
struct fd_table *fd_table_share(struct fd_table *table);
/* `table` may be NULL. */
void fd_table_release(struct fd_table *table);
/* Trades the caller's reference for one to an unshared table without the close-on-exec fds. */
struct fd_table *fd_table_exec(struct fd_table *table);

static inline struct fd_file *fd_table_get(const struct fd_table *table, uint32_t fd)
{
	return intmap_get(&table->files, fd);
}

/* Makes `fd` refer to `file`, and takes a reference. A NULL file closes the fd. */
void fd_table_set(struct fd_table *table, uint32_t fd, struct fd_file *file, bool cloexec);
void fd_table_set_cloexec(struct fd_table *table, uint32_t fd, bool cloexec);
/* Closes the fds from `first` to `last`, both included. */
void fd_table_close(struct fd_table *table, uint32_t first, uint32_t last);

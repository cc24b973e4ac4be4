/* SPDX-License-Identifier: MIT */
/* What /proc says of threads and their files. Its ids are local ones, of our own pid namespace. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "event/event.h"

struct procfs {
	int fd;
	bool namespaced; /* we are not in the root pid namespace */
	bool root_cgroups; /* its cgroup paths start at the true root */
	bool has_cgroups; /* of version 2 */
};

/* Mounts a private /proc if the usual one belongs to another pid namespace. */
bool procfs_open(struct procfs *procfs, GError **error);
void procfs_close(struct procfs *procfs);

struct proc_thread {
	/* Has only the local ids, and no syscall id or cgroup. `affinity` points below. */
	struct task_info info;
	long syscall; /* its number, if facts.call.has_args */
	bool compat; /* a 32-bit program on a 64-bit kernel */
	char affinity[256];
	char cgroup[PATH_MAX]; /* empty if unknown */
};

/* False if it has exited or is a zombie. */
bool procfs_read_thread(const struct procfs *procfs, int32_t tid, struct proc_thread *thread);
/* Parses the text of a stat file, with the same result. */
bool procfs_parse_stat(const char *text, struct task_info *info);

/* Appends the ids of all processes, or with a `pid` those of its threads, to int32_ts. */
void procfs_list(const struct procfs *procfs, int32_t pid, GArray *ids);

/* The kind of a thread's open file, or FILE_UNKNOWN. If so asked, also a path to be freed. */
enum file_kind procfs_read_fd(const struct procfs *procfs, int32_t tid, int fd, char **path);

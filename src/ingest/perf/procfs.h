/* SPDX-License-Identifier: MIT */
/*
 * Reads threads and their open files from /proc. Its ids are local: those of tracetop's own pid
 * namespace. The perf decoder owns it. It does not change once open, so any thread may read.
 */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/intmap.h"
#include "event/event.h"

struct procfs {
	int fd;
	bool namespaced; /* we are not in the root pid namespace */
	bool root_cgroups; /* we are in the root cgroup namespace */
	int64_t start_offset_ns; /* to add to a thread's start time, to get CLOCK_BOOTTIME */
	uint32_t kernel_thread_flags; /* the PF_* flags of threads that never run user code */
	bool has_cgroups; /* cgroup v2 is in use */
};

/* Compares the running kernel's release with a version such as "5.11". */
bool kernel_is_before(const char *version);

/* Mounts a private /proc if the usual one belongs to another pid namespace. */
bool procfs_open(struct procfs *procfs, GError **error);
void procfs_close(struct procfs *procfs);

struct proc_thread {
	/* Has only the local ids, and no syscall id or cgroup. `affinity` points below. */
	struct task_info info;
	long syscall; /* the syscall's number, if info.call.has_args */
	bool compat; /* a 32-bit program on a 64-bit kernel */
	uint64_t user_ns; /* this and the next are as getrusage() gives them, rounded down to 10 ms
			   */
	uint64_t system_ns;
	char affinity[256];
	char cgroup[PATH_MAX]; /* empty if unknown */
};

/* False if the thread has exited or is a zombie. */
bool procfs_read_thread(const struct procfs *procfs, int32_t tid, struct proc_thread *thread);
/* The same, but fills in only what the stat file has. */
bool procfs_read_stat(const struct procfs *procfs, int32_t tid, struct proc_thread *thread);
/* Parses the text of a stat file. False for a zombie or a malformed text. */
bool procfs_parse_stat(const struct procfs *procfs, const char *text, struct proc_thread *thread);

/* Puts each disk's name, from g_malloc(), under its major << 20 | minor. */
void procfs_read_disk_names(const struct procfs *procfs, struct intmap *names);

/* Appends the ids of all processes, or with a `pid` those of its threads, as int32_t. */
void procfs_list(const struct procfs *procfs, int32_t pid, GArray *ids);

/* The kind of an open file, or FILE_UNKNOWN. `path` may be NULL; the caller frees its result. */
enum file_kind procfs_read_fd(const struct procfs *procfs, int32_t tid, int fd, char **path);

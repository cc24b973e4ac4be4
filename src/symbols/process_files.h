/* SPDX-License-Identifier: MIT */
/*
 * Opens the files that the parser asks for. Their paths are chosen by traced users, so each is
 * checked before it is handed over, and none is read here beyond its first four bytes. It keeps no
 * state. Any call may block. Each returns a read-only descriptor, which the caller closes, or -1.
 */
#pragma once

#include "symbols/address_space.h"

/* Only a regular file, outside /proc and /sys, that starts as ELF does. */
int process_files_open_elf(const char *path);

/* The very file that is mapped, even if deleted or in a container. Sets the mapping's file_key. */
int process_files_open_binary(const struct address_space *space, struct mapping *mapping);
/* At any location but DEBUG_BY_DEBUGINFOD. `build_id` is in hex; it and `link` may be empty. */
int process_files_open_debug_file(const struct address_space *space, const struct mapping *mapping,
				  enum debug_location location, const char *build_id,
				  const char *link);
int process_files_open_perf_map(const struct address_space *space);
int process_files_open_memory(const struct address_space *space, pid_t tid);

/* Whether the thread of a CPU sample is running now, or a sleeping one sleeps in the same call. */
bool process_files_thread_unmoved(const struct raw_stack *raw);
/* The pid that a process has in its own namespace. */
pid_t process_files_inner_pid(pid_t pid);
/* /proc/TASK/NAME for g_free(), or NULL. `size` may be NULL. */
char *process_files_read(pid_t task, const char *name, size_t *size);

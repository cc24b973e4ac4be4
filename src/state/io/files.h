/* SPDX-License-Identifier: MIT */
/*
 * Which file a syscall works on, and the bytes that it moves. A source either names the file with
 * each call, by a handle, or reports opens, dups and closes, from which fd tables are kept here.
 */
#pragma once

#include "state/machine.h"

void files_define(struct state *state, const struct event *event);
void files_change_fd(struct state *state, struct cpu *cpu, const struct event *event);
void files_exec(struct process *process);
void file_unref(void *file);

struct fd_table *fd_table_fork(struct process *parent, bool shared);
void fd_table_unref(struct fd_table *table);

/* Both of the next two at once, for an entry that its exit follows. */
void files_count_whole(struct state *state, struct thread *thread, const struct syscall *syscall,
		       const struct event *entry, uint64_t duration_ns);
/* These are about the thread's present call. files_count() ends it, and releases its files. */
void files_resolve(struct state *state, struct thread *thread);
void files_count(struct thread *thread, const struct event *exit, uint64_t duration_ns);
void files_release(struct thread *thread);
enum file_kind files_kind_of_call(const struct thread *thread, bool blocked);
/* A label, or NULL. */
char *files_path_of_call(const struct thread *thread);

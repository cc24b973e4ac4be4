/* SPDX-License-Identifier: MIT */
/*
 * The syscall that a thread is in, and the files that it works on. The syscall tracker fills it in;
 * the scheduler's tracker reads it to explain a sleep. It is part of a struct thread, and is used
 * on the capture thread.
 */
#pragma once

#include "state/model/name_table.h"

/* A file as a source's handle names it. Open syscalls and the table of handles hold references. */
struct open_file {
	uint32_t refs;
	uint8_t kind;
	uint16_t row; /* a hint for stat_table_get_hinted() */
	uint64_t key; /* of its stat entry */
	char *path;
};

struct open_syscall {
	const struct syscall_class *class; /* NULL if the thread is not known to be in a syscall */
	uint64_t start_ns; /* 0 if the entry was not seen; only EVENT_SLEEP then sets a file */
	struct open_file *in_file;
	struct open_file *out_file;
	struct call call;
	uint32_t device; /* the disk that it has sent a request to, or 0 */
	uint32_t futex; /* from EVENT_SLEEP, or 0 */
	uint8_t resumed_reason; /* of its last sleep that restart_syscall could go on with */
	bool left; /* the thread was seen to leave its last syscall */
	/* The last syscall that a signal interrupted, until the handler returns. */
	const struct syscall_class *interrupted;
};

struct open_file *open_file_new(enum file_kind kind, const char *path);
void open_file_unref(void *file);

static inline struct open_file *open_file_ref(struct open_file *file)
{
	if (file)
		file->refs++;
	return file;
}

void open_syscall_release_files(struct open_syscall *syscall);

/* Forgets the syscall without counting its end. */
static inline void open_syscall_drop(struct open_syscall *syscall)
{
	syscall->class = NULL;
	syscall->start_ns = 0;
	syscall->futex = 0;
	syscall->left = false;
	if (syscall->in_file || syscall->out_file)
		open_syscall_release_files(syscall);
}

/*
 * The file that the thread waits for, or NULL. If the syscall has two, an uninterruptible sleep
 * (`blocked`) is on the regular file, and any other sleep on the other one.
 */
const struct open_file *open_syscall_file(const struct open_syscall *syscall, bool blocked);
/* The label of the file that would block the thread, or NULL if it has no known name. */
char *open_syscall_path(const struct open_syscall *syscall);

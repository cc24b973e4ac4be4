/* SPDX-License-Identifier: MIT */
#include "state/model/open_syscall.h"

#include "base/hash.h"
#include "base/label.h"

static uint64_t hash_path(const char *path)
{
	uint64_t hash = hash_text(path);

	return (hash ^ hash >> 48) % STAT_FOLDED;
}

struct open_file *open_file_new(enum file_kind kind, const char *path)
{
	struct open_file *file = g_new(struct open_file, 1);

	kind = MIN(kind, FILE_UNKNOWN);
	*file = (struct open_file){ 1, kind, 0, stat_key(STAT_FILE, kind, hash_path(path)),
				    label_new(path) };
	return file;
}

void open_file_unref(void *pointer)
{
	struct open_file *file = pointer;

	if (!file || --file->refs)
		return;
	label_unref(file->path);
	g_free(file);
}

void open_syscall_release_files(struct open_syscall *syscall)
{
	open_file_unref(g_steal_pointer(&syscall->in_file));
	open_file_unref(g_steal_pointer(&syscall->out_file));
}

const struct open_file *open_syscall_file(const struct open_syscall *syscall, bool blocked)
{
	const struct open_file *in = syscall->in_file, *out = syscall->out_file;

	if (!in || !out)
		return in ? in : out;
	return (in->kind == FILE_REGULAR) == blocked ? in : out;
}

char *open_syscall_path(const struct open_syscall *syscall)
{
	const struct open_file *file = open_syscall_file(syscall, true);

	return file && file->kind != FILE_UNKNOWN ? file->path : NULL;
}

/* SPDX-License-Identifier: MIT */
#include "state/io/file_io.h"

#include "base/label.h"

#define HANDLE_LIMIT (1U << 22)

void file_handles_define(struct file_handles *files, const struct event *event)
{
	const char *path = event->file.path ? event->file.path : "(unknown name)";

	if (files->by_handle.count < HANDLE_LIMIT)
		open_file_unref(intmap_put(&files->by_handle, event->file.handle,
					   open_file_new(event->file.kind, path)));
}

void file_handles_clear(struct file_handles *files)
{
	intmap_clear(&files->by_handle, open_file_unref);
	for (size_t fd = 0; fd < G_N_ELEMENTS(files->unnamed); fd++)
		open_file_unref(files->unnamed[fd]);
}

/* An fd of which nothing is known still gets a row of its own. */
static G_GNUC_NO_INLINE struct open_file *unnamed_file_new(uint32_t fd)
{
	g_autofree char *path = fd < UNNAMED_FDS ? g_strdup_printf("(unknown fd %u)", fd)
						 : g_strdup("(unknown fd)");

	return open_file_new(FILE_UNKNOWN, path);
}

static inline struct open_file *unnamed_file(struct file_handles *files, uint32_t fd)
{
	struct open_file **file = &files->unnamed[MIN(fd, UNNAMED_FDS)];

	if (G_UNLIKELY(!*file))
		*file = unnamed_file_new(fd);
	return *file;
}

static inline struct open_file *resolve(struct file_handles *files, const struct call *call,
					int8_t arg, uint32_t handle)
{
	if (arg == SYSCALL_NO_FD)
		return NULL;

	struct open_file *file = handle ? intmap_get(&files->by_handle, handle) : NULL;

	return file ? file : unnamed_file(files, call->has_args && arg >= 0 ? call->args[arg] : -1);
}

void file_io_resolve(struct file_handles *files, struct thread *thread)
{
	const struct syscall_traits *traits = &thread->syscall.class->traits;
	const struct call *call = &thread->syscall.call;

	thread->syscall.in_file =
		open_file_ref(resolve(files, call, traits->in_arg, call->in_file));
	thread->syscall.out_file =
		open_file_ref(resolve(files, call, traits->out_arg, call->out_file));
}

static inline struct stat_entry *file_stat_entry(struct thread *thread, struct open_file *file)
{
	struct stat_entry *entry =
		stat_table_get_hinted(&thread->stats.stat_table, file->key, &file->row);

	if (G_UNLIKELY(!entry->label))
		entry->label = label_ref(file->path);
	return entry;
}

static void count_sync(struct thread *thread, struct stat_entry *entry, uint64_t duration_ns)
{
	thread->stats.counters.syncs++;
	thread->stats.counters.sync_ns += duration_ns;
	entry->io.syncs++;
	entry->io.sync_max_ns = MAX(entry->io.sync_max_ns, duration_ns);
}

static inline __attribute__((always_inline)) void count(struct thread *thread, uint8_t flags,
							struct open_file *in, struct open_file *out,
							const struct event *exit,
							uint64_t duration_ns)
{
	struct thread_counters *counters = &thread->stats.counters;
	int64_t result = exit->result.value;
	uint64_t bytes = MAX(
		flags & SYSCALL_MESSAGES && result > 0 ? exit->result.message_bytes : result, 0);

	/* A failure on an fd that names no file is no I/O. */
	if (G_UNLIKELY(result < 0) && (in ? in : out)->kind == FILE_UNKNOWN)
		in = out = NULL;
	else
		counters->io_ns += duration_ns;
	if (in) {
		struct stat_entry *entry = file_stat_entry(thread, in);

		hist_note(&entry->time, duration_ns);
		entry->io.reads++;
		entry->io.read_bytes += bytes;
		counters->reads++;
		counters->read_bytes += bytes;
	}
	if (out) {
		struct stat_entry *entry = file_stat_entry(thread, out);

		if (!in || in->key != out->key)
			hist_note(&entry->time, duration_ns);
		if (flags & SYSCALL_SYNCS) {
			count_sync(thread, entry, duration_ns);
		} else {
			entry->io.writes++;
			entry->io.write_bytes += bytes;
			counters->writes++;
			counters->write_bytes += bytes;
		}
	}
}

void file_io_count(struct thread *thread, const struct event *exit, uint64_t duration_ns)
{
	count(thread, thread->syscall.class->traits.flags, thread->syscall.in_file,
	      thread->syscall.out_file, exit, duration_ns);
	open_syscall_release_files(&thread->syscall);
}

void file_io_count_pair(struct file_handles *files, struct thread *thread,
			const struct syscall_class *syscall, const struct event *enter,
			uint64_t duration_ns)
{
	const struct call *call = &enter->call;
	struct open_file *in = resolve(files, call, syscall->traits.in_arg, call->in_file);
	struct open_file *out = resolve(files, call, syscall->traits.out_arg, call->out_file);

	count(thread, syscall->traits.flags, in, out, enter + 1, duration_ns);
}

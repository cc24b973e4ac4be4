/* SPDX-License-Identifier: MIT */
#include "state/io/file_io.h"

#include "base/label.h"

#define HANDLE_LIMIT (1U << 22)

bool file_handles_define(struct file_handles *files, const struct event *event)
{
	const char *path = event->file.path ? event->file.path : "(unknown name)";

	if (files->by_handle.count >= HANDLE_LIMIT &&
	    !intmap_get(&files->by_handle, event->file.handle))
		return false;
	open_file_unref(intmap_put(&files->by_handle, event->file.handle,
				   open_file_new(event->file.kind, path)));
	return true;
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

struct call_files {
	struct open_file *in;
	struct open_file *out;
};

static inline struct call_files resolve_call(struct file_handles *files,
					     const struct syscall_class *syscall,
					     const struct call *call)
{
	struct call_files found = { resolve(files, call, syscall->traits.in_arg, call->in_file),
				    resolve(files, call, syscall->traits.out_arg, call->out_file) };

	if (G_UNLIKELY(syscall->traits.flags & SYSCALL_EITHER_WAY))
		*(call->in_file && !call->out_file ? &found.out : &found.in) = NULL;
	return found;
}

void file_io_resolve(struct file_handles *files, struct thread *thread)
{
	struct call_files found = resolve_call(files, thread->syscall.class, &thread->syscall.call);

	thread->syscall.in_file = open_file_ref(found.in);
	thread->syscall.out_file = open_file_ref(found.out);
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

static inline __attribute__((always_inline)) void count(struct thread *thread, uint16_t flags,
							struct open_file *in, struct open_file *out,
							const struct result_event *exit,
							uint64_t duration_ns)
{
	struct thread_counters *counters = &thread->stats.counters;
	int64_t result = exit->value;
	uint64_t bytes = MAX(result, 0);

	if (G_UNLIKELY(exit->message_bytes >= 0 || flags & SYSCALL_MESSAGES) && result > 0) {
		bytes = MAX(exit->message_bytes, 0);
		counters->unsized_transfers += exit->message_bytes < 0;
	}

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
	      thread->syscall.out_file, &exit->result, duration_ns);
	open_syscall_release_files(&thread->syscall);
}

void file_io_count_pair(struct file_handles *files, struct thread *thread,
			const struct syscall_class *syscall, const struct event *enter,
			uint64_t duration_ns)
{
	struct call_files found = resolve_call(files, syscall, &enter->call);

	count(thread, syscall->traits.flags, found.in, found.out, &enter[1].result, duration_ns);
}

/* The thread did not wait for the request, so no time is counted. */
void file_io_count_async(struct file_handles *files, struct thread *thread,
			 const struct event *event)
{
	struct open_file *file = intmap_get(&files->by_handle, event->async_io.file)
					 ?: unnamed_file(files, UNNAMED_FDS);
	uint8_t op = event->async_io.op;

	thread->stats.counters.async_completions++;
	if (op == BLOCK_READ || op == BLOCK_WRITE || op == BLOCK_FLUSH)
		count(thread, op == BLOCK_FLUSH ? SYSCALL_SYNCS : 0, op == BLOCK_READ ? file : NULL,
		      op == BLOCK_READ ? NULL : file,
		      &(struct result_event){ .value = event->async_io.bytes, .message_bytes = -1 },
		      0);
}

/* SPDX-License-Identifier: MIT */
#include "state/io/files.h"

#include <string.h>

#define HANDLE_LIMIT (1U << 22)
#define FD_LIMIT (1 << 20)

struct file {
	uint32_t refs;
	uint8_t kind;
	uint16_t row; /* a hint at where its tally is */
	uint64_t key; /* of its tally */
	char *path;
};

struct fd_table {
	uint32_t refs;
	struct intmap files; /* by fd */
	struct intmap cloexec; /* a set of fds */
};

static uint64_t hash_path(const char *path)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (; *path; path++)
		hash = (hash ^ (uint8_t)*path) * UINT64_C(0x100000001b3);
	return (hash ^ hash >> 48) % STAT_FOLDED;
}

static struct file *file_new(enum file_kind kind, const char *path)
{
	struct file *file = g_new(struct file, 1);

	kind = MIN(kind, FILE_UNKNOWN);
	*file = (struct file){ 1, kind, 0, stat_key(STAT_FILE, kind, hash_path(path)),
			       label_new(path) };
	return file;
}

static struct file *file_ref(struct file *file)
{
	if (file)
		file->refs++;
	return file;
}

void file_unref(void *pointer)
{
	struct file *file = pointer;

	if (!file || --file->refs)
		return;
	label_unref(file->path);
	g_free(file);
}

void files_define(struct state *state, const struct event *event)
{
	const char *path = event->file.path ? event->file.path : "(unknown name)";

	if (state->files.count < HANDLE_LIMIT)
		file_unref(intmap_put(&state->files, event->file.handle,
				      file_new(event->file.kind, path)));
}

static struct fd_table *table_of(struct process *process)
{
	if (!process->fds) {
		process->fds = g_new0(struct fd_table, 1);
		process->fds->refs = 1;
	}
	return process->fds;
}

void fd_table_unref(struct fd_table *table)
{
	if (!table || --table->refs)
		return;
	intmap_clear(&table->files, file_unref);
	intmap_clear(&table->cloexec, NULL);
	g_free(table);
}

static void set_cloexec(struct fd_table *table, int32_t fd, bool cloexec)
{
	if (cloexec && intmap_get(&table->files, fd))
		intmap_put(&table->cloexec, fd, table);
	else
		intmap_remove(&table->cloexec, fd);
}

/* Takes over the reference. NULL closes the fd. */
static void set_fd(struct fd_table *table, int32_t fd, struct file *file, bool cloexec)
{
	file_unref(file ? intmap_put(&table->files, fd, file) : intmap_remove(&table->files, fd));
	set_cloexec(table, fd, cloexec);
}

static struct fd_table *table_copy(const struct fd_table *table, bool for_exec)
{
	struct process holder = { 0 };
	struct fd_table *copy = table_of(&holder);

	intmap_for_each(entry, &table->files) {
		bool cloexec = intmap_get(&table->cloexec, entry->key);

		if (!cloexec || !for_exec)
			set_fd(copy, (int32_t)entry->key, file_ref(entry->value), cloexec);
	}
	return copy;
}

struct fd_table *fd_table_fork(struct process *parent, bool shared)
{
	if (!shared)
		return parent->fds ? table_copy(parent->fds, false) : NULL;
	table_of(parent)->refs++;
	return parent->fds;
}

void files_exec(struct process *process)
{
	struct fd_table *old = process->fds;

	if (old)
		process->fds = table_copy(old, true);
	fd_table_unref(old);
}

static struct file *open_file(const struct fd_table *table, const struct event *event)
{
	const char *path = event->fd.path;

	if (!path)
		return NULL;
	if (path[0] == '/' || event->fd.other < 0)
		return file_new(event->fd.kind, path);

	const struct file *folder = intmap_get(&table->files, event->fd.other);
	g_autofree char *joined = NULL;

	if (folder && folder->path[0] == '/' && strlen(folder->path) < PATH_MAX)
		joined = g_canonicalize_filename(path, folder->path);
	return file_new(event->fd.kind, joined ? joined : path);
}

static void close_range_of(struct fd_table *table, int32_t first, int32_t last)
{
	g_autoptr(GArray) fds = NULL;

	if (last == first) {
		set_fd(table, first, NULL, false);
		return;
	}
	fds = g_array_new(false, false, sizeof(uint64_t));
	intmap_for_each(entry, &table->files)
		if (entry->key >= (uint32_t)first && entry->key <= (uint32_t)last)
			g_array_append_val(fds, entry->key);
	for (guint i = 0; i < fds->len; i++)
		set_fd(table, (int32_t)g_array_index(fds, uint64_t, i), NULL, false);
}

static struct process *owner_of_fd(struct state *state, struct cpu *cpu, int32_t pid)
{
	if (pid == ID_UNKNOWN)
		return !cpu	       ? NULL
		       : cpu->current  ? cpu->current->process
		       : cpu->stand_in ? cpu->stand_in->process
				       : NULL;
	if (pid <= 0)
		return NULL;

	struct process *process = intmap_get(&state->processes, (uint32_t)pid);

	if (process)
		return process;

	struct thread *leader = thread_get(state, pid);

	thread_set_process(state, leader, pid);
	return leader->process;
}

void files_change_fd(struct state *state, struct cpu *cpu, const struct event *event)
{
	struct process *process = owner_of_fd(state, cpu, event->fd.pid);
	int32_t fd = event->fd.fd;

	if (!process || fd < 0 || fd >= FD_LIMIT)
		return;

	struct fd_table *table = table_of(process);

	switch (event->fd.op) {
	case FD_OPEN:
		set_fd(table, fd, open_file(table, event), event->fd.cloexec);
		break;
	case FD_CLOSE:
		close_range_of(table, fd, event->fd.other);
		break;
	case FD_DUP:
		set_fd(table, fd, file_ref(intmap_get(&table->files, event->fd.other)),
		       event->fd.cloexec);
		break;
	default:
		set_cloexec(table, fd, event->fd.cloexec);
	}
}

/* An fd of which nothing is known still gets a row of its own, which says so. */
static G_GNUC_NO_INLINE struct file *unnamed_file_new(uint32_t fd)
{
	g_autofree char *path = fd < UNNAMED_FDS ? g_strdup_printf("(unknown fd %u)", fd)
						 : g_strdup("(unknown fd)");

	return file_new(FILE_UNKNOWN, path);
}

static inline struct file *unnamed_file(struct state *state, uint32_t fd)
{
	struct file **file = &state->unnamed_files[MIN(fd, UNNAMED_FDS)];

	if (G_UNLIKELY(!*file))
		*file = unnamed_file_new(fd);
	return *file;
}

static inline struct file *resolve(struct state *state, const struct thread *thread,
				   const struct call *call, int8_t arg, uint32_t handle)
{
	if (arg == SYSCALL_NO_FD)
		return NULL;

	struct file *file = handle ? intmap_get(&state->files, handle) : NULL;

	if (file)
		return file;

	const struct fd_table *table = thread->process->fds;
	int32_t fd = call->has_args && arg >= 0 ? call->args[arg] : -1;

	if (!handle && table)
		file = intmap_get(&table->files, fd);
	return G_LIKELY(file) ? file : unnamed_file(state, fd);
}

void files_resolve(struct state *state, struct thread *thread)
{
	const struct syscall_traits *traits = &thread->syscall->traits;
	const struct call *call = &thread->call;

	thread->in_file = file_ref(resolve(state, thread, call, traits->in_arg, call->in_file));
	thread->out_file = file_ref(resolve(state, thread, call, traits->out_arg, call->out_file));
}

void files_release(struct thread *thread)
{
	file_unref(g_steal_pointer(&thread->in_file));
	file_unref(g_steal_pointer(&thread->out_file));
}

static inline struct stat_entry *file_stat_entry(struct thread *thread, struct file *file)
{
	struct stat_entry *stat_entry =
		stat_table_get_hinted(&thread->stats.stat_table, file->key, &file->row);

	if (G_UNLIKELY(!stat_entry->label))
		stat_entry->label = label_ref(file->path);
	return stat_entry;
}

static void count_sync(struct thread *thread, struct stat_entry *stat_entry, uint64_t duration_ns)
{
	thread->stats.counters.syncs++;
	thread->stats.counters.sync_ns += duration_ns;
	stat_entry->io.syncs++;
	stat_entry->io.sync_max_ns = MAX(stat_entry->io.sync_max_ns, duration_ns);
}

static inline __attribute__((always_inline)) void count(struct thread *thread, uint8_t flags,
							struct file *in, struct file *out,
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
		struct stat_entry *stat_entry = file_stat_entry(thread, in);

		hist_note(&stat_entry->time, duration_ns);
		stat_entry->io.reads++;
		stat_entry->io.read_bytes += bytes;
		counters->reads++;
		counters->read_bytes += bytes;
	}
	if (out) {
		struct stat_entry *stat_entry = file_stat_entry(thread, out);

		if (!in || in->key != out->key)
			hist_note(&stat_entry->time, duration_ns);
		if (flags & SYSCALL_SYNCS) {
			count_sync(thread, stat_entry, duration_ns);
		} else {
			stat_entry->io.writes++;
			stat_entry->io.write_bytes += bytes;
			counters->writes++;
			counters->write_bytes += bytes;
		}
	}
}

void files_count(struct thread *thread, const struct event *exit, uint64_t duration_ns)
{
	count(thread, thread->syscall->traits.flags, thread->in_file, thread->out_file, exit,
	      duration_ns);
	files_release(thread);
}

void files_count_whole(struct state *state, struct thread *thread, const struct syscall *syscall,
		       const struct event *entry, uint64_t duration_ns)
{
	const struct call *call = &entry->call;
	struct file *in = resolve(state, thread, call, syscall->traits.in_arg, call->in_file);
	struct file *out = resolve(state, thread, call, syscall->traits.out_arg, call->out_file);

	count(thread, syscall->traits.flags, in, out, entry + 1, duration_ns);
}

/* Of two files, a block is on the one with a disk and a sleep on the other. */
static const struct file *file_of_call(const struct thread *thread, bool blocked)
{
	const struct file *in = thread->in_file, *out = thread->out_file;

	if (!in || !out)
		return in ? in : out;
	return (in->kind == FILE_REGULAR) == blocked ? in : out;
}

enum file_kind files_kind_of_call(const struct thread *thread, bool blocked)
{
	const struct file *file = file_of_call(thread, blocked);

	return file ? file->kind : FILE_UNKNOWN;
}

char *files_path_of_call(const struct thread *thread)
{
	const struct file *file = file_of_call(thread, true);

	return file && file->kind != FILE_UNKNOWN ? file->path : NULL;
}

/* SPDX-License-Identifier: MIT */
#include "ingest/perf/perf_files.h"

#include "base/clock.h"

#define HANDLE_LIMIT 0x20000
#define LOOKUP_LIMIT 8192
#define LOOKUPS_PER_POLL 256
#define WAIT_LIMIT_NS (200 * NS_PER_MS) /* for an fd that changes during every look-up */
#define INHERIT_LIMIT 256 /* a larger table is not copied at each fork */

/* An open file, shared by the fds that are copies of each other. */
struct perf_file {
	struct fd_file base;
	uint32_t renames; /* this and the next: their values at the last look-up */
	uint32_t generation;
	bool named;

	/* Set while its EVENT_FILE waits for a path. */
	struct event *event;
	struct fd_table *table; /* with `fd`, what to look up; NULL once that fd has been closed */
	uint32_t fd;
	int32_t local_tid;
	uint64_t read_ns; /* a time just after /proc was read */
	uint8_t kind;
	char *path; /* from /proc, not yet confirmed */
};

/* The fd no longer names this file, so a path read through it may be another file's. */
static void on_close(struct fd_table *table, uint32_t fd, struct fd_file *closed)
{
	struct perf_file *file = (struct perf_file *)closed;

	if (file->table == table && file->fd == fd) {
		file->table = NULL;
		g_clear_pointer(&file->path, g_free);
	}
}

void perf_files_init(struct perf_files *files, struct event_queue *output,
		     const struct procfs *procfs)
{
	*files =
		(struct perf_files){ .pool = { .handle_limit = HANDLE_LIMIT, .on_close = on_close },
				     .output = output,
				     .procfs = procfs,
				     .lookups = g_ptr_array_new() };
}

void perf_files_clear(struct perf_files *files)
{
	perf_files_cancel_lookups(files);
	g_ptr_array_unref(files->lookups);
	fd_pool_clear(&files->pool);
}

struct fd_table *perf_files_copy_table(const struct fd_table *table)
{
	return table->files.count <= INHERIT_LIMIT ? fd_table_copy(table)
						   : fd_table_new(table->pool);
}

/* NULL if no handle is free. */
static struct perf_file *add_file(struct fd_table *table, int32_t fd)
{
	g_autofree struct perf_file *file = g_new0(struct perf_file, 1);

	if (!fd_file_assign_handle(table->pool, &file->base))
		return NULL;
	fd_table_set(table, fd, &file->base, false);
	return g_steal_pointer(&file);
}

static void set_lookup_fd(struct perf_file *file, const struct perf_fd_use *usage, int32_t fd)
{
	file->table = usage->table;
	file->fd = fd;
	file->local_tid = usage->local_tid;
}

static void start_lookup(struct perf_file *file, const struct perf_fd_use *usage,
			 enum file_kind kind)
{
	struct perf_files *files = (struct perf_files *)usage->table->pool;

	file->event = event_queue_add(files->output, EVENT_FILE, usage->time_ns, usage->cpu,
				      EVENT_UNCOUNTED);
	file->event->file.handle = file->base.handle;
	file->event->file.kind = kind;
	file->renames = files->renames;
	file->generation = usage->table->generation;
	file->base.refs++;
	g_ptr_array_add(files->lookups, file);
}

uint32_t perf_files_handle(const struct perf_fd_use *usage, int32_t fd, enum file_kind kind)
{
	struct fd_table *table = usage->table;
	struct perf_files *files = (struct perf_files *)table->pool;
	struct perf_file *file = (struct perf_file *)fd_table_get(table, fd);

	if (file && file->event) {
		if (!file->table)
			set_lookup_fd(file, usage, fd);
		return file->base.handle;
	}
	if (file && file->named && file->renames == files->renames &&
	    file->generation == table->generation)
		return file->base.handle;
	if (fd < 0 || usage->local_tid <= 0 || files->lookups->len >= LOOKUP_LIMIT)
		return 0;
	/* An invalidated fd may be another file now, while its copies still name the old one. */
	if (!file || file->generation != table->generation) {
		file = add_file(table, fd);
		if (!file)
			return 0;
	}
	set_lookup_fd(file, usage, fd);
	start_lookup(file, usage, kind);
	return file->base.handle;
}

static void finish_lookup(struct perf_files *files, struct perf_file *file, bool confirmed)
{
	if (confirmed) {
		file->event->file.kind = file->kind;
		file->event->file.path =
			event_buffer_own(files->output->buffer, g_steal_pointer(&file->path), 0);
		file->named = true;
	} else if (file->named) {
		/* Cancel the event, so that the last known path stays. */
		file->event->type = EVENT_OTHER;
	}
	g_clear_pointer(&file->path, g_free);
	file->event = NULL;
	file->table = NULL;
	fd_file_release(&files->pool, &file->base);
}

void perf_files_confirm(struct perf_files *files, uint64_t decoded_ns)
{
	uint32_t kept = 0;

	files->due_ns = UINT64_MAX;
	for (uint32_t i = 0; i < files->lookups->len; i++) {
		struct perf_file *file = files->lookups->pdata[i];

		if (file->path && file->read_ns < decoded_ns) {
			finish_lookup(files, file, true);
			continue;
		}
		if (file->path)
			files->due_ns = MIN(files->due_ns, file->read_ns);
		files->lookups->pdata[kept++] = file;
	}
	g_ptr_array_set_size(files->lookups, kept);
}

static void read_path(struct perf_files *files, struct perf_file *file)
{
	file->kind = procfs_read_fd(files->procfs, file->local_tid, file->fd, &file->path);
	file->read_ns = 0;
	/* Calls on invalid fds must not leave an entry each. */
	if (!file->path && !file->named && file->base.refs == 2)
		fd_table_close(file->table, file->fd, file->fd);
}

uint64_t perf_files_resolve(struct perf_files *files, uint64_t decoded_ns)
{
	uint32_t kept = 0, looks = 0;

	perf_files_confirm(files, decoded_ns);
	for (uint32_t i = 0; i < files->lookups->len; i++) {
		struct perf_file *file = files->lookups->pdata[i];

		if (file->table && !file->path &&
		    file->event->time_ns + WAIT_LIMIT_NS > decoded_ns && looks++ < LOOKUPS_PER_POLL)
			read_path(files, file);
		if (file->path)
			files->lookups->pdata[kept++] = file;
		else
			finish_lookup(files, file, false);
	}
	g_ptr_array_set_size(files->lookups, kept);

	uint64_t now_ns = clock_now_ns();

	for (uint32_t i = 0; i < kept; i++) {
		struct perf_file *file = files->lookups->pdata[i];

		file->read_ns = file->read_ns ? file->read_ns : now_ns;
	}
	files->due_ns = MIN(files->due_ns, now_ns);
	return kept ? ((struct perf_file *)files->lookups->pdata[0])->event->time_ns : UINT64_MAX;
}

void perf_files_cancel_lookups(struct perf_files *files)
{
	for (uint32_t i = 0; i < files->lookups->len; i++)
		finish_lookup(files, files->lookups->pdata[i], false);
	g_ptr_array_set_size(files->lookups, 0);
}

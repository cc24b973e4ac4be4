/* SPDX-License-Identifier: MIT */
#include "ingest/perf/perf_files.h"

#include "base/clock.h"
#include "ingest/source.h"

#define HANDLE_LIMIT 0x20000
#define LOOKUP_LIMIT 8192
#define BATCH_LIMIT 512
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
	bool unreadable; /* /proc had no such fd */
	struct path_request *request; /* in the worker's batch, or NULL */
	uint64_t read_ns; /* a time just after /proc was read */
	uint8_t kind;
	char *path; /* from /proc, not yet confirmed */
};

/* The worker uses every member but `file`, and only the capture thread uses that. */
struct path_request {
	struct perf_file *file; /* NULL once the answer is no longer wanted */
	int32_t local_tid;
	uint32_t fd;
	uint64_t read_ns;
	uint8_t kind;
	char *path;
};

struct path_batch {
	uint32_t count;
	struct path_request requests[BATCH_LIMIT];
};

static void discard_path(struct perf_file *file)
{
	if (file->request)
		file->request->file = NULL;
	file->request = NULL;
	file->table = NULL;
	g_clear_pointer(&file->path, g_free);
}

/* The fd no longer names this file, so a path read through it may be another file's. */
static void on_close(struct fd_table *table, uint32_t fd, struct fd_file *closed)
{
	struct perf_file *file = (struct perf_file *)closed;

	if (file->table == table && file->fd == fd)
		discard_path(file);
}

static void *run(void *context)
{
	struct perf_files *files = context;

	source_raise_priority();
	for (struct path_batch *batch;
	     (batch = worker_take_job(&files->worker, WORKER_UNLIMITED));) {
		for (uint32_t i = 0; i < batch->count; i++) {
			struct path_request *request = &batch->requests[i];

			request->kind = procfs_read_fd(files->procfs, request->local_tid,
						       request->fd, &request->path);
			request->read_ns = clock_now_ns();
		}
		worker_reply(&files->worker, batch, WORKER_UNLIMITED);
	}
	return NULL;
}

void perf_files_init(struct perf_files *files, struct event_queue *output)
{
	*files =
		(struct perf_files){ .pool = { .handle_limit = HANDLE_LIMIT, .on_close = on_close },
				     .output = output,
				     .lookups = g_ptr_array_new() };
}

bool perf_files_start(struct perf_files *files, const struct procfs *procfs, GError **error)
{
	files->procfs = procfs;
	if (!worker_start(&files->worker, "perf-files", run, files, error))
		files->procfs = NULL;
	return files->procfs;
}

static void free_batch(void *pointer)
{
	struct path_batch *batch = pointer;

	for (uint32_t i = 0; i < batch->count; i++)
		g_free(batch->requests[i].path);
	g_free(batch);
}

bool perf_files_clear(struct perf_files *files)
{
	perf_files_cancel_lookups(files);
	g_ptr_array_unref(files->lookups);
	fd_pool_clear(&files->pool);
	if (!files->procfs)
		return true;
	worker_stop(&files->worker);
	if (!worker_join(&files->worker, NS_PER_S))
		return false;
	g_queue_clear_full(&files->worker.results, free_batch);
	return true;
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
	if (fd < 0 || usage->local_tid <= 0)
		return 0;
	/* An invalidated fd may be another file now, while its copies still name the old one. */
	if (files->lookups->len >= LOOKUP_LIMIT)
		file = NULL;
	else if (!file || file->generation != table->generation)
		file = add_file(table, fd);
	if (!file) {
		files->overload_count++;
		return 0;
	}
	set_lookup_fd(file, usage, fd);
	start_lookup(file, usage, kind);
	return file->base.handle;
}

uint32_t perf_files_unknown_socket(struct perf_files *files, uint64_t time_ns)
{
	if (!files->unknown_socket.handle &&
	    fd_file_assign_handle(&files->pool, &files->unknown_socket)) {
		struct event *event = event_queue_push(files->output, EVENT_FILE, time_ns);

		event->file.handle = files->unknown_socket.handle;
		event->file.kind = FILE_SOCKET;
	}
	return files->unknown_socket.handle;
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
	discard_path(file);
	file->event = NULL;
	file->unreadable = false;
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

static void take_path(struct perf_files *files, struct path_request *request)
{
	struct perf_file *file = request->file;

	file->request = NULL;
	if (request->path) {
		file->path = g_steal_pointer(&request->path);
		file->kind = request->kind;
		file->read_ns = request->read_ns;
		files->due_ns = MIN(files->due_ns, file->read_ns);
		return;
	}
	/* Calls on invalid fds must not leave an entry each. */
	if (!file->named && file->base.refs == 2)
		fd_table_close(file->table, file->fd, file->fd);
	file->unreadable = true;
}

void perf_files_take_paths(struct perf_files *files, uint64_t deadline_ns)
{
	struct path_batch *batch =
		files->sent_ns ? worker_await_result(&files->worker, deadline_ns) : NULL;

	if (!batch)
		return;
	for (uint32_t i = 0; i < batch->count; i++)
		if (batch->requests[i].file)
			take_path(files, &batch->requests[i]);
	free_batch(batch);
	files->sent_ns = 0;
}

static void send_batch(struct perf_files *files)
{
	struct path_batch *batch = NULL;

	for (uint32_t i = 0; i < files->lookups->len && !(batch && batch->count == BATCH_LIMIT);
	     i++) {
		struct perf_file *file = files->lookups->pdata[i];

		if (file->path)
			continue;
		if (!batch) {
			batch = g_new(struct path_batch, 1);
			batch->count = 0;
		}
		file->request = &batch->requests[batch->count++];
		*file->request = (struct path_request){ .file = file,
							.local_tid = file->local_tid,
							.fd = file->fd };
	}
	if (!batch)
		return;
	files->sent_ns = clock_now_ns();
	worker_send(&files->worker, batch, WORKER_UNLIMITED);
}

uint64_t perf_files_resolve(struct perf_files *files, uint64_t decoded_ns)
{
	bool blocked = files->sent_ns && files->sent_ns + WAIT_LIMIT_NS < decoded_ns;
	uint32_t kept = 0;

	perf_files_confirm(files, decoded_ns);
	for (uint32_t i = 0; i < files->lookups->len; i++) {
		struct perf_file *file = files->lookups->pdata[i];
		bool overdue = blocked || file->event->time_ns + WAIT_LIMIT_NS <= decoded_ns;

		if (file->path || (file->table && !file->unreadable && !overdue)) {
			files->lookups->pdata[kept++] = file;
			continue;
		}
		files->overload_count +=
			file->table && !file->unreadable && !file->named && files->sent_ns;
		finish_lookup(files, file, false);
	}
	g_ptr_array_set_size(files->lookups, kept);
	if (!files->sent_ns)
		send_batch(files);
	return kept ? ((struct perf_file *)files->lookups->pdata[0])->event->time_ns : UINT64_MAX;
}

uint32_t perf_files_cancel_lookups(struct perf_files *files)
{
	uint32_t count = files->lookups->len;

	for (uint32_t i = 0; i < count; i++)
		finish_lookup(files, files->lookups->pdata[i], false);
	g_ptr_array_set_size(files->lookups, 0);
	return count;
}

/* SPDX-License-Identifier: MIT */
#include "ingest/perf/perf_files.h"

#include "base/clock.h"

#define HANDLE_LIMIT 0x20000
/* a handle is reused after this many others, as calls may still hold it */
#define HANDLE_RESERVE 1024
#define LOOKUP_LIMIT 8192
#define LOOKUPS_PER_POLL 256
#define WAIT_LIMIT_NS (200 * NS_PER_MS) /* for an fd that changes during every look-up */
#define INHERIT_LIMIT 256 /* a larger table is not copied at each fork */

/* An open file, shared by the fds that are copies of each other. */
struct perf_file {
	uint32_t references;
	uint32_t handle;
	uint32_t renames; /* this and the next: their values at the last look-up */
	uint32_t generation;
	bool named;

	/* Set while its EVENT_FILE waits for a path. */
	struct event *event;
	struct fd_map *table; /* with `fd`, what to look up; NULL once that fd has been closed */
	uint32_t fd;
	int32_t local_tid;
	uint64_t read_ns; /* a time just after /proc was read */
	uint8_t kind;
	char *path; /* from /proc, not yet confirmed */
};

struct fd_map {
	struct perf_files *fds;
	uint32_t references;
	uint32_t generation;
	struct intmap files;
};

void perf_files_init(struct perf_files *fds, struct event_queue *output,
		     const struct procfs *procfs)
{
	*fds = (struct perf_files){ .output = output,
				    .procfs = procfs,
				    .lookups = g_ptr_array_new() };
}

void perf_files_clear(struct perf_files *fds)
{
	perf_files_cancel_lookups(fds);
	g_ptr_array_unref(fds->lookups);
	g_queue_clear(&fds->free_handles);
}

static struct perf_file *file_new(struct perf_files *fds)
{
	bool reuse = fds->free_handles.length > HANDLE_RESERVE;

	if (!reuse && fds->last_handle == HANDLE_LIMIT)
		return NULL;

	struct perf_file *file = g_new0(struct perf_file, 1);

	file->handle =
		reuse ? GPOINTER_TO_UINT(g_queue_pop_head(&fds->free_handles)) : ++fds->last_handle;
	return file;
}

static void file_unref(struct perf_files *fds, struct perf_file *file)
{
	if (!file || --file->references)
		return;
	g_queue_push_tail(&fds->free_handles, GUINT_TO_POINTER(file->handle));
	g_free(file);
}

/* The fd no longer names this file, so a path read through it may be another file's. */
static void evict(struct fd_map *table, uint32_t fd, struct perf_file *file)
{
	if (file && file->table == table && file->fd == fd) {
		file->table = NULL;
		g_clear_pointer(&file->path, g_free);
	}
	file_unref(table->fds, file);
}

static void put(struct fd_map *table, uint32_t fd, struct perf_file *file)
{
	file->references++;
	evict(table, fd, intmap_put(&table->files, fd, file));
}

struct fd_map *fd_map_new(struct perf_files *fds, const struct fd_map *parent)
{
	struct fd_map *table = g_new0(struct fd_map, 1);

	*table = (struct fd_map){ .fds = fds, .references = 1 };
	if (parent && parent->files.count <= INHERIT_LIMIT) {
		table->generation = parent->generation;
		intmap_for_each(entry, &parent->files)
			put(table, entry->key, entry->value);
	}
	return table;
}

struct fd_map *fd_map_ref(struct fd_map *table)
{
	table->references++;
	return table;
}

bool fd_map_is_shared(const struct fd_map *table)
{
	return table->references > 1;
}

void fd_map_unref(struct fd_map *table)
{
	if (!table || --table->references)
		return;
	fd_map_close(table, 0, UINT32_MAX);
	g_free(table);
}

void fd_map_close(struct fd_map *table, uint32_t first, uint32_t last)
{
	if (first == last) {
		evict(table, first, intmap_remove(&table->files, first));
		return;
	}

	struct intmap old = table->files;

	table->files = (struct intmap){ 0 };
	intmap_for_each(entry, &old) {
		if (entry->key < first || entry->key > last)
			intmap_put(&table->files, entry->key, entry->value);
		else
			evict(table, entry->key, entry->value);
	}
	intmap_clear(&old, NULL);
}

void fd_map_dup(struct fd_map *table, int32_t from, int32_t to)
{
	struct perf_file *file = intmap_get(&table->files, (uint32_t)from);

	if (file)
		put(table, to, file);
	else
		fd_map_close(table, to, to);
}

void fd_map_invalidate(struct fd_map *table)
{
	table->generation++;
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
	struct perf_files *fds = usage->table->fds;

	file->event = event_queue_add(fds->output, EVENT_FILE, usage->time_ns, usage->cpu,
				      EVENT_UNCOUNTED);
	file->event->file.handle = file->handle;
	file->event->file.kind = kind;
	file->renames = fds->renames;
	file->generation = usage->table->generation;
	file->references++;
	g_ptr_array_add(fds->lookups, file);
}

uint32_t perf_files_handle(const struct perf_fd_use *usage, int32_t fd, enum file_kind kind)
{
	struct fd_map *table = usage->table;
	struct perf_files *fds = table->fds;
	struct perf_file *file = intmap_get(&table->files, (uint32_t)fd);

	if (file && file->event) {
		if (!file->table)
			set_lookup_fd(file, usage, fd);
		return file->handle;
	}
	if (file && file->named && file->renames == fds->renames &&
	    file->generation == table->generation)
		return file->handle;
	if (fd < 0 || usage->local_tid <= 0 || fds->lookups->len >= LOOKUP_LIMIT)
		return 0;
	/* An invalidated fd may be another file now, while its copies still name the old one. */
	if (!file || file->generation != table->generation) {
		file = file_new(fds);
		if (!file)
			return 0;
		put(table, fd, file);
	}
	set_lookup_fd(file, usage, fd);
	start_lookup(file, usage, kind);
	return file->handle;
}

static void finish_lookup(struct perf_files *fds, struct perf_file *file, bool confirmed)
{
	if (confirmed) {
		file->event->file.kind = file->kind;
		file->event->file.path =
			event_buffer_own(fds->output->buffer, g_steal_pointer(&file->path), 0);
		file->named = true;
	} else if (file->named) {
		/* Cancel the event, so that the last known path stays. */
		file->event->type = EVENT_OTHER;
	}
	g_clear_pointer(&file->path, g_free);
	file->event = NULL;
	file->table = NULL;
	file_unref(fds, file);
}

void perf_files_confirm(struct perf_files *fds, uint64_t decoded_ns)
{
	uint32_t kept = 0;

	fds->due_ns = UINT64_MAX;
	for (uint32_t i = 0; i < fds->lookups->len; i++) {
		struct perf_file *file = fds->lookups->pdata[i];

		if (file->path && file->read_ns < decoded_ns) {
			finish_lookup(fds, file, true);
			continue;
		}
		if (file->path)
			fds->due_ns = MIN(fds->due_ns, file->read_ns);
		fds->lookups->pdata[kept++] = file;
	}
	g_ptr_array_set_size(fds->lookups, kept);
}

static void read_path(struct perf_files *fds, struct perf_file *file)
{
	file->kind = procfs_read_fd(fds->procfs, file->local_tid, file->fd, &file->path);
	file->read_ns = 0;
	/* Calls on invalid fds must not leave an entry each. */
	if (!file->path && !file->named && file->references == 2)
		fd_map_close(file->table, file->fd, file->fd);
}

uint64_t perf_files_resolve(struct perf_files *fds, uint64_t decoded_ns)
{
	uint32_t kept = 0, looks = 0;

	perf_files_confirm(fds, decoded_ns);
	for (uint32_t i = 0; i < fds->lookups->len; i++) {
		struct perf_file *file = fds->lookups->pdata[i];

		if (file->table && !file->path &&
		    file->event->time_ns + WAIT_LIMIT_NS > decoded_ns && looks++ < LOOKUPS_PER_POLL)
			read_path(fds, file);
		if (file->path)
			fds->lookups->pdata[kept++] = file;
		else
			finish_lookup(fds, file, false);
	}
	g_ptr_array_set_size(fds->lookups, kept);

	uint64_t now_ns = clock_now_ns();

	for (uint32_t i = 0; i < kept; i++) {
		struct perf_file *file = fds->lookups->pdata[i];

		file->read_ns = file->read_ns ? file->read_ns : now_ns;
	}
	fds->due_ns = MIN(fds->due_ns, now_ns);
	return kept ? ((struct perf_file *)fds->lookups->pdata[0])->event->time_ns : UINT64_MAX;
}

void perf_files_cancel_lookups(struct perf_files *fds)
{
	for (uint32_t i = 0; i < fds->lookups->len; i++)
		finish_lookup(fds, fds->lookups->pdata[i], false);
	g_ptr_array_set_size(fds->lookups, 0);
}

/* SPDX-License-Identifier: MIT */
#include "ingest/perf/fds.h"

#include "base/clock.h"

#define HANDLE_LIMIT 0x20000
#define HANDLE_RESERVE 1024 /* freed ones rest this long, for calls that still use them */
#define LOOKUP_LIMIT 8192
#define LOOKS_PER_POLL 256
#define WAIT_LIMIT_NS (200 * NS_PER_MS) /* for an fd that keeps moving */
#define INHERIT_LIMIT 256 /* a larger table is not copied at each fork */

/* An open file, shared by the fds that are copies of each other. */
struct open_file {
	uint32_t references;
	uint32_t handle;
	uint32_t renames; /* the counts when it was last looked up */
	uint32_t doubts;
	bool named;

	/* While it waits for its path. */
	struct event *event;
	struct fd_map *table; /* where to look; NULL once that fd has been closed */
	uint32_t fd;
	int32_t local_tid;
	uint64_t looked_ns; /* just after the look */
	uint8_t kind;
	char *path; /* what the look found */
};

struct fd_map {
	struct fds *fds;
	uint32_t references;
	uint32_t doubts;
	struct intmap files;
};

void fds_init(struct fds *fds, struct backlog *backlog, const struct procfs *procfs)
{
	*fds = (struct fds){ .backlog = backlog, .procfs = procfs, .lookups = g_ptr_array_new() };
}

void fds_clear(struct fds *fds)
{
	fds_give_up(fds);
	g_ptr_array_unref(fds->lookups);
	g_queue_clear(&fds->free_handles);
}

static struct open_file *file_new(struct fds *fds)
{
	bool reuse = fds->free_handles.length > HANDLE_RESERVE;

	if (!reuse && fds->last_handle == HANDLE_LIMIT)
		return NULL;

	struct open_file *file = g_new0(struct open_file, 1);

	file->handle =
		reuse ? GPOINTER_TO_UINT(g_queue_pop_head(&fds->free_handles)) : ++fds->last_handle;
	return file;
}

static void file_unref(struct fds *fds, struct open_file *file)
{
	if (!file || --file->references)
		return;
	g_queue_push_tail(&fds->free_handles, GUINT_TO_POINTER(file->handle));
	g_free(file);
}

/* The fd is no longer this file, so a look at it may have seen another. */
static void evict(struct fd_map *table, uint32_t fd, struct open_file *file)
{
	if (file && file->table == table && file->fd == fd) {
		file->table = NULL;
		g_clear_pointer(&file->path, g_free);
	}
	file_unref(table->fds, file);
}

static void put(struct fd_map *table, uint32_t fd, struct open_file *file)
{
	file->references++;
	evict(table, fd, intmap_put(&table->files, fd, file));
}

struct fd_map *fd_map_new(struct fds *fds, const struct fd_map *parent)
{
	struct fd_map *table = g_new0(struct fd_map, 1);

	*table = (struct fd_map){ .fds = fds, .references = 1 };
	if (parent && parent->files.count <= INHERIT_LIMIT) {
		table->doubts = parent->doubts;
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
	struct open_file *file = intmap_get(&table->files, (uint32_t)from);

	if (file)
		put(table, to, file);
	else
		fd_map_close(table, to, to);
}

void fd_map_doubt(struct fd_map *table)
{
	table->doubts++;
}

static void aim(struct open_file *file, const struct fd_user *user, int32_t fd)
{
	file->table = user->table;
	file->fd = fd;
	file->local_tid = user->local_tid;
}

static void ask(struct open_file *file, const struct fd_user *user, enum file_kind kind)
{
	struct fds *fds = user->table->fds;

	file->event = backlog_push(fds->backlog, EVENT_FILE, user->time_ns, user->cpu);
	file->event->flags = EVENT_UNCOUNTED;
	file->event->file.handle = file->handle;
	file->event->file.kind = kind;
	file->renames = fds->renames;
	file->doubts = user->table->doubts;
	file->references++;
	g_ptr_array_add(fds->lookups, file);
}

uint32_t fds_use(const struct fd_user *user, int32_t fd, enum file_kind kind)
{
	struct fd_map *table = user->table;
	struct fds *fds = table->fds;
	struct open_file *file = intmap_get(&table->files, (uint32_t)fd);

	if (file && file->event) {
		if (!file->table)
			aim(file, user, fd);
		return file->handle;
	}
	if (file && file->named && file->renames == fds->renames && file->doubts == table->doubts)
		return file->handle;
	if (fd < 0 || user->local_tid <= 0 || fds->lookups->len >= LOOKUP_LIMIT)
		return 0;
	/* Another file under a doubted fd must not rename the copies of the old one. */
	if (!file || file->doubts != table->doubts) {
		file = file_new(fds);
		if (!file)
			return 0;
		put(table, fd, file);
	}
	aim(file, user, fd);
	ask(file, user, kind);
	return file->handle;
}

static void finish(struct fds *fds, struct open_file *file, bool confirmed)
{
	if (confirmed) {
		file->event->file.kind = file->kind;
		file->event->file.path = backlog_own(fds->backlog, g_steal_pointer(&file->path));
		file->named = true;
	} else if (file->named) {
		/* Its last known path stands. */
		file->event->type = EVENT_OTHER;
	}
	g_clear_pointer(&file->path, g_free);
	file->event = NULL;
	file->table = NULL;
	file_unref(fds, file);
}

void fds_confirm(struct fds *fds, uint64_t decoded_ns)
{
	uint32_t kept = 0;

	fds->due_ns = UINT64_MAX;
	for (uint32_t i = 0; i < fds->lookups->len; i++) {
		struct open_file *file = fds->lookups->pdata[i];

		if (file->path && file->looked_ns < decoded_ns) {
			finish(fds, file, true);
			continue;
		}
		if (file->path)
			fds->due_ns = MIN(fds->due_ns, file->looked_ns);
		fds->lookups->pdata[kept++] = file;
	}
	g_ptr_array_set_size(fds->lookups, kept);
}

static void look(struct fds *fds, struct open_file *file)
{
	file->kind = procfs_read_fd(fds->procfs, file->local_tid, file->fd, &file->path);
	file->looked_ns = 0;
	/* Calls on numbers that are no fds must not leave an entry each. */
	if (!file->path && !file->named && file->references == 2)
		fd_map_close(file->table, file->fd, file->fd);
}

uint64_t fds_settle(struct fds *fds, uint64_t decoded_ns)
{
	uint32_t kept = 0, looks = 0;

	fds_confirm(fds, decoded_ns);
	for (uint32_t i = 0; i < fds->lookups->len; i++) {
		struct open_file *file = fds->lookups->pdata[i];

		if (file->table && !file->path &&
		    file->event->time_ns + WAIT_LIMIT_NS > decoded_ns && looks++ < LOOKS_PER_POLL)
			look(fds, file);
		if (file->path)
			fds->lookups->pdata[kept++] = file;
		else
			finish(fds, file, false);
	}
	g_ptr_array_set_size(fds->lookups, kept);

	uint64_t now_ns = clock_now_ns();

	for (uint32_t i = 0; i < kept; i++) {
		struct open_file *file = fds->lookups->pdata[i];

		file->looked_ns = file->looked_ns ? file->looked_ns : now_ns;
	}
	fds->due_ns = MIN(fds->due_ns, now_ns);
	return kept ? ((struct open_file *)fds->lookups->pdata[0])->event->time_ns : UINT64_MAX;
}

void fds_give_up(struct fds *fds)
{
	for (uint32_t i = 0; i < fds->lookups->len; i++)
		finish(fds, fds->lookups->pdata[i], false);
	g_ptr_array_set_size(fds->lookups, 0);
}

/* SPDX-License-Identifier: MIT */
#include "export/record/statedump_fds.h"

#include <string.h>

#include "base/label.h"
#include "event/recording_format.h"

struct open_fd {
	char *path; /* a label */
	uint8_t kind;
	bool cloexec;
};

static void free_fd(void *data)
{
	struct open_fd *open = data;

	if (open)
		label_unref(open->path);
	g_free(open);
}

static void free_table(void *table)
{
	if (table)
		intmap_clear(table, free_fd);
	g_free(table);
}

void scene_fds_clear(struct scene_fds *fds)
{
	intmap_clear(&fds->tables, free_table);
}

static struct intmap *table_of(struct scene_fds *fds, int32_t pid)
{
	struct intmap *table = intmap_get(&fds->tables, (uint32_t)pid);

	if (!table) {
		table = g_new0(struct intmap, 1);
		intmap_put(&fds->tables, (uint32_t)pid, table);
	}
	return table;
}

static void set_fd(struct intmap *table, uint32_t fd, struct open_fd open)
{
	free_fd(intmap_put(table, fd, g_memdup2(&open, sizeof(open))));
}

static void close_fds(struct intmap *table, uint32_t first, uint32_t last, bool cloexec_only)
{
	g_autoptr(GArray) doomed = NULL;

	if (first == last) {
		free_fd(intmap_remove(table, first));
		return;
	}
	doomed = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	intmap_for_each(entry, table)
		if (entry->key >= first && entry->key <= last &&
		    (!cloexec_only || ((struct open_fd *)entry->value)->cloexec))
			g_array_append_val(doomed, entry->key);
	for (guint i = 0; i < doomed->len; i++)
		free_fd(intmap_remove(table, g_array_index(doomed, uint64_t, i)));
}

static char *full_path(const struct open_fd *folder, const char *path)
{
	g_autofree char *joined = NULL;

	if (!path || *path == '/' || !folder || !folder->path || strlen(folder->path) > TEXT_LIMIT)
		return label_new(path);
	joined = g_build_filename(folder->path, path, NULL);
	return label_new(joined);
}

void scene_fds_absorb(struct scene_fds *fds, int32_t pid, const struct event *event)
{
	struct intmap *table = table_of(fds, pid);
	uint32_t fd = event->fd.fd;
	struct open_fd *own = intmap_get(table, fd);
	struct open_fd *other = intmap_get(table, (uint32_t)event->fd.other);

	if (event->fd.op == FD_OPEN)
		set_fd(table, fd,
		       (struct open_fd){ full_path(other, event->fd.path), event->fd.kind,
					 event->fd.cloexec });
	else if (event->fd.op == FD_CLOSE)
		close_fds(table, fd, event->fd.other, false);
	else if (event->fd.op == FD_DUP && other)
		set_fd(table, fd,
		       (struct open_fd){ label_ref(other->path), other->kind, event->fd.cloexec });
	else if (event->fd.op == FD_DUP)
		close_fds(table, fd, fd, false);
	else if (own)
		own->cloexec = event->fd.cloexec;
}

void scene_fds_fork(struct scene_fds *fds, int32_t parent, int32_t child)
{
	const struct intmap *from;

	scene_fds_exit(fds, child);
	from = intmap_get(&fds->tables, (uint32_t)parent);
	if (!from)
		return;
	intmap_for_each(entry, from) {
		struct open_fd open = *(struct open_fd *)entry->value;

		label_ref(open.path);
		set_fd(table_of(fds, child), entry->key, open);
	}
}

void scene_fds_exec(struct scene_fds *fds, int32_t pid)
{
	struct intmap *table = intmap_get(&fds->tables, (uint32_t)pid);

	if (table)
		close_fds(table, 0, UINT32_MAX, true);
}

void scene_fds_exit(struct scene_fds *fds, int32_t pid)
{
	free_table(intmap_remove(&fds->tables, (uint32_t)pid));
}

void scene_fds_tell(const struct scene_fds *fds, struct event event, event_sink *sink,
		    void *context)
{
	event.type = EVENT_FD;
	event.fd.op = FD_OPEN;
	event.fd.other = -1;
	intmap_for_each(process, &fds->tables) {
		const struct intmap *table = process->value;

		intmap_for_each(entry, table) {
			const struct open_fd *open = entry->value;

			event.fd.pid = (int32_t)process->key;
			event.fd.fd = (int32_t)entry->key;
			event.fd.kind = open->kind;
			event.fd.cloexec = open->cloexec;
			event.fd.path = open->path;
			sink(context, &event, 1);
		}
	}
}

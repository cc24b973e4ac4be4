/* SPDX-License-Identifier: MIT */
#include "ingest/fd_table.h"

/* A freed handle is reused only after this many others: queued events may still refer to it. */
#define HANDLE_RESERVE 1024

void fd_pool_clear(struct fd_pool *pool)
{
	g_queue_clear(&pool->free_handles);
}

bool fd_file_assign_handle(struct fd_pool *pool, struct fd_file *file)
{
	if (pool->free_handles.length > HANDLE_RESERVE)
		file->handle = GPOINTER_TO_UINT(g_queue_pop_head(&pool->free_handles));
	else if (pool->last_handle < pool->handle_limit)
		file->handle = ++pool->last_handle;
	return file->handle;
}

void fd_file_release(struct fd_pool *pool, struct fd_file *file)
{
	if (!file || --file->refs)
		return;
	if (file->handle)
		g_queue_push_tail(&pool->free_handles, GUINT_TO_POINTER(file->handle));
	g_free(file);
}

struct fd_table *fd_table_new(struct fd_pool *pool)
{
	struct fd_table *table = g_new(struct fd_table, 1);

	*table = (struct fd_table){ .pool = pool, .refs = 1 };
	return table;
}

static struct fd_table *copy_table(const struct fd_table *table, bool with_cloexec)
{
	struct fd_table *copy = fd_table_new(table->pool);

	copy->generation = table->generation;
	intmap_for_each(entry, &table->files) {
		bool cloexec = intmap_get(&table->cloexec, entry->key);

		if (with_cloexec || !cloexec)
			fd_table_set(copy, entry->key, entry->value, cloexec);
	}
	return copy;
}

struct fd_table *fd_table_copy(const struct fd_table *table)
{
	return copy_table(table, true);
}

struct fd_table *fd_table_share(struct fd_table *table)
{
	table->refs++;
	return table;
}

static void drop_file(struct fd_table *table, uint32_t fd, struct fd_file *file)
{
	if (file && table->pool->on_close)
		table->pool->on_close(table, fd, file);
	fd_file_release(table->pool, file);
}

void fd_table_release(struct fd_table *table)
{
	if (!table || --table->refs)
		return;
	intmap_for_each(entry, &table->files)
		drop_file(table, entry->key, entry->value);
	intmap_clear(&table->files, NULL);
	intmap_clear(&table->cloexec, NULL);
	g_free(table);
}

struct fd_table *fd_table_exec(struct fd_table *table)
{
	struct fd_table *copy = copy_table(table, false);

	fd_table_release(table);
	return copy;
}

void fd_table_set(struct fd_table *table, uint32_t fd, struct fd_file *file, bool cloexec)
{
	if (file)
		file->refs++;
	drop_file(table, fd,
		  file ? intmap_put(&table->files, fd, file) : intmap_remove(&table->files, fd));
	fd_table_set_cloexec(table, fd, cloexec);
}

void fd_table_set_cloexec(struct fd_table *table, uint32_t fd, bool cloexec)
{
	if (cloexec && fd_table_get(table, fd))
		intmap_put(&table->cloexec, fd, table);
	else if (table->cloexec.count)
		intmap_remove(&table->cloexec, fd);
}

void fd_table_close(struct fd_table *table, uint32_t first, uint32_t last)
{
	g_autoptr(GArray) fds = NULL;

	if (first == last) {
		fd_table_set(table, first, NULL, false);
		return;
	}
	fds = g_array_new(false, false, sizeof(uint64_t));
	intmap_for_each(entry, &table->files)
		if (entry->key >= first && entry->key <= last)
			g_array_append_val(fds, entry->key);
	for (guint i = 0; i < fds->len; i++)
		fd_table_set(table, g_array_index(fds, uint64_t, i), NULL, false);
}

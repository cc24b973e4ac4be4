/* SPDX-License-Identifier: MIT */
#include "export/record/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/safe_path.h"
#include "event/recording_format.h"
#include "event/recording_frames.h"

#define SEGMENTS_IN_BOUND 4
#define ROOM_WORTH_TRYING (4 << 20)
#define NEW_METADATA ".metadata.new" /* readers pass over hidden files */

struct store {
	char *path;
	int fd;
	uint64_t max_bytes;
	uint64_t bytes;
	GQueue ended; /* segments, oldest first */
	bool deleted;
};

struct segment {
	struct folder *folder;
	uint32_t number;
	GArray *sizes; /* of each CPU's file; 0 if there is none */
};

struct folder {
	struct store *store;
	char *name; /* of its subdirectory, or NULL */
	char *path;
	int fd; /* of its kernel directory, or -1 once it is closed */
	bool compressed;
	uint64_t metadata_bytes;
	uint32_t segments_made;
	uint32_t segments_left;
	bool written; /* any stream file has been */
	struct segment *segment; /* NULL until something is written to it */
};

static bool fail(GError **error, const char *doing, const char *path)
{
	return error_set(error, ERROR_FAILED, "cannot %s %s: %s", doing, path,
			 limits_strerror(errno));
}

static bool holds_recording(const char *directory)
{
	g_autoptr(GDir) dir = g_dir_open(directory, 0, NULL);

	for (const char *name; dir && (name = g_dir_read_name(dir));)
		if (!strcmp(name, FORMAT_FOLDER) || !strcmp(name, FORMAT_METADATA) ||
		    !strcmp(name, "ust") || g_str_has_prefix(name, STORE_STALL_PREFIX))
			return true;
	return false;
}

struct store *store_open(const char *directory, uint64_t max_bytes, bool exclusive, GError **error)
{
	g_autofree char *inside = g_strconcat(directory, "/", NULL);
	SAFE_PATH_AUTO struct safe_path path = { .directory = -1 };
	struct store *store;
	int fd = -1;

	if (exclusive && holds_recording(directory)) {
		(void)error_set(error, ERROR_FAILED,
				"%s already holds a recording; remove it or name another folder",
				directory);
		return NULL;
	}
	if (!safe_path_resolve(&path, inside, SAFE_PATH_MAKE_PARENTS, error)) {
		g_prefix_error(error, "cannot record to %s: ", directory);
		return NULL;
	}
	if (!faccessat(path.directory, ".", W_OK, AT_EACCESS))
		fd = openat(path.directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0) {
		fail(error, "record to", directory);
		return NULL;
	}
	store = g_new0(struct store, 1);
	*store = (struct store){ .path = g_strdup(directory), .fd = fd, .max_bytes = max_bytes };
	return store;
}

static void free_folder(struct folder *folder)
{
	g_free(folder->name);
	g_free(folder->path);
	g_free(folder);
}

static void free_segment(void *data)
{
	struct segment *segment = data;

	if (!--segment->folder->segments_left && segment->folder->fd < 0)
		free_folder(segment->folder);
	g_array_unref(segment->sizes);
	g_free(segment);
}

void store_close(struct store *store)
{
	if (!store)
		return;
	g_queue_clear_full(&store->ended, free_segment);
	close(store->fd);
	g_free(store->path);
	g_free(store);
}

bool store_has_room(const struct store *store)
{
	struct statvfs disk;

	return fstatvfs(store->fd, &disk) ||
	       (uint64_t)disk.f_bavail * disk.f_frsize >= ROOM_WORTH_TRYING;
}

bool store_has_deleted(const struct store *store)
{
	return store->deleted;
}

/* Whoever owns the directory above could have put a link in place of what was made. */
static int enter(int parent, const char *name)
{
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int enter_kernel(const struct folder *folder, bool make)
{
	int parent = enter(folder->store->fd, folder->name ? folder->name : "."), fd = -1, cause;

	if (parent < 0)
		return -1;
	if (!make || !mkdirat(parent, FORMAT_FOLDER, 0700))
		fd = enter(parent, FORMAT_FOLDER);
	cause = errno;
	close(parent);
	errno = cause;
	return fd;
}

static const char *metadata_name(const struct folder *folder)
{
	return folder->compressed ? FORMAT_METADATA COMPRESSED_SUFFIX : FORMAT_METADATA;
}

static char *stream_name(const struct segment *segment, uint32_t cpu)
{
	return g_strdup_printf(FORMAT_STREAM "%s", cpu, segment->number,
			       segment->folder->compressed ? COMPRESSED_SUFFIX : "");
}

static void delete_folder(struct folder *folder, int fd)
{
	int parent = enter(folder->store->fd, folder->name ? folder->name : ".");

	if (parent < 0)
		return;
	unlinkat(fd, metadata_name(folder), 0);
	unlinkat(parent, FORMAT_FOLDER, AT_REMOVEDIR);
	close(parent);
	if (folder->name)
		unlinkat(folder->store->fd, folder->name, AT_REMOVEDIR);
	folder->store->bytes -= folder->metadata_bytes;
}

/* CPU 0's file goes first: a reader passes over a segment without it. */
static void delete_segment(struct store *store, struct segment *segment)
{
	struct folder *folder = segment->folder;
	int fd = enter_kernel(folder, false);

	for (guint cpu = 0; cpu < segment->sizes->len; cpu++) {
		g_autofree char *name = stream_name(segment, cpu);

		if (fd >= 0)
			unlinkat(fd, name, 0);
		store->bytes -= g_array_index(segment->sizes, uint64_t, cpu);
	}
	if (folder->fd < 0 && folder->segments_left == 1)
		delete_folder(folder, fd);
	if (fd >= 0)
		close(fd);
	free_segment(segment);
	store->deleted = true;
}

static void make_room(struct store *store, uint64_t bytes)
{
	while (store->bytes + bytes > store->max_bytes && store->ended.length)
		delete_segment(store, g_queue_pop_head(&store->ended));
}

static char *make_subdirectory(struct store *store, const char *wanted)
{
	for (int attempt = 1;; attempt++) {
		g_autofree char *name =
			attempt == 1 ? g_strdup(wanted) : g_strdup_printf("%s-%d", wanted, attempt);

		if (!mkdirat(store->fd, name, 0700))
			return g_steal_pointer(&name);
		if (errno != EEXIST)
			return NULL;
	}
}

struct folder *folder_open(struct store *store, const char *name, bool compressed, GError **error)
{
	struct folder *folder = g_new0(struct folder, 1);

	folder->store = store;
	folder->compressed = compressed;
	folder->name = name ? make_subdirectory(store, name) : NULL;
	folder->fd = !name || folder->name ? enter_kernel(folder, true) : -1;
	if (folder->fd < 0) {
		fail(error, "make a folder in", store->path);
		if (folder->name)
			unlinkat(store->fd, folder->name, AT_REMOVEDIR);
		free_folder(folder);
		return NULL;
	}
	folder->path = g_build_filename(store->path, folder->name, NULL);
	return folder;
}

void folder_close(struct folder *folder)
{
	folder_end_segment(folder);
	/* A recording without events would only keep the next run from recording there. */
	if (!folder->segments_left)
		delete_folder(folder, folder->fd);
	close(folder->fd);
	folder->fd = -1;
	if (!folder->segments_left)
		free_folder(folder);
}

const char *folder_path(const struct folder *folder)
{
	return folder->path;
}

bool folder_is_compressed(const struct folder *folder)
{
	return folder->compressed;
}

static bool write_all(int fd, const char *data, size_t size, uint64_t offset)
{
	while (size) {
		ssize_t done = pwrite(fd, data, size, (off_t)offset);

		if (done < 0 && errno == EINTR)
			continue;
		if (done <= 0)
			return false;
		data += done;
		size -= done;
		offset += done;
	}
	return true;
}

/*
 * A file is open only while it is written, since there may be more CPUs than fds. After a failure
 * it is as long as it was before.
 */
static bool write_file(struct folder *folder, const char *name, uint64_t length, uint64_t offset,
		       const void *data, size_t size, GError **error)
{
	int flags = O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (length ? 0 : O_CREAT | O_EXCL);
	int fd = openat(folder->fd, name, flags, 0600);

	if (fd < 0)
		return fail(error, "write to", folder->path);
	if (write_all(fd, data, size, offset))
		return !close(fd) || fail(error, "write to", folder->path);
	fail(error, "write to", folder->path);
	if (!length || ftruncate(fd, (off_t)length))
		unlinkat(folder->fd, name, 0);
	close(fd);
	return false;
}

bool folder_set_metadata(struct folder *folder, const GString *text, GError **error)
{
	make_room(folder->store, text->len);
	if (!write_file(folder, NEW_METADATA, 0, 0, text->str, text->len, error))
		return false;
	if (renameat(folder->fd, NEW_METADATA, folder->fd, metadata_name(folder))) {
		fail(error, "write to", folder->path);
		unlinkat(folder->fd, NEW_METADATA, 0);
		return false;
	}
	folder->store->bytes += text->len - folder->metadata_bytes;
	folder->metadata_bytes = text->len;
	return true;
}

static uint64_t *length_of(struct folder *folder, uint32_t cpu)
{
	if (!folder->segment) {
		folder->segment = g_new(struct segment, 1);
		*folder->segment = (struct segment){ folder, folder->segments_made++,
						     g_array_new(FALSE, TRUE, sizeof(uint64_t)) };
		folder->segments_left++;
	}
	if (cpu >= folder->segment->sizes->len)
		g_array_set_size(folder->segment->sizes, cpu + 1);
	return &g_array_index(folder->segment->sizes, uint64_t, cpu);
}

bool folder_write(struct folder *folder, uint32_t cpu, uint64_t offset, const void *data,
		  size_t size, GError **error)
{
	uint64_t *length = length_of(folder, cpu);
	uint64_t growth = MAX(offset + size, *length) - *length;
	g_autofree char *name = stream_name(folder->segment, cpu);

	make_room(folder->store, growth);
	if (!write_file(folder, name, *length, offset, data, size, error))
		return false;
	folder->written = true;
	*length += growth;
	folder->store->bytes += growth;
	return true;
}

void folder_end_segment(struct folder *folder)
{
	if (folder->segment && !folder->written)
		free_segment(g_steal_pointer(&folder->segment));
	if (folder->segment)
		g_queue_push_tail(&folder->store->ended, g_steal_pointer(&folder->segment));
}

uint64_t folder_segment_limit(const struct folder *folder)
{
	return folder->store->max_bytes / SEGMENTS_IN_BOUND;
}

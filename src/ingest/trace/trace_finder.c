/* SPDX-License-Identifier: MIT */
#include "ingest/trace/trace_finder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SNIFF_SIZE 512
#define SNIFFED_FILE_LIMIT 64

#define MAGIC(at, bytes) at, bytes, sizeof(bytes) - 1
#define UNTAR "unpack it first, with: tar xf "
#define CONVERT_PERF "convert it first, with: perf data convert --all --to-ctf=DIR -i "
#define NO_FTRACE "tracetop reads only CTF: record with LTTng, perf or tracetop --record instead"

/* Advice that ends in a space goes on with the file's name. */
static const struct foreign_format {
	size_t at;
	const char *bytes;
	size_t size;
	const char *what;
	const char *advice;
} formats[] = {
	{ MAGIC(0, "\x1f\x8b"), "a gzip archive", UNTAR },
	{ MAGIC(0, "BZh"), "a bzip2 archive", UNTAR },
	{ MAGIC(0, "\xfd\x37zXZ"), "an xz archive", UNTAR },
	{ MAGIC(0, "\x28\xb5\x2f\xfd"), "a zstd archive", UNTAR },
	{ MAGIC(0, "\x5c\x2a\x4d\x18\x08"), "one stream of a compressed recording",
	  "name the recording's folder" },
	{ MAGIC(257, "ustar"), "a tar archive", UNTAR },
	{ MAGIC(0, "PK\x03\x04"), "a zip archive", "unpack it first, with: unzip " },
	{ MAGIC(0, "7z\xbc\xaf"), "a 7z archive", "unpack it first, with: 7z x " },
	{ MAGIC(0, "PERFILE2"), "a perf.data recording", CONVERT_PERF },
	{ MAGIC(0, "2ELIFREP"), "a perf.data recording", CONVERT_PERF },
	{ MAGIC(0, "\x17\x08\x44tracing"), "an ftrace recording of trace-cmd's", NO_FTRACE },
	{ MAGIC(0, "# tracer:"), "ftrace text", NO_FTRACE },
	{ MAGIC(0, "cpus="), "ftrace text", NO_FTRACE },
	{ MAGIC(0, "\xc1\x1f\xfc\xc1"), "one stream of a CTF trace", "name the trace's folder" },
	{ MAGIC(0, "\xc1\xfc\x1f\xc1"), "one stream of a CTF trace", "name the trace's folder" },
};

static const struct foreign_format program = { MAGIC(0, "\177ELF"), "a program",
					       "to run and watch it, use: tracetop -- " };

struct trace_search {
	GPtrArray *found;
	GHashTable *visited; /* of folders, so that links make no loop and no double */
	size_t entry_count;
	unsigned int too_deep; /* folders that were not searched */
	char *hint; /* about a file in the top folder */
};

/* What a file is and what to do with it, or NULL. */
static char *describe(const char *path, bool named)
{
	char head[SNIFF_SIZE];
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof(head));
	g_autofree char *quoted = g_shell_quote(path);

	if (fd >= 0)
		close(fd);
	for (size_t i = 0; i < G_N_ELEMENTS(formats) + named; i++) {
		const struct foreign_format *format =
			i < G_N_ELEMENTS(formats) ? &formats[i] : &program;

		if (size >= (ssize_t)(format->at + format->size) &&
		    !memcmp(head + format->at, format->bytes, format->size))
			return g_strdup_printf("%s is %s; %s%s", path, format->what, format->advice,
					       g_str_has_suffix(format->advice, " ") ? quoted : "");
	}
	return NULL;
}

static int compare_paths(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *find_entries(const char *folder, GError **error)
{
	DIR *dir = opendir(folder);
	GPtrArray *paths;

	if (!dir) {
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "cannot read %s: %s", folder,
			    g_strerror(errno));
		return NULL;
	}
	paths = g_ptr_array_new_with_free_func(g_free);
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_name[0] != '.')
			g_ptr_array_add(paths, g_build_filename(folder, entry->d_name, NULL));
	closedir(dir);
	g_ptr_array_sort(paths, compare_paths);
	return paths;
}

static bool search_folder(struct trace_search *search, const char *folder,
			  const struct stat *status, int depth, GError **error)
{
	g_autofree char *metadata = g_build_filename(folder, "metadata", NULL);
	g_autoptr(GPtrArray) entries = NULL;

	if (!g_hash_table_add(search->visited, g_strdup_printf("%jx %jx", (uintmax_t)status->st_dev,
							       (uintmax_t)status->st_ino)))
		return true;
	if (g_file_test(metadata, G_FILE_TEST_IS_REGULAR)) {
		g_ptr_array_add(search->found, g_strdup(folder));
		return true;
	}
	entries = find_entries(folder, error);
	if (!entries)
		return false;
	search->entry_count += entries->len;
	if (search->entry_count > FIND_ENTRY_LIMIT)
		return error_set(error, ERROR_FAILED,
				 "gave up looking for a trace after %d files; name its own folder",
				 FIND_ENTRY_LIMIT);
	for (guint i = 0; i < entries->len; i++) {
		struct stat inner;

		if (stat(entries->pdata[i], &inner))
			continue;
		if (S_ISREG(inner.st_mode) && !depth && !search->hint && i < SNIFFED_FILE_LIMIT)
			search->hint = describe(entries->pdata[i], false);
		search->too_deep += S_ISDIR(inner.st_mode) && depth == FIND_DEPTH_LIMIT;
		if (S_ISDIR(inner.st_mode) && depth < FIND_DEPTH_LIMIT &&
		    !search_folder(search, entries->pdata[i], &inner, depth + 1, error))
			return false;
	}
	return true;
}

static bool take_folder(struct source_host *host, const char *path, const struct stat *status,
			GPtrArray *found, GError **error)
{
	g_autoptr(GHashTable) visited =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct trace_search search = { .found = found, .visited = visited };
	bool searched = search_folder(&search, path, status, 0, error);
	g_autofree char *hint = search.hint;

	if (search.too_deep)
		source_notice(host, "depth", "%u folder%s more than %d deep in %s %s not searched",
			      search.too_deep, search.too_deep > 1 ? "s" : "", FIND_DEPTH_LIMIT,
			      path, search.too_deep > 1 ? "were" : "was");
	if (!searched || found->len)
		return searched;
	if (hint && strstr(hint, "one stream of"))
		return error_set(error, ERROR_FAILED,
				 "%s holds the streams of a CTF trace, but not its metadata file",
				 path);
	return error_set(
		error, ERROR_FAILED,
		"no trace in %s: neither it nor a folder in it has a CTF metadata file%s%s", path,
		hint ? ". " : "", hint ?: "");
}

static bool take_file(const char *path, const struct stat *status, GPtrArray *found, GError **error)
{
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *description = S_ISREG(status->st_mode) ? describe(path, true) : NULL;

	if (S_ISREG(status->st_mode) && !strcmp(name, "metadata")) {
		g_ptr_array_add(found, g_path_get_dirname(path));
		return true;
	}
	if (description)
		return error_set(error, ERROR_FAILED, "%s", description);
	return error_set(error, ERROR_FAILED,
			 "%s is not a trace; name a CTF trace's folder or its metadata file", path);
}

GPtrArray *find_traces(struct source_host *host, GError **error)
{
	const char *path = host->config->input;
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
	struct stat status;

	if (stat(path, &status) || access(path, R_OK)) {
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "cannot read %s: %s", path,
			    g_strerror(errno));
		return NULL;
	}
	if (!(S_ISDIR(status.st_mode) ? take_folder(host, path, &status, found, error)
				      : take_file(path, &status, found, error)))
		return NULL;
	return g_steal_pointer(&found);
}

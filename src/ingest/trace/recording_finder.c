/* SPDX-License-Identifier: MIT */
#include "ingest/trace/recording_finder.h"

#include <sys/stat.h>

#include "event/recording_frames.h"
#include "ingest/trace/packet_reader.h"

#define DEPTH_LIMIT 4
#define FOLDER_LIMIT 100000
#define ENV_BYTES 4096 /* the start of the metadata, which has the environment */

static ssize_t read_either(const char *path, struct compressed_file *compressed, void *into,
			   size_t size, uint64_t offset)
{
	return compressed ? compressed_file_read(compressed, into, size, offset)
			  : read_file_at(path, into, size, offset);
}

/* `zstd -d` leaves both forms of each file, and then the plain one is read. */
static bool is_only_compressed(const char *plain_path)
{
	g_autofree char *path = g_strconcat(plain_path, COMPRESSED_SUFFIX, NULL);

	return !g_file_test(plain_path, G_FILE_TEST_EXISTS) &&
	       g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool has_compressed_metadata(const char *folder)
{
	g_autofree char *path = g_build_filename(folder, FORMAT_METADATA, NULL);

	return is_only_compressed(path);
}

static char *read_metadata(const char *folder, size_t limit)
{
	bool is_compressed = has_compressed_metadata(folder);
	g_autofree char *path = g_strconcat(folder, "/" FORMAT_METADATA,
					    is_compressed ? COMPRESSED_SUFFIX : "", NULL);
	struct compressed_file *compressed;
	struct stat about;
	char *text;

	if (stat(path, &about))
		return NULL;
	compressed = is_compressed ? compressed_file_open(path) : NULL;
	limit = MIN(limit, compressed ? compressed_file_size(compressed) : (size_t)about.st_size);
	text = g_malloc0(limit + 1);
	if (read_either(path, compressed, text, limit, 0) < 0)
		g_clear_pointer(&text, g_free);
	compressed_file_free(compressed);
	return text;
}

struct recording_rules *recording_read_rules(const struct recording *recording, GError **error)
{
	g_autofree char *text = read_metadata(recording->path, CTF_METADATA_LIMIT);
	struct recording_rules *rules = text ? recording_rules_new(text, error) : NULL;

	if (!text)
		(void)error_set(error, ERROR_FAILED, "its metadata has gone");
	if (!rules)
		g_prefix_error(error, "%s: ", recording->path);
	return rules;
}

char *recording_file_path(const struct recording *recording, const struct recording_file *file)
{
	bool compressed = file->compressed || (!file->bytes && recording->compressed);

	return g_strdup_printf("%s/" FORMAT_STREAM "%s", recording->path, file->cpu, file->segment,
			       compressed ? COMPRESSED_SUFFIX : "");
}

static void clear_file(void *file)
{
	compressed_file_free(((struct recording_file *)file)->compressed);
}

static void free_recording(void *data)
{
	struct recording *recording = data;

	g_free(recording->path);
	g_array_unref(recording->files);
	g_free(recording);
}

static bool parse_file_name(const char *name, struct recording_file *file)
{
	g_auto(GStrv) parts = g_strsplit(name, "_", 3);
	guint64 cpu, segment;

	if (g_strv_length(parts) != 3 ||
	    !g_ascii_string_to_unsigned(parts[1], 10, 0, CPU_LIMIT - 1, &cpu, NULL) ||
	    !g_ascii_string_to_unsigned(parts[2], 10, 0, UINT32_MAX, &segment, NULL))
		return false;
	*file = (struct recording_file){ .segment = segment, .cpu = cpu };

	/* Another spelling of the same numbers would have the real file played twice. */
	g_autofree char *proper = g_strdup_printf(FORMAT_STREAM, file->cpu, file->segment);

	return !strcmp(name, proper);
}

static int compare_files(const void *left, const void *right)
{
	const struct recording_file *a = left, *b = right;

	if (a->segment != b->segment)
		return a->segment < b->segment ? -1 : 1;
	return (int)a->cpu - (int)b->cpu;
}

static struct recording_file *file_at(const GArray *files, guint index)
{
	return &g_array_index(files, struct recording_file, index);
}

static void add_file(struct recording *recording, const char *name)
{
	bool compressed = g_str_has_suffix(name, COMPRESSED_SUFFIX);
	g_autofree char *plain_name =
		g_strndup(name, strlen(name) - (compressed ? strlen(COMPRESSED_SUFFIX) : 0));
	g_autofree char *plain_path = g_build_filename(recording->path, plain_name, NULL);
	g_autofree char *path = g_build_filename(recording->path, name, NULL);
	struct recording_file file;
	struct stat about;

	if (!parse_file_name(plain_name, &file) || (compressed && !is_only_compressed(plain_path)))
		return;
	if (compressed) {
		file.compressed = compressed_file_open(path);
		file.bytes = compressed_file_size(file.compressed);
	} else if (!stat(path, &about)) {
		file.bytes = about.st_size;
	}
	g_array_append_val(recording->files, file);
}

static void list_files(struct recording *recording)
{
	g_autoptr(GDir) dir = g_dir_open(recording->path, 0, NULL);
	GArray *files = recording->files;
	guint first = 0;

	for (const char *name; dir && (name = g_dir_read_name(dir));)
		add_file(recording, name);
	g_array_sort(files, compare_files);
	/* The recorder deletes the oldest segment from CPU 0's file on, and may have been stopped.
	 */
	while (first < files->len && file_at(files, first)->cpu)
		first++;
	if (first < files->len)
		g_array_remove_range(files, 0, first);
}

static struct packet_head head_at(const struct recording *recording,
				  const struct recording_file *file, uint64_t offset)
{
	g_autofree char *path = recording_file_path(recording, file);
	struct packet_head head;
	ssize_t got = read_either(path, file->compressed, &head, sizeof(head), offset);

	if (file->compressed)
		compressed_file_drop_cache(file->compressed);
	if (got != sizeof(head) || head.magic != FORMAT_MAGIC)
		return (struct packet_head){ 0 };
	return head;
}

static void find_times(struct recording *recording)
{
	const GArray *files = recording->files;
	const struct recording_file *last;

	if (!files->len)
		return;
	last = file_at(files, files->len - 1);
	while (last > file_at(files, 0) && last[-1].segment == last->segment)
		last--;
	recording->begin_ns = head_at(recording, file_at(files, 0), 0).begin_ns;
	recording->end_ns = head_at(recording, last,
				    (last->bytes - MIN(last->bytes, sizeof(struct packet_head))) &
					    -(uint64_t)PACKET_BYTES)
				    .end_ns;
}

struct recording_search {
	GPtrArray *found;
	uint32_t folders;
	bool foreign;
	GError *error;
};

static void add_recording(struct recording_search *search, const char *path, const char *metadata)
{
	struct recording *recording = g_new0(struct recording, 1);

	recording->path = g_strdup(path);
	recording->files = g_array_new(FALSE, FALSE, sizeof(struct recording_file));
	g_array_set_clear_func(recording->files, clear_file);
	recording->compressed = has_compressed_metadata(path);
	g_ptr_array_add(search->found, recording);
	if (!recording_env_parse(metadata, &recording->env, &search->error)) {
		g_prefix_error(&search->error, "%s: ", path);
		return;
	}
	list_files(recording);
	find_times(recording);
}

static void search_folder(struct recording_search *search, const char *path, int depth)
{
	g_autofree char *metadata = read_metadata(path, ENV_BYTES);
	g_autoptr(GDir) dir = NULL;

	if (metadata && recording_is_native(metadata))
		add_recording(search, path, metadata);
	else if (metadata && has_compressed_metadata(path))
		(void)error_set(
			&search->error, ERROR_FAILED,
			"%s/" FORMAT_METADATA COMPRESSED_SUFFIX
			" is damaged, or was not written by tracetop --compress; try zstd -d --rm on the files",
			path);
	else if (metadata || ++search->folders > FOLDER_LIMIT)
		search->foreign = true;
	else if (depth < DEPTH_LIMIT)
		dir = g_dir_open(path, 0, NULL);
	for (const char *name;
	     dir && !search->foreign && !search->error && (name = g_dir_read_name(dir));) {
		g_autofree char *child = g_build_filename(path, name, NULL);
		struct stat about;

		if (!lstat(child, &about) && S_ISDIR(about.st_mode))
			search_folder(search, child, depth + 1);
	}
}

static int compare_recordings(const void *left, const void *right)
{
	const struct recording *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->begin_ns != b->begin_ns)
		return a->begin_ns < b->begin_ns ? -1 : 1;
	return strcmp(a->path, b->path);
}

static bool check_order(GPtrArray *found, const char *path, GError **error)
{
	for (guint i = found->len; i-- > 0;)
		if (!((struct recording *)found->pdata[i])->files->len)
			g_ptr_array_remove_index(found, i);
	if (!found->len)
		return error_set(error, ERROR_FAILED, "%s: the recording has no events", path);
	g_ptr_array_sort(found, compare_recordings);
	for (guint i = 1; i < found->len; i++) {
		const struct recording *a = found->pdata[i - 1], *b = found->pdata[i];
		bool same_run = !strcmp(a->env.run, b->env.run);

		if (!same_run || b->begin_ns < a->end_ns)
			return error_set(error, ERROR_FAILED,
					 "%s holds %u recordings that %s; name one, such as %s",
					 path, found->len,
					 same_run ? "overlap" : "are of different runs", b->path);
	}
	return true;
}

GPtrArray *recordings_find(const char *path, GError **error)
{
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(free_recording);
	g_autofree char *name = g_path_get_basename(path);
	bool is_metadata = (!strcmp(name, FORMAT_METADATA) ||
			    !strcmp(name, FORMAT_METADATA COMPRESSED_SUFFIX)) &&
			   !g_file_test(path, G_FILE_TEST_IS_DIR);
	g_autofree char *folder = is_metadata ? g_path_get_dirname(path) : g_strdup(path);
	struct recording_search search = { .found = found };

	search_folder(&search, folder, 0);
	if (search.error) {
		g_propagate_error(error, search.error);
		return NULL;
	}
	if (search.foreign || !found->len || !check_order(found, path, error))
		return NULL;
	return g_steal_pointer(&found);
}

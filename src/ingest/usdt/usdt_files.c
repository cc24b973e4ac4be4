/* SPDX-License-Identifier: MIT */
#include "ingest/usdt/usdt_files.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "symbols/parser_process.h"
#include "symbols/process_files.h"

/* Past either limit, the files that have no attachment are forgotten. */
#define FILE_LIMIT 16384
#define PLACE_LIMIT 65536
#define PROBE_NAME_LIMIT 255

struct usdt_files {
	struct usdt_files_host host;
	char **functions;
	struct parser_process *parser;
	GHashTable *by_inode; /* the key is the file's `status` */
	size_t place_count;
};

/* ---- The table ---- */

static guint hash_inode(const void *status)
{
	return ((const struct stat *)status)->st_ino;
}

static gboolean same_inode(const void *left, const void *right)
{
	const struct stat *a = left, *b = right;

	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The change time is left out: deleting a file that is in use changes that, and not the code. */
static bool same_content(const struct stat *a, const struct stat *b)
{
	return same_inode(a, b) && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static void clear_place(void *place)
{
	g_free(((struct probe_place *)place)->name);
}

static void free_file(void *data)
{
	struct usdt_file *file = data;

	g_array_unref(file->places);
	g_free(file->path);
	g_free(file->libraries);
	g_free(file->library_folders);
	g_free(file);
}

struct usdt_files *usdt_files_new(char **functions, struct usdt_files_host host)
{
	struct usdt_files *files = g_new(struct usdt_files, 1);

	*files = (struct usdt_files){
		.host = host,
		.functions = functions,
		.parser = parser_process_new(DOWNLOAD_NEVER),
		.by_inode = g_hash_table_new_full(hash_inode, same_inode, NULL, free_file),
	};
	return files;
}

void usdt_files_free(struct usdt_files *files)
{
	g_hash_table_unref(files->by_inode);
	parser_process_free(files->parser);
	g_free(files);
}

void usdt_files_forget(struct usdt_files *files, struct usdt_file *file)
{
	files->place_count -= file->places->len;
	g_hash_table_remove(files->by_inode, &file->status);
}

GList *usdt_files_all(const struct usdt_files *files)
{
	return g_hash_table_get_values(files->by_inode);
}

void usdt_files_expire(struct usdt_files *files)
{
	parser_process_expire(files->parser);
}

static void make_room(struct usdt_files *files)
{
	if (g_hash_table_size(files->by_inode) < FILE_LIMIT && files->place_count < PLACE_LIMIT)
		return;

	g_autoptr(GList) all = usdt_files_all(files);

	for (GList *link = all; link; link = link->next)
		if (!((struct usdt_file *)link->data)->attachment)
			usdt_files_forget(files, link->data);
}

/* ---- Reading a file ---- */

static G_GNUC_PRINTF(3, 4) void complain(struct usdt_files *files, bool refusal, const char *format,
					 ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);
	files->host.complain(files->host.context, text, refusal);
}

/* NULL if the parser failed, or was given another file than the one that was opened before. */
static const struct parser_answer *ask(struct usdt_files *files, const struct address_space *space,
				       const struct mapping *mapping, const char *function)
{
	const struct parser_answer *answer =
		parser_process_find_sites(files->parser, space, mapping, function);
	g_autofree char *failure = parser_process_next_notice(files->parser);

	if (failure)
		complain(files, false, "the probes of %s may be missing; %s", mapping->path,
			 failure);
	if (answer && answer->summary.flags & ANSWER_CUT_SHORT)
		complain(files, false, "%s has too many probes; only the first %u are known",
			 mapping->path, answer->summary.site_count);
	return answer;
}

/* A name becomes a pattern, and a word of the settings file, when the user chooses it. */
static bool is_probe_name(const char *name)
{
	static const char allowed[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.$:";

	return name && strlen(name) <= PROBE_NAME_LIMIT && strchr(name, ':') &&
	       !name[strspn(name, allowed)];
}

static bool is_valid(const struct usdt_operand *operand)
{
	return operand->kind != OPERAND_UNKNOWN && operand->kind <= OPERAND_MEMORY &&
	       operand->type <= USDT_DOUBLE && operand->size && operand->size <= sizeof(uint64_t) &&
	       operand->base < USDT_REGISTER_COUNT && operand->index < USDT_REGISTER_COUNT;
}

static void add_place(struct usdt_file *file, const struct parser_site *site, const char *name,
		      bool is_function)
{
	struct probe_place place = { .is_function = is_function,
				     .offset = site->offset,
				     .semaphore = site->semaphore,
				     .operand_count =
					     MIN(site->operand_count, USDT_ARGUMENT_LIMIT) };

	if (MAX(site->offset, site->semaphore) >= (uint64_t)file->status.st_size ||
	    site->semaphore > UINT32_MAX)
		return;
	for (uint32_t i = 0; i < place.operand_count; i++)
		if (is_valid(&site->operands[i]))
			place.operands[i] = site->operands[i];
	place.name = g_strdup(name);
	g_array_append_val(file->places, place);
}

/* A path, or the last part of one: a glob, or a name that may lack its version ("libc"). */
static bool is_named(const struct usdt_file *file, const char *name)
{
	g_autofree char *last = g_path_get_basename(file->path);
	g_autofree char *versioned = g_strconcat(name, ".*", NULL);
	struct stat status;

	if (strchr(name, '/'))
		return !stat(name, &status) && same_inode(&status, &file->status);
	return !fnmatch(name, last, 0) || !fnmatch(versioned, last, 0);
}

/* A return probe replaces the return address, which these read, reuse or do not have. */
static bool needs_its_return_address(const char *function)
{
	return g_regex_match_simple("^_*(start|(sig)?setjmp|vfork|clone3?|(get|swap)context|"
				    "dl(m?open|v?sym)|cxa_(re)?throw|Unwind_.*|restore_rt)$",
				    function, G_REGEX_RAW, 0);
}

static void add_function(struct usdt_files *files, struct usdt_file *file,
			 const struct address_space *space, const struct mapping *mapping,
			 const char *span)
{
	const char *function = strchr(span, ':') + 1;
	g_autofree char *name = g_strndup(span, function - 1 - span);
	const struct parser_answer *answer =
		is_named(file, name) ? ask(files, space, mapping, function) : NULL;

	if (!answer || (!answer->summary.site_count && strpbrk(name, "*?[")))
		return;
	if (answer->summary.flags & ANSWER_IS_GO) {
		complain(files, true,
			 "cannot time %s: %s is a Go program, which a return probe crashes",
			 function, file->path);
	} else if (!answer->summary.site_count) {
		complain(
			files, true,
			"cannot time %s: %s has no such function; it may be inlined, or need debug symbols",
			function, file->path);
	} else if (needs_its_return_address(function)) {
		complain(files, true, "cannot time %s: a return probe would break it", function);
	} else {
		if (answer->summary.flags & ANSWER_MAY_THROW)
			complain(
				files, false,
				"while %s is timed, an exception or a panic that leaves it ends the program",
				function);
		for (uint32_t i = 0; i < answer->summary.site_count; i++)
			add_place(file, &answer->sites[i], span, true);
	}
}

static struct usdt_file *read_file(struct usdt_files *files, const struct address_space *space,
				   const struct mapping *mapping, const struct stat *status)
{
	const struct parser_answer *answer = ask(files, space, mapping, NULL);

	if (!answer)
		return NULL;

	struct usdt_file *file = g_new(struct usdt_file, 1);

	*file = (struct usdt_file){
		.status = *status,
		.path = g_strdup(mapping->path),
		.places = g_array_new(false, false, sizeof(struct probe_place)),
		.libraries = g_strdup(parser_answer_text(answer, answer->summary.libraries)),
		.library_folders =
			g_strdup(parser_answer_text(answer, answer->summary.library_folders)),
	};
	g_array_set_clear_func(file->places, clear_place);
	for (uint32_t i = 0; i < answer->summary.site_count; i++) {
		const char *name = parser_answer_text(answer, answer->sites[i].name);

		if (is_probe_name(name))
			add_place(file, &answer->sites[i], name, false);
	}
	for (char **span = files->functions; span && *span; span++)
		add_function(files, file, space, mapping, *span);
	make_room(files);
	files->place_count += file->places->len;
	g_hash_table_insert(files->by_inode, &file->status, file);
	return file;
}

/* ---- Looking one up ---- */

/* Most mappings are of a known file, and one stat() tells that. */
static struct usdt_file *find_known(const struct usdt_files *files, pid_t pid,
				    const struct mapping *mapping)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
						mapping->range.start, mapping->range.end);
	struct stat status;
	struct usdt_file *file =
		pid && !stat(path, &status) ? g_hash_table_lookup(files->by_inode, &status) : NULL;

	return file && same_content(&file->status, &status) ? file : NULL;
}

struct usdt_file *usdt_files_find(struct usdt_files *files, struct address_space *space,
				  struct mapping *mapping)
{
	struct usdt_file *file = find_known(files, space->pid, mapping);
	int fd = file ? -1 : process_files_open_binary(space, mapping);
	struct stat status;

	if (fd < 0)
		return file;

	bool has_status = !fstat(fd, &status);

	close(fd);
	if (!has_status)
		return NULL;
	file = g_hash_table_lookup(files->by_inode, &status);
	if (file && same_content(&file->status, &status))
		return file;
	if (file) {
		files->host.changed(files->host.context, file);
		usdt_files_forget(files, file);
	}
	return read_file(files, space, mapping, &status);
}

bool usdt_file_is_unchanged(const struct usdt_file *file, int fd)
{
	struct stat status;

	return !fstat(fd, &status) && same_content(&file->status, &status);
}

int usdt_file_open(const struct usdt_file *file, const struct address_space *space,
		   struct mapping *mapping)
{
	int fd = process_files_open_binary(space, mapping);

	if (fd < 0 || usdt_file_is_unchanged(file, fd))
		return fd;
	close(fd);
	return -1;
}

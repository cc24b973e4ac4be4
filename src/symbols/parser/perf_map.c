/* SPDX-License-Identifier: MIT */
#include "symbols/parser/perf_map.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/parser_protocol.h"

#define CHUNK_BYTES (256 << 10)
#define UPDATE_BYTES_LIMIT (16 << 20)
/* Past this, the oldest lines are forgotten. */
#define MEMORY_LIMIT (32 << 20)
#define ENTRY_OVERHEAD_BYTES 160

struct jit_function {
	uint64_t start;
	uint64_t end;
	GList link; /* in `by_age` */
	size_t bytes;
	struct source_frame frame; /* parsed from `text`, in place, at the first look-up */
	char text[];
};

struct perf_map {
	GTree *functions; /* by address; no two overlap */
	GQueue by_age;
	size_t bytes;

	off_t offset; /* of the first line that has not been read */
	struct timespec modified; /* when all of the file had been read */
	char tail[64]; /* the bytes before `offset`, which show that the file was not rewritten */
	size_t tail_size;
};

/* Ranges that overlap are equal. */
static int compare_functions(const void *left, const void *right)
{
	const struct jit_function *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static void forget(struct perf_map *map, struct jit_function *function)
{
	g_tree_remove(map->functions, function);
	g_queue_unlink(&map->by_age, &function->link);
	map->bytes -= function->bytes;
	g_free(function);
}

static void forget_all(struct perf_map *map)
{
	while (map->by_age.head)
		forget(map, map->by_age.head->data);
	map->offset = 0;
	map->tail_size = 0;
}

struct perf_map *perf_map_new(void)
{
	struct perf_map *map = g_new0(struct perf_map, 1);

	map->functions = g_tree_new(compare_functions);
	return map;
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	forget_all(map);
	g_tree_unref(map->functions);
	g_free(map);
}

/* ---- Reading the file ---- */

static void add_line(struct perf_map *map, const char *line)
{
	char *rest;
	uint64_t start = g_ascii_strtoull(line, &rest, 16);
	uint64_t end = start + g_ascii_strtoull(rest, &rest, 16);

	if (end <= start || *rest != ' ' || !rest[1])
		return;

	size_t length = strnlen(rest + 1, PARSER_NAME_LIMIT - 1);
	struct jit_function *function = g_malloc0(sizeof(*function) + length + 1), *old;

	function->start = start;
	function->end = end;
	function->link.data = function;
	function->bytes = ENTRY_OVERHEAD_BYTES + length;
	memcpy(function->text, rest + 1, length);
	while ((old = g_tree_lookup(map->functions, function)))
		forget(map, old);
	while (map->bytes > MEMORY_LIMIT)
		forget(map, map->by_age.head->data);
	g_tree_insert(map->functions, function, function);
	g_queue_push_tail_link(&map->by_age, &function->link);
	map->bytes += function->bytes;
}

/* A last line without its newline is still being written, and is left for the next time. */
static bool read_chunk(struct perf_map *map, int fd, char *chunk)
{
	ssize_t size = pread(fd, chunk, CHUNK_BYTES, map->offset);
	char *last = size > 0 ? memrchr(chunk, '\n', size) : NULL;

	if (!last && size < CHUNK_BYTES)
		return false;

	size_t used = last ? (size_t)(last + 1 - chunk) : CHUNK_BYTES;

	map->offset += (off_t)used;
	map->tail_size = MIN(used, sizeof(map->tail));
	memcpy(map->tail, chunk + used - map->tail_size, map->tail_size);
	for (char *line = chunk, *end; (end = memchr(line, '\n', chunk + used - line));
	     line = end + 1) {
		*end = '\0';
		add_line(map, line);
	}
	return true;
}

static bool was_rewritten(const struct perf_map *map, int fd, const struct stat *status)
{
	char tail[sizeof(map->tail)];

	/* It has changed, and yet has not grown. */
	if (status->st_size == map->offset)
		return true;
	return pread(fd, tail, map->tail_size, map->offset - (off_t)map->tail_size) !=
		       (ssize_t)map->tail_size ||
	       memcmp(tail, map->tail, map->tail_size) != 0;
}

void perf_map_update(struct perf_map *map, int fd)
{
	struct stat status;

	if (fstat(fd, &status) || (status.st_size == map->offset &&
				   !memcmp(&status.st_mtim, &map->modified, sizeof(map->modified))))
		return;
	if (was_rewritten(map, fd, &status))
		forget_all(map);

	char *chunk = g_malloc(CHUNK_BYTES);
	off_t stop = MIN(map->offset + UPDATE_BYTES_LIMIT, status.st_size);

	while (map->offset < stop && read_chunk(map, fd, chunk))
		continue;
	g_free(chunk);
	if (map->offset != status.st_size)
		fstat(fd, &status);
	map->modified = status.st_mtim;
}

/* ---- Runtimes' ways of writing a name ---- */

/* Cuts ":NUMBER" off the end of the text, and returns that number or 0. */
static uint32_t cut_number(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
		return 0;
	*colon = '\0';
	return g_ascii_strtoull(colon + 1, NULL, 10);
}

/* "JS:*parse /srv/app.js:12:3". The mark says which compiler made it; the line is its first. */
static bool parse_v8(char *text, struct source_frame *frame)
{
	static const char *const tags[] = { "JS:",     "LazyCompile:", "Function:",
					    "Script:", "Eval:",	       "InterpretedFunction:" };
	char *name = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(tags); i++)
		if (g_str_has_prefix(text, tags[i]))
			name = text + strlen(tags[i]);
	if (!name)
		return false;
	name += strspn(name, "*~^+'");

	/* A getter's name has a space, and so may a path. */
	char *space = strstr(name, " /") ?: strrchr(name, ' ');

	if (space) {
		uint32_t last = cut_number(space);

		frame->line = cut_number(space) ?: last;
		frame->file = space[1] ? space + 1 : NULL;
		*space = '\0';
	}
	frame->function = *name ? name : "(anonymous)";
	return true;
}

/* "py::parse:/srv/app.py", from python -X perf */
static bool parse_python(char *text, struct source_frame *frame)
{
	char *colon = g_str_has_prefix(text, "py::") ? strchr(text + 4, ':') : NULL;

	if (!colon || colon == text + 4)
		return false;
	*colon = '\0';
	*frame = (struct source_frame){ text + 4, colon[1] ? colon + 1 : NULL, 0 };
	return true;
}

/* "long shop.Cart.total(int, java.lang.String)" */
static bool parse_java(char *text, struct source_frame *frame)
{
	char *space = strchr(text, ' ');
	char *open = space ? space + 1 + strcspn(space + 1, " (") : NULL;

	if (!open || *open != '(' || !memchr(space, '.', open - space) ||
	    !g_str_has_suffix(open, ")"))
		return false;
	*open = '\0';
	frame->function = space + 1;
	return true;
}

const struct source_frame *perf_map_find(struct perf_map *map, uint64_t address)
{
	struct jit_function *function = g_tree_lookup(
		map->functions, &(struct jit_function){ .start = address, .end = address + 1 });

	if (!function || address == UINT64_MAX)
		return NULL;

	struct source_frame *frame = &function->frame;

	if (!frame->function && !parse_v8(function->text, frame) &&
	    !parse_python(function->text, frame) && !parse_java(function->text, frame))
		frame->function = function->text;
	return frame;
}

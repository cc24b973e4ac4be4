/* SPDX-License-Identifier: MIT */
#include "symbols/address_space.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/label.h"

/* Past either limit, what is due to expire first is dropped. /proc still has the live ones. */
#define PROCESS_LIMIT 16384
#define TOTAL_MAPPING_LIMIT (128 << 10)
#define GENERATION_LIMIT 6
#define KEEP_ENDED_NS (5 * NS_PER_S)
#define KEEP_UNUSED_NS (600 * NS_PER_S)
/* Reading /proc/PID/maps takes the process's own mmap lock, so the pause doubles each time. */
#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define PAUSE_DOUBLINGS 8

/* ---- One address space ---- */

static void mapping_clear(void *data)
{
	label_unref(((struct mapping *)data)->path);
}

static GArray *mapping_array_new(void)
{
	GArray *mappings = g_array_new(false, false, sizeof(struct mapping));

	g_array_set_clear_func(mappings, mapping_clear);
	return mappings;
}

/* The index of the first mapping that ends above the address. */
static guint first_above(const GArray *mappings, uint64_t address)
{
	guint low = 0, high = mappings->len;

	while (low < high) {
		guint middle = (low + high) / 2;

		if (g_array_index(mappings, struct mapping, middle).range.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Whether both show the same bytes at the same addresses, as far as they reach. */
static bool same_content(const struct mapping *a, const struct mapping *b)
{
	return a->range.kind == b->range.kind && a->inode == b->inode &&
	       a->range.start - a->range.offset == b->range.start - b->range.offset;
}

static void move_start(struct mapping *mapping, uint64_t start)
{
	mapping->range.offset += start - mapping->range.start;
	mapping->range.start = start;
}

static void unmap(GArray *mappings, uint64_t start, uint64_t end)
{
	for (guint i = first_above(mappings, start); i < mappings->len;) {
		struct mapping *old = &g_array_index(mappings, struct mapping, i);

		if (old->range.start >= end)
			return;
		if (old->range.start < start) {
			struct mapping below = *old;

			below.path = label_ref(old->path);
			below.range.end = start;
			move_start(old, start);
			g_array_insert_val(mappings, i, below);
			i++;
		} else if (old->range.end > end) {
			move_start(old, end);
		} else {
			g_array_remove_index(mappings, i);
		}
	}
}

/* Takes over the mapping's path. */
static void map(GArray *mappings, struct mapping mapping)
{
	/* Unmapping may split one mapping in two. */
	if (mappings->len + 2 > PARSER_MAPPING_LIMIT || mapping.range.end <= mapping.range.start) {
		mapping_clear(&mapping);
		return;
	}
	unmap(mappings, mapping.range.start, mapping.range.end);

	guint index = first_above(mappings, mapping.range.start);
	struct mapping *below = index ? &g_array_index(mappings, struct mapping, index - 1) : NULL;

	/* A JIT compiler makes its code executable page by page. */
	if (below && mapping.range.kind == MAPPING_ANONYMOUS && same_content(below, &mapping) &&
	    below->range.end == mapping.range.start)
		below->range.end = mapping.range.end;
	else
		g_array_insert_val(mappings, index, mapping);
}

static struct mapping mapping_from(const struct code_mapping *source, uint64_t time_ns)
{
	struct mapping mapping = {
		.range = { source->start, source->start + source->size, source->offset },
		.seen_ns = time_ns,
	};

	if (!strcmp(source->path, "[vdso]")) {
		mapping.range.kind = MAPPING_VDSO;
		mapping.range.offset = 0;
		/* A 32-bit process has another vDSO than the parser's own. */
		mapping.range.file_key = source->start >> 32 ? FILE_KEY_VDSO : FILE_KEY_UNUSABLE;
	} else if (source->inode && source->path[0] == '/') {
		size_t length = strlen(source->path);

		if (g_str_has_suffix(source->path, " (deleted)"))
			length -= strlen(" (deleted)");

		g_autofree char *path = g_strndup(source->path, length);

		mapping.range.kind = MAPPING_FILE;
		mapping.path = label_new(path);
		mapping.inode = source->inode;
	} else {
		mapping.range.kind = MAPPING_ANONYMOUS;
		mapping.range.offset = source->start;
		mapping.range.file_key = FILE_KEY_UNUSABLE;
	}
	return mapping;
}

/* "7f2c4e226000-7f2c4e37b000 r-xp 00026000 fe:01 1050624   /usr/lib/libc.so.6" */
static bool parse_executable_line(char *line, struct code_mapping *mapping)
{
	const char *permissions = strchr(line, ' ');
	char *rest;

	if (!permissions || strlen(permissions) < 5 || permissions[3] != 'x')
		return false;
	mapping->start = g_ascii_strtoull(line, &rest, 16);
	mapping->size = g_ascii_strtoull(rest + 1, &rest, 16) - mapping->start;
	mapping->offset = g_ascii_strtoull(permissions + 5, &rest, 16);
	rest = *rest ? strchr(rest + 1, ' ') : NULL;
	if (!rest)
		return false;
	mapping->inode = g_ascii_strtoull(rest, &rest, 10);
	rest[strcspn(rest, "\n")] = '\0';
	mapping->path = rest + strspn(rest, " ");
	return true;
}

/* NULL if the task has gone, or is not ours to look at. */
static GArray *read_maps(pid_t task)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", task);
	g_autoptr(GArray) mappings = mapping_array_new();
	uint64_t now_ns = clock_now_ns();
	FILE *file = fopen(path, "re");
	struct code_mapping mapping;
	char *line = NULL;
	size_t capacity = 0;

	if (!file)
		return NULL;
	while (getline(&line, &capacity, file) > 0)
		if (parse_executable_line(line, &mapping))
			map(mappings, mapping_from(&mapping, now_ns));
	free(line);
	fclose(file);
	return mappings->len ? g_steal_pointer(&mappings) : NULL;
}

/* ---- The table ---- */

/* Frees the earlier ones too. */
static void space_free(struct address_spaces *spaces, struct address_space *space)
{
	if (!space)
		return;
	space_free(spaces, space->earlier);
	spaces->mapping_count -= space->mappings->len;
	g_array_unref(space->mappings);
	g_free(space);
}

void address_spaces_expire(struct address_spaces *spaces, uint64_t now_ns)
{
	g_autoptr(GPtrArray) expired = g_ptr_array_new();

	intmap_for_each(entry, &spaces->by_pid) {
		struct address_space *space = entry->value;

		if (space->expiry_ns <= now_ns)
			g_ptr_array_add(expired, space);
		else if (space->earlier && space->earlier->expiry_ns <= now_ns)
			space_free(spaces, g_steal_pointer(&space->earlier));
	}
	for (guint i = 0; i < expired->len; i++) {
		struct address_space *space = expired->pdata[i];

		space_free(spaces, intmap_remove(&spaces->by_pid, space->pid));
	}
}

static bool is_fuller_than(const struct address_spaces *spaces, unsigned int percent)
{
	return spaces->by_pid.count > PROCESS_LIMIT / 100 * percent ||
	       spaces->mapping_count > TOTAL_MAPPING_LIMIT / 100 * percent;
}

/* Lets time run ahead, in growing steps, until a quarter of the table is free. */
static void make_room(struct address_spaces *spaces, uint64_t now_ns)
{
	if (!is_fuller_than(spaces, 100))
		return;
	for (uint64_t ahead_ns = NS_PER_S; is_fuller_than(spaces, 75); ahead_ns *= 2)
		address_spaces_expire(spaces, now_ns + ahead_ns);
}

static struct address_space *space_begin(struct address_spaces *spaces, pid_t pid,
					 uint64_t start_ns)
{
	struct address_space *space = g_new0(struct address_space, 1), *oldest = space;

	space->id = ++spaces->last_id;
	space->pid = pid;
	space->mappings = mapping_array_new();
	space->start_ns = start_ns;
	space->expiry_ns = clock_now_ns() + KEEP_UNUSED_NS;
	space->earlier = intmap_put(&spaces->by_pid, pid, space);
	if (space->earlier) {
		space->earlier->replaced = true;
		space->earlier->expiry_ns = start_ns + KEEP_ENDED_NS;
	}
	for (int i = 1; i < GENERATION_LIMIT && oldest->earlier; i++)
		oldest = oldest->earlier;
	space_free(spaces, g_steal_pointer(&oldest->earlier));
	return space;
}

/* A process that is older than the capture gets an empty address space, from the start of time. */
static struct address_space *latest(struct address_spaces *spaces, pid_t pid)
{
	return intmap_get(&spaces->by_pid, pid) ?: space_begin(spaces, pid, 0);
}

void address_spaces_mmap(struct address_spaces *spaces, pid_t pid, uint64_t time_ns,
			 const struct code_mapping *source)
{
	make_room(spaces, time_ns);

	struct address_space *space = latest(spaces, pid);
	struct mapping mapping = mapping_from(source, time_ns);
	const struct mapping *old =
		address_space_mapping(space, first_above(space->mappings, source->start));

	/* mprotect() reports a mapping again, and /proc may have shown it already. */
	mapping.mapped_then = !old || !same_content(old, &mapping);
	spaces->mapping_count -= space->mappings->len;
	map(space->mappings, mapping);
	spaces->mapping_count += space->mappings->len;
}

void address_spaces_fork(struct address_spaces *spaces, pid_t pid, uint64_t time_ns, pid_t parent)
{
	make_room(spaces, time_ns);

	struct address_space *space = space_begin(spaces, pid, time_ns);
	const struct address_space *original = intmap_get(&spaces->by_pid, parent);

	space->forked = true;
	space->ancestors[0] = parent;
	if (!original || original == space)
		return;
	memcpy(space->ancestors + 1, original->ancestors, (ANCESTOR_COUNT - 1) * sizeof(pid_t));
	space->complete = original->complete;
	g_array_append_vals(space->mappings, original->mappings->data, original->mappings->len);
	for (guint i = 0; i < space->mappings->len; i++)
		label_ref(address_space_mapping(space, i)->path);
	spaces->mapping_count += space->mappings->len;
}

void address_spaces_exec(struct address_spaces *spaces, pid_t pid, uint64_t time_ns)
{
	make_room(spaces, time_ns);

	struct address_space *space = space_begin(spaces, pid, time_ns);

	space->complete = true;
	if (space->earlier)
		memcpy(space->ancestors, space->earlier->ancestors, sizeof(space->ancestors));
}

void address_spaces_exit(struct address_spaces *spaces, pid_t pid, uint64_t time_ns)
{
	struct address_space *space = intmap_get(&spaces->by_pid, pid);

	if (!space)
		return;
	space->exited = true;
	space->expiry_ns = time_ns + KEEP_ENDED_NS;
}

void address_spaces_distrust(struct address_spaces *spaces)
{
	intmap_for_each(entry, &spaces->by_pid) {
		struct address_space *space = entry->value;

		space->complete = false;
		space->read_count = 0;
	}
}

void address_spaces_clear(struct address_spaces *spaces)
{
	address_spaces_expire(spaces, UINT64_MAX);
	intmap_clear(&spaces->by_pid, NULL);
}

/* The mappings of a forked child that has gone are still those of its parent, if that lives on. */
static GArray *read_maps_of_parent(struct address_spaces *spaces, const struct address_space *space)
{
	const struct address_space *parent = intmap_get(&spaces->by_pid, space->ancestors[0]);

	if (!space->forked || (parent && parent->start_ns > space->start_ns))
		return NULL;
	return read_maps(space->ancestors[0]);
}

bool address_spaces_refresh(struct address_spaces *spaces, struct address_space *space, pid_t tid)
{
	uint64_t now_ns = clock_now_ns();
	GArray *mappings = NULL;

	if (now_ns < space->next_read_ns)
		return false;
	space->next_read_ns = now_ns + (FIRST_PAUSE_NS << MIN(space->read_count, PAUSE_DOUBLINGS));
	space->read_count++;
	/* A first thread that has exited shows no mappings, although the others run on. */
	if (!space->replaced)
		mappings = read_maps(space->pid) ?: read_maps(tid);
	if (!mappings && !space->complete)
		mappings = read_maps_of_parent(spaces, space);
	if (!mappings)
		return false;
	spaces->mapping_count -= space->mappings->len;
	/* What is no longer mapped stays, for the stacks that are still on their way. */
	for (guint i = 0; i < mappings->len; i++) {
		struct mapping mapping = g_array_index(mappings, struct mapping, i);
		const struct mapping *old = address_space_mapping(
			space, first_above(space->mappings, mapping.range.start));

		if (old && same_content(old, &mapping) && old->range.start == mapping.range.start &&
		    old->range.end == mapping.range.end)
			continue;
		label_ref(mapping.path);
		map(space->mappings, mapping);
	}
	spaces->mapping_count += space->mappings->len;
	g_array_unref(mappings);
	space->complete = true;
	return true;
}

struct address_space *address_spaces_find(struct address_spaces *spaces,
					  const struct raw_stack *raw)
{
	make_room(spaces, raw->time_ns);

	struct address_space *space = latest(spaces, raw->pid);

	while (space && space->start_ns > raw->time_ns)
		space = space->earlier;
	if (!space)
		return NULL;
	if (!space->replaced && !space->exited)
		space->expiry_ns = raw->time_ns + KEEP_UNUSED_NS;
	if (!space->complete)
		address_spaces_refresh(spaces, space, raw->tid);
	return space;
}

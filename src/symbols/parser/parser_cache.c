/* SPDX-License-Identifier: MIT */
#include "symbols/parser/parser_cache.h"

#include <glib.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/clock.h"

#define BINARY_LIMIT 256
#define PROCESS_LIMIT 128
/* A file that the parser has mapped keeps its file system from being unmounted. */
#define KEEP_NS (30 * NS_PER_S)
#define KEEP_DWARF_NS (300 * NS_PER_S)
#define EXPIRY_PERIOD_NS NS_PER_S
#define PERF_MAP_PERIOD_NS (250 * NS_PER_MS)

/* It holds one of the two. */
struct cache_entry {
	struct binary *binary;
	struct process_runtimes process;
	uint64_t key;
	uint64_t expiry_ns;
};

/* ---- Asking for files ---- */

/* Replaces the message with the reply. */
static int ask(struct parser_cache *cache, struct parser_message *message)
{
	int fd;

	message->type = PARSER_NEED_FILE;
	message->mapping = cache->shared->progress.mapping;
	if (!parser_send(cache->socket, message, -1) ||
	    !parser_receive(cache->socket, message, &fd))
		_exit(EXIT_FAILURE);
	return fd;
}

int parser_cache_ask(struct parser_cache *cache, enum wanted_file wanted)
{
	return ask(cache, &(struct parser_message){ .wanted = wanted });
}

static int ask_for_debug_file(void *context, enum debug_location location, const char *build_id,
			      const char *link)
{
	struct parser_message message = { .wanted = WANT_DEBUG_FILE, .location = location };

	g_strlcpy(message.build_id, build_id ?: "", sizeof(message.build_id));
	g_strlcpy(message.link, link ?: "", sizeof(message.link));
	return ask(context, &message);
}

void parser_cache_init(struct parser_cache *cache, int socket, struct parser_memory *shared)
{
	*cache = (struct parser_cache){
		.socket = socket,
		.shared = shared,
		.host = { ask_for_debug_file, cache, &shared->progress },
	};
}

/* ---- Entries ---- */

static struct cache_entry *entry_add(struct intmap *entries, uint64_t key)
{
	struct cache_entry *entry = g_new0(struct cache_entry, 1);

	entry->key = key;
	entry->process.perf_map_fd = -1;
	intmap_put(entries, key, entry);
	return entry;
}

static void entry_free(struct cache_entry *entry)
{
	g_clear_pointer(&entry->binary, binary_free);
	perf_map_free(entry->process.perf_map);
	python_runtime_free(entry->process.python);
	if (entry->process.perf_map_fd >= 0)
		close(entry->process.perf_map_fd);
	g_free(entry);
}

static int compare_expiries(const void *left, const void *right)
{
	const struct cache_entry *const *a = left, *const *b = right;

	return ((*a)->expiry_ns > (*b)->expiry_ns) - ((*a)->expiry_ns < (*b)->expiry_ns);
}

static void expire_entries(struct intmap *entries, size_t limit, uint64_t now_ns)
{
	g_autoptr(GPtrArray) sorted = g_ptr_array_new();
	size_t kept = entries->count > limit ? limit * 3 / 4 : limit;

	intmap_for_each(slot, entries)
		g_ptr_array_add(sorted, slot->value);
	g_ptr_array_sort(sorted, compare_expiries);
	for (guint i = 0; i < sorted->len; i++) {
		struct cache_entry *entry = sorted->pdata[i];

		if (entry->expiry_ns <= now_ns || entries->count > kept)
			entry_free(intmap_remove(entries, entry->key));
		else if (entry->binary)
			binary_trim(entry->binary);
	}
}

void parser_cache_expire(struct parser_cache *cache)
{
	uint64_t now_ns = cache->shared->request.now_ns;

	if (now_ns - cache->expired_ns < EXPIRY_PERIOD_NS &&
	    cache->binaries.count <= BINARY_LIMIT && cache->processes.count <= PROCESS_LIMIT)
		return;
	cache->expired_ns = now_ns;
	expire_entries(&cache->binaries, BINARY_LIMIT, now_ns);
	expire_entries(&cache->processes, PROCESS_LIMIT, now_ns);
}

/* ---- Binaries ---- */

/* Every 64-bit process has the same vDSO, so the parser reads its own. Its sections come last. */
static struct cache_entry *load_vdso(struct parser_cache *cache)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct cache_entry *entry = entry_add(&cache->binaries, FILE_KEY_VDSO);
	size_t size = header ? header->e_shoff + header->e_shnum * header->e_shentsize : 0;
	struct elf_image image = { 0 };

	if (header)
		elf_image_open_buffer(&image, g_memdup2(header, size), size);
	entry->binary = binary_new(image, NATIVE_MACHINE, false);
	return entry;
}

/* Only the open file tells whether another process has the same one. */
static struct cache_entry *load_file(struct parser_cache *cache, struct parser_mapping *mapping)
{
	struct parser_message message = { .wanted = WANT_BINARY };
	int fd = ask(cache, &message);
	struct elf_image image;

	mapping->file_key = fd < 0 ? FILE_KEY_UNUSABLE : message.file_key;
	if (fd < 0)
		return NULL;

	struct cache_entry *entry = intmap_get(&cache->binaries, mapping->file_key);

	if (entry) {
		close(fd);
		return entry;
	}
	elf_image_open(&image, fd);
	entry = entry_add(&cache->binaries, mapping->file_key);
	entry->binary = binary_new(image, NATIVE_MACHINE, message.skip_dwarf);
	return entry;
}

uint32_t parser_cache_find_mapping(const struct parser_cache *cache, uint64_t address)
{
	const struct parser_request *request = &cache->shared->request;
	uint32_t low = 0, high = request->mapping_count;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (request->mappings[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < request->mappings[low - 1].end ? low - 1 : NO_MAPPING;
}

struct binary *parser_cache_binary(struct parser_cache *cache, uint32_t index)
{
	struct parser_request *request = &cache->shared->request;
	struct parser_mapping *mapping = &request->mappings[index];
	struct cache_entry *entry = intmap_get(&cache->binaries, mapping->file_key);

	cache->shared->progress.mapping = index;
	if (!entry && mapping->file_key != FILE_KEY_UNUSABLE)
		entry = mapping->kind == MAPPING_VDSO ? load_vdso(cache)
						      : load_file(cache, mapping);
	if (!entry)
		return NULL;
	entry->expiry_ns =
		request->now_ns + (binary_has_dwarf(entry->binary) ? KEEP_DWARF_NS : KEEP_NS);
	return entry->binary;
}

/* ---- Processes ---- */

struct process_runtimes *parser_cache_process(struct parser_cache *cache, bool create)
{
	const struct parser_request *request = &cache->shared->request;
	struct cache_entry *entry = intmap_get(&cache->processes, request->address_space);

	if (!entry && !create)
		return NULL;
	entry = entry ?: entry_add(&cache->processes, request->address_space);
	entry->expiry_ns = request->now_ns + KEEP_NS;
	return &entry->process;
}

struct perf_map *parser_cache_perf_map(struct parser_cache *cache)
{
	struct process_runtimes *process = parser_cache_process(cache, true);
	uint64_t now_ns = cache->shared->request.now_ns;

	/* The file may appear, or be replaced, at any time. */
	if (now_ns - process->perf_map_asked_ns >= PERF_MAP_PERIOD_NS) {
		int fd = parser_cache_ask(cache, WANT_PERF_MAP);

		process->perf_map_asked_ns = now_ns;
		if (fd >= 0 && process->perf_map_fd >= 0)
			close(process->perf_map_fd);
		if (fd >= 0)
			process->perf_map_fd = fd;
	}
	if (process->perf_map_fd >= 0 && process->perf_map_read_ns != now_ns) {
		process->perf_map = process->perf_map ?: perf_map_new();
		process->perf_map_read_ns = now_ns;
		perf_map_update(process->perf_map, process->perf_map_fd);
	}
	return process->perf_map;
}

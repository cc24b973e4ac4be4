/* SPDX-License-Identifier: MIT */
#include "ingest/locks/remote_memory.h"

#include <elf.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

/* Of program headers, of dynamic entries, and of symbols that share a hash bucket. */
#define SEARCH_LIMIT 128

static size_t read_some(int32_t pid, uint64_t address, void *to, size_t size)
{
	struct iovec local = { to, size }, remote = { GSIZE_TO_POINTER(address), size };
	ssize_t got = process_vm_readv(pid, &local, 1, &remote, 1, 0);

	return MAX(got, 0);
}

bool remote_read(int32_t pid, uint64_t address, void *to, size_t size)
{
	if (read_some(pid, address, to, size) == size)
		return true;
	memset(to, 0, size);
	return false;
}

uint64_t remote_read_u64(int32_t pid, uint64_t address)
{
	uint64_t value;

	remote_read(pid, address, &value, sizeof(value));
	return value;
}

static uint32_t read_u32(int32_t pid, uint64_t address)
{
	uint32_t value;

	remote_read(pid, address, &value, sizeof(value));
	return value;
}

void remote_read_text(int32_t pid, uint64_t address, char *to, size_t size)
{
	to[read_some(pid, address, to, size - 1)] = '\0';
}

uint64_t remote_find_library(int32_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
	g_autofree char *ending = g_strdup_printf("/%s\n", name);
	g_autofree char *replaced = g_strdup_printf("/%s (deleted)\n", name);
	FILE *maps = fopen(path, "re");
	char *line = NULL;
	size_t size = 0;
	uint64_t base = 0;

	if (!maps)
		return 0;
	while (!base && getline(&line, &size, maps) > 0)
		if (g_str_has_suffix(line, ending) || g_str_has_suffix(line, replaced))
			base = g_ascii_strtoull(line, NULL, 16);
	free(line);
	fclose(maps);
	return base;
}

static uint64_t dynamic_section(int32_t pid, uint64_t base)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (!remote_read(pid, base, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return 0;
	for (unsigned int i = 0; i < MIN(header.e_phnum, SEARCH_LIMIT); i++)
		if (remote_read(pid, base + header.e_phoff + i * sizeof(segment), &segment,
				sizeof(segment)) &&
		    segment.p_type == PT_DYNAMIC)
			return base + segment.p_vaddr;
	return 0;
}

struct symbol_tables {
	int32_t pid;
	uint64_t base;
	uint64_t symbols, names, gnu_hash, sysv_hash;
};

static void find_tables(struct symbol_tables *tables)
{
	uint64_t at = dynamic_section(tables->pid, tables->base);
	Elf64_Dyn entry;

	for (int i = 0; i < SEARCH_LIMIT; i++, at += sizeof(entry)) {
		if (!remote_read(tables->pid, at, &entry, sizeof(entry)) || entry.d_tag == DT_NULL)
			return;

		/* Only some loaders relocate these. */
		uint64_t address =
			entry.d_un.d_ptr + (entry.d_un.d_ptr < tables->base ? tables->base : 0);

		if (entry.d_tag == DT_SYMTAB)
			tables->symbols = address;
		else if (entry.d_tag == DT_STRTAB)
			tables->names = address;
		else if (entry.d_tag == DT_GNU_HASH)
			tables->gnu_hash = address;
		else if (entry.d_tag == DT_HASH)
			tables->sysv_hash = address;
	}
}

/* The address of the symbol at this index if it has this name, or 0. */
static uint64_t symbol_if_named(const struct symbol_tables *tables, uint32_t index,
				const char *name)
{
	Elf64_Sym symbol;
	char text[128];

	remote_read(tables->pid, tables->symbols + index * sizeof(symbol), &symbol, sizeof(symbol));
	remote_read_text(tables->pid, tables->names + symbol.st_name, text, sizeof(text));
	return symbol.st_value && !strcmp(text, name) ? tables->base + symbol.st_value : 0;
}

static uint64_t find_by_gnu_hash(const struct symbol_tables *tables, const char *name)
{
	struct {
		uint32_t buckets, first_symbol, bloom_words, bloom_shift;
	} header;
	uint32_t hash = 5381;
	uint64_t found = 0;

	if (!remote_read(tables->pid, tables->gnu_hash, &header, sizeof(header)) || !header.buckets)
		return 0;
	for (const char *c = name; *c; c++)
		hash = hash * 33 + (unsigned char)*c;

	uint64_t buckets =
		tables->gnu_hash + sizeof(header) + header.bloom_words * sizeof(uint64_t);
	uint32_t first = read_u32(tables->pid, buckets + hash % header.buckets * sizeof(uint32_t));

	/* The symbols of a bucket are neighbours. */
	for (uint32_t i = 0; i < SEARCH_LIMIT && !found; i++)
		found = symbol_if_named(tables, first + i, name);
	return found;
}

static uint64_t find_by_sysv_hash(const struct symbol_tables *tables, const char *name)
{
	uint32_t bucket_count = read_u32(tables->pid, tables->sysv_hash), hash = 0;
	uint64_t buckets = tables->sysv_hash + 2 * sizeof(uint32_t), found = 0;
	uint64_t chains = buckets + bucket_count * sizeof(uint32_t);

	if (!bucket_count)
		return 0;
	for (const char *c = name; *c; c++) {
		hash = (hash << 4) + (unsigned char)*c;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}

	uint32_t index = read_u32(tables->pid, buckets + hash % bucket_count * sizeof(uint32_t));

	for (int i = 0; i < SEARCH_LIMIT && index && !found; i++) {
		found = symbol_if_named(tables, index, name);
		index = read_u32(tables->pid, chains + index * sizeof(uint32_t));
	}
	return found;
}

uint64_t remote_find_symbol(int32_t pid, uint64_t base, const char *name)
{
	struct symbol_tables tables = { .pid = pid, .base = base };

	find_tables(&tables);
	return tables.gnu_hash ? find_by_gnu_hash(&tables, name) : find_by_sysv_hash(&tables, name);
}

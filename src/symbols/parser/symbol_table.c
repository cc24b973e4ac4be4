/* SPDX-License-Identifier: MIT */
#include "symbols/parser/symbol_table.h"

#include <lzma.h>
#include <string.h>

#define SYMBOL_COUNT_LIMIT (2 << 20)
#define MINI_DEBUG_INFO_LIMIT (64 << 20)
/* How many symbols may lie between an address and the start of the one that holds it. */
#define NESTING_LIMIT 16

struct function_symbol {
	uint64_t start;
	uint32_t size;
	uint32_t is_local;
	const char *name;
};

struct symbol_table {
	GArray *symbols; /* by start */
};

/* Walks the defined symbols of .symtab and .dynsym. It starts as zeroes but for `elf`. */
struct symbol_cursor {
	Elf *elf;
	Elf_Scn *section;
	Elf_Data *data;
	GElf_Shdr header;
	int tables;
	int next;
	GElf_Sym symbol;
};

static bool next_table(struct symbol_cursor *cursor)
{
	/* ELF allows one of each. A file with thousands would take minutes to search. */
	if (cursor->tables++ == 2)
		return false;
	while ((cursor->section = elf_nextscn(cursor->elf, cursor->section)))
		if (gelf_getshdr(cursor->section, &cursor->header) &&
		    (cursor->header.sh_type == SHT_SYMTAB ||
		     cursor->header.sh_type == SHT_DYNSYM)) {
			cursor->data = elf_getdata(cursor->section, NULL);
			cursor->next = 0;
			return true;
		}
	return false;
}

static bool next_symbol(struct symbol_cursor *cursor)
{
	do {
		while (cursor->data && gelf_getsym(cursor->data, cursor->next++, &cursor->symbol))
			if (cursor->symbol.st_shndx != SHN_UNDEF)
				return true;
	} while (next_table(cursor));
	return false;
}

static const char *symbol_name(const struct symbol_cursor *cursor)
{
	return elf_strptr(cursor->elf, cursor->header.sh_link, cursor->symbol.st_name) ?: "";
}

uint64_t symbol_address(const struct elf_image *image, const char *name)
{
	struct symbol_cursor cursor = { .elf = image->elf };

	while (next_symbol(&cursor))
		if (!strcmp(symbol_name(&cursor), name))
			return cursor.symbol.st_value;
	return 0;
}

void symbol_for_each(const struct elf_image *image, symbol_visitor *visit, void *context)
{
	struct symbol_cursor cursor = { .elf = image->elf };

	while (next_symbol(&cursor))
		visit(context, symbol_name(&cursor), &cursor.symbol);
}

bool symbol_has_full_table(const struct elf_image *image)
{
	return elf_image_section(image, ".symtab", NULL).size;
}

static void add_functions(GArray *symbols, const struct elf_image *image)
{
	struct symbol_cursor cursor = { .elf = image->elf };

	while (symbols->len < SYMBOL_COUNT_LIMIT && next_symbol(&cursor)) {
		int type = GELF_ST_TYPE(cursor.symbol.st_info);

		/* Assembly often has no type. On arm64, "$x" only marks where code begins. */
		if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
			continue;

		struct function_symbol symbol = {
			.start = cursor.symbol.st_value,
			.size = MIN(cursor.symbol.st_size, UINT32_MAX),
			.is_local = GELF_ST_BIND(cursor.symbol.st_info) == STB_LOCAL,
			.name = symbol_name(&cursor),
		};

		if (*symbol.name && *symbol.name != '$')
			g_array_append_val(symbols, symbol);
	}
}

static int compare_starts(const void *left, const void *right)
{
	const struct function_symbol *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

struct symbol_table *symbol_table_new(const struct elf_image *const *images, size_t count)
{
	struct symbol_table *table = g_new(struct symbol_table, 1);

	table->symbols = g_array_new(false, false, sizeof(struct function_symbol));
	for (size_t i = 0; i < count; i++)
		add_functions(table->symbols, images[i]);
	g_array_sort(table->symbols, compare_starts);
	return table;
}

void symbol_table_free(struct symbol_table *table)
{
	if (!table)
		return;
	g_array_unref(table->symbols);
	g_free(table);
}

/* Of several names for one function, the one that callers use: "read", not "__GI___libc_read". */
static bool is_plainer(const struct function_symbol *a, const struct function_symbol *b)
{
	size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");

	if (a->is_local != b->is_local)
		return b->is_local;
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	/* "cfree@GLIBC_2.2.5" is kept only for old programs. */
	return strcspn(a->name, "@") < strcspn(b->name, "@");
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address,
			      uint64_t function_start)
{
	const struct function_symbol *symbols = (void *)table->symbols->data, *best = NULL;
	size_t low = 0, high = table->symbols->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbols[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low;
	     i-- > 0 && (best ? symbols[i].start == best->start : low - i <= NESTING_LIMIT);) {
		const struct function_symbol *symbol = &symbols[i];
		bool holds = symbol->size ? address - symbol->start < symbol->size
					  : function_start && symbol->start == function_start;

		if (holds && (!best || is_plainer(symbol, best)))
			best = symbol;
	}
	return best ? best->name : NULL;
}

bool symbol_open_mini_debug_info(const struct elf_image *binary, struct elf_image *mini)
{
	struct byte_range packed = elf_image_section(binary, ".gnu_debugdata", NULL);

	for (size_t capacity = 8 * packed.size; capacity && capacity <= MINI_DEBUG_INFO_LIMIT;
	     capacity *= 2) {
		uint8_t *buffer = g_malloc(capacity);
		uint64_t memory_limit = 2 * MINI_DEBUG_INFO_LIMIT;
		size_t used = 0, size = 0;
		lzma_ret result =
			lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.data, &used,
						  packed.size, buffer, &size, capacity);

		if (result == LZMA_OK)
			return elf_image_open_buffer(mini, buffer, size);
		g_free(buffer);
		if (result != LZMA_BUF_ERROR)
			break;
	}
	return false;
}

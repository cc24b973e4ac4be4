/* SPDX-License-Identifier: MIT */
#include "symbols/kallsyms.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* kallsyms has no sizes. An address this far past a symbol is taken to be in unlisted code. */
#define FUNCTION_SIZE_LIMIT (UINT64_C(128) << 10)
/* Frames of the tracer itself are looked for only this far into a stack. */
#define TRACING_DEPTH 10

struct kernel_symbol {
	uint64_t address;
	const char *name; /* NULL for data, which only ends the function before it */
};

struct kernel_symbols {
	GArray *symbols;
	GStringChunk *names;
};

static int compare_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return !!a->name - !!b->name;
}

/* "ffffffffc0a01000 t nvme_irq\t[nvme]" */
static void add_line(struct kernel_symbols *table, char *line)
{
	char *rest;
	struct kernel_symbol symbol = { .address = strtoull(line, &rest, 16) };

	if (!symbol.address || strlen(rest) < 4)
		return;
	if (strchr("tTwW", rest[1])) {
		char *name = rest + 3;

		symbol.name = g_string_chunk_insert_len(table->names, name, strcspn(name, "\t\n"));
	}
	g_array_append_val(table->symbols, symbol);
}

struct kernel_symbols *kernel_symbols_read(const char *path)
{
	struct kernel_symbols *table = g_new(struct kernel_symbols, 1);
	FILE *file = fopen(path, "re");
	char line[1024];

	table->symbols = g_array_new(FALSE, FALSE, sizeof(struct kernel_symbol));
	table->names = g_string_chunk_new(1 << 16);
	if (!file)
		return table;
	while (fgets(line, sizeof(line), file))
		add_line(table, line);
	fclose(file);
	g_array_sort(table->symbols, compare_symbols);
	return table;
}

void kernel_symbols_free(struct kernel_symbols *table)
{
	if (!table)
		return;
	g_array_unref(table->symbols);
	g_string_chunk_free(table->names);
	g_free(table);
}

const char *kernel_symbols_find(const struct kernel_symbols *table, uint64_t address)
{
	const struct kernel_symbol *symbols = (const struct kernel_symbol *)table->symbols->data;
	size_t low = 0, high = table->symbols->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || address - symbols[low - 1].address > FUNCTION_SIZE_LIMIT)
		return NULL;
	return symbols[low - 1].name;
}

bool kernel_symbols_is_tracing(const char *function, size_t depth)
{
	static const char *const prefixes[] = { "bpf_get_stack", "bpf_prog_",	"bpf_trace_run",
						"__bpf_trace_",	 "perf_trace_", "__traceiter_" };

	for (size_t i = 0; depth < TRACING_DEPTH && i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(function, prefixes[i]))
			return true;
	return false;
}

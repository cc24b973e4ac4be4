/* SPDX-License-Identifier: MIT */
#include "symbols/parser/binary.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>

#include "base/intmap.h"
#include "symbols/parser/debug_info.h"
#include "symbols/parser/function_name.h"
#include "symbols/parser/symbol_table.h"

#define SITE_LIMIT 65536
#define V8_SYMBOL "_ZN2v87Isolate10GetCurrentEv"

struct binary {
	struct elf_image image;
	bool can_unwind;
	Dwarf_CFI *eh_frame;
	struct go_table go;
	struct python_build python;

	/* Loaded at the first address that is not Go's */
	struct elf_image debug_file;
	struct elf_image dwz_file;
	struct elf_image mini_debug_info;
	struct symbol_table *symbols;
	struct debug_info *dwarf;
	bool skip_dwarf;
	bool has_v8;

	struct intmap sites; /* by twice the address, plus 1 for a return address */
	GStringChunk *names;
};

struct binary *binary_new(struct elf_image image, uint16_t machine, bool skip_dwarf)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->image = image;
	binary->can_unwind = image.machine == machine;
	binary->skip_dwarf = skip_dwarf;
	binary->names = g_string_chunk_new(1024);
	go_table_find(&binary->go, &image);
	if (binary->can_unwind) {
		binary->eh_frame = dwarf_getcfi_elf(image.elf);
		binary->python = python_build_of(&image);
	}
	return binary;
}

static void site_free(void *data)
{
	struct code_site *site = data;

	g_free(site->rule);
	g_free(site);
}

void binary_free(struct binary *binary)
{
	intmap_clear(&binary->sites, site_free);
	g_string_chunk_free(binary->names);
	debug_info_free(binary->dwarf);
	symbol_table_free(binary->symbols);
	dwarf_cfi_end(binary->eh_frame);
	elf_image_close(&binary->mini_debug_info);
	elf_image_close(&binary->dwz_file);
	elf_image_close(&binary->debug_file);
	elf_image_close(&binary->image);
	g_free(binary);
}

void binary_trim(struct binary *binary)
{
	if (binary->sites.count < SITE_LIMIT)
		return;
	intmap_clear(&binary->sites, site_free);
	g_string_chunk_free(binary->names);
	binary->names = g_string_chunk_new(1024);
}

const struct elf_image *binary_image(const struct binary *binary)
{
	return &binary->image;
}

const struct python_build *binary_python(const struct binary *binary)
{
	return &binary->python;
}

bool binary_has_dwarf(const struct binary *binary)
{
	return binary->dwarf;
}

/* ---- Loading names ---- */

/* A file of another build would give wrong names. Without a build id, the link's CRC decides. */
static bool open_debug_file(struct elf_image *file, const struct binary_host *host,
			    const char *build_id, const char *link, uint32_t crc)
{
	for (int location = 0; (build_id || link) && location < DEBUG_LOCATION_COUNT; location++) {
		int fd = host->open_debug_file(host->context, location, build_id, link);

		if (fd < 0 || !elf_image_open(file, fd))
			continue;
		/* A link may name the binary itself, if its debug file has the same name. */
		if ((build_id ? !g_strcmp0(file->build_id, build_id)
			      : lzma_crc32(file->file.data, file->file.size, 0) == crc) &&
		    (symbol_has_full_table(file) || debug_info_is_in(file)))
			return true;
		elf_image_close(file);
	}
	return false;
}

static void load_dwarf(struct binary *binary, const struct binary_host *host)
{
	const char *link = NULL;

	binary->dwarf =
		debug_info_new(binary->debug_file.elf ? &binary->debug_file : &binary->image);

	g_autofree char *dwz_id =
		binary->dwarf ? debug_info_shared_file(binary->dwarf, &link) : NULL;

	if (dwz_id && open_debug_file(&binary->dwz_file, host, dwz_id, link, 0))
		debug_info_set_shared(binary->dwarf, &binary->dwz_file);
}

static void load_names(struct binary *binary, const struct binary_host *host)
{
	const struct elf_image *images[] = { &binary->image, &binary->debug_file,
					     &binary->mini_debug_info };
	GElf_Word crc = 0;
	const char *link =
		binary->image.elf ? dwelf_elf_gnu_debuglink(binary->image.elf, &crc) : NULL;

	if (!debug_info_is_in(&binary->image) &&
	    !open_debug_file(&binary->debug_file, host, binary->image.build_id, link, crc))
		symbol_open_mini_debug_info(&binary->image, &binary->mini_debug_info);
	binary->symbols = symbol_table_new(images, G_N_ELEMENTS(images));
	binary->has_v8 = symbol_address(&binary->image, V8_SYMBOL);
	host->progress->in_dwarf = true;
	if (!binary->skip_dwarf)
		load_dwarf(binary, host);
	host->progress->in_dwarf = false;
}

/* The sections tell of a Go that is too old or too new for go_table_find(). */
bool binary_is_go(const struct binary *binary)
{
	return binary->go.function_count ||
	       elf_image_section(&binary->image, ".go.buildinfo", NULL).size ||
	       elf_image_section(&binary->image, ".note.go.buildid", NULL).size;
}

void binary_for_each_symbol(struct binary *binary, const struct binary_host *host,
			    symbol_visitor *visit, void *context)
{
	if (!binary->symbols)
		load_names(binary, host);
	symbol_for_each(&binary->image, visit, context);
	symbol_for_each(&binary->debug_file, visit, context);
	symbol_for_each(&binary->mini_debug_info, visit, context);
}

/* ---- One address ---- */

static const char *keep_name(struct binary *binary, const char *symbol)
{
	g_autofree char *name = symbol ? function_name_from_symbol(symbol) : NULL;

	return name && *name ? g_string_chunk_insert_const(binary->names, name) : NULL;
}

static void describe_native(struct binary *binary, const struct binary_host *host, uint64_t address,
			    struct code_site *site, struct source_frames *found)
{
	const struct elf_image *image = &binary->image;
	uint64_t start = 0;

	if (!binary->symbols)
		load_names(binary, host);
	site->rule = cfi_rule_new(binary->eh_frame, image->machine, address);
	if (site->rule)
		start = cfi_function_start(image, address);
	if (binary->dwarf) {
		host->progress->in_dwarf = true;
		debug_info_find(binary->dwarf, address, found);
		if (!site->rule && binary->can_unwind)
			site->rule = cfi_rule_new(debug_info_cfi(binary->dwarf), image->machine,
						  address);
		host->progress->in_dwarf = false;
	}
	found->count = MAX(found->count, 1);

	struct source_frame *outermost = &found->frames[found->count - 1];
	const char *symbol = symbol_table_find(binary->symbols, address, start);

	outermost->function = symbol ?: outermost->function;
	for (size_t i = 0; i < found->count; i++)
		found->frames[i].function = keep_name(binary, found->frames[i].function);
	site->offset = (start ?: address) - image->base;
	/*
	 * V8's built-in functions lie in its binary, but have the frames of its compiled code. In a
	 * stripped libnode they are the only code that has neither a symbol nor a rule.
	 */
	site->is_generated = !symbol && !site->rule && binary->has_v8;
	if (site->is_generated || (symbol && g_str_has_prefix(symbol, "Builtins_")))
		site->method = STEP_BY_FRAME_POINTER;
	else
		site->method = site->rule ? STEP_BY_CFI : STEP_BY_GUESS;
}

static struct code_site *site_new(struct binary *binary, const struct binary_host *host,
				  uint64_t address, bool is_return_address)
{
	const struct elf_image *image = &binary->image;
	uint64_t instruction = address - is_return_address;
	struct code_site site = { .offset = instruction - image->base };
	struct source_frames found = { 0 };

	/* musl, Go and arm64's vDSO have no rules for this code, so it is known by its bytes. */
	if (frame_cursor_is_sigreturn(image->machine, elf_image_at(image, address))) {
		site.method = STEP_BY_SIGNAL_FRAME;
		found.frames[found.count++].function = "<signal handler called>";
	} else if (go_table_describe(&binary->go, instruction, &found, &site.go)) {
		site.method = STEP_BY_GO_TABLE;
	} else {
		describe_native(binary, host, instruction, &site, &found);
	}
	if (!binary->can_unwind)
		site.method = STEP_BY_NOTHING;
	site.frame_count = found.count;

	struct code_site *kept = g_malloc(sizeof(site) + found.count * sizeof(*found.frames));

	*kept = site;
	memcpy(kept->frames, found.frames, found.count * sizeof(*found.frames));
	return kept;
}

const struct code_site *binary_site(struct binary *binary, const struct binary_host *host,
				    uint64_t address, bool is_return_address)
{
	uint64_t key = 2 * address + is_return_address;
	struct code_site *site = intmap_get(&binary->sites, key);

	if (!site) {
		site = site_new(binary, host, address, is_return_address);
		intmap_put(&binary->sites, key, site);
	}
	return site;
}

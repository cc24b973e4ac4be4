/* SPDX-License-Identifier: MIT */
#include "symbols/parser/probe_sites.h"

#include <string.h>

#include "symbols/parser/function_name.h"
#include "symbols/parser/symbol_table.h"
#include "symbols/parser/usdt_operands.h"

#define NT_STAPSDT 3
#define NOTE_HEADER_BYTES 12
#define NOTE_OWNER "stapsdt"

/* 0 if the file has no bytes for that address. */
static uint64_t file_offset(const struct elf_image *image, uint64_t address)
{
	struct byte_range bytes = elf_image_at(image, address);

	return bytes.size ? (uint64_t)(bytes.data - image->file.data) : 0;
}

/* NULL if the answer has it already, or is full. */
static struct parser_site *add_site(struct parser_answer *answer, uint64_t offset, const char *name)
{
	struct answer_summary *summary = &answer->summary;

	for (uint32_t i = 0; i < summary->site_count; i++)
		if (answer->sites[i].offset == offset &&
		    !g_strcmp0(parser_answer_text(answer, answer->sites[i].name), name))
			return NULL;
	if (summary->site_count == G_N_ELEMENTS(answer->sites) ||
	    summary->text_size + 2 * PARSER_NAME_LIMIT > sizeof(answer->text)) {
		summary->flags |= ANSWER_CUT_SHORT;
		return NULL;
	}
	answer->sites[summary->site_count] =
		(struct parser_site){ .offset = offset,
				      .name = parser_answer_add_text(answer, name) };
	return &answer->sites[summary->site_count++];
}

/* ---- USDT ---- */

/* A stale or mangled note must not put a breakpoint into the middle of an instruction. */
static bool is_nop(const struct elf_image *image, uint64_t address)
{
	struct byte_range code = elf_image_at(image, address);

	if (image->machine == EM_AARCH64)
		return byte_range_number(code, 0, 4) == 0xd503201f;
	return byte_range_number(code, 0, 1) == 0x90 || byte_range_number(code, 0, 5) == 0x441f0f;
}

/* Moves the range past the string. NULL if it has no end. */
static const char *take_string(struct byte_range *range)
{
	const char *text = (const char *)range->data;

	if (!range->size || !memchr(text, '\0', range->size))
		return NULL;
	*range = byte_range_skip(*range, strlen(text) + 1);
	return text;
}

/* A note has the addresses of the probe, of .stapsdt.base and of the semaphore, then three texts.
 */
static void add_note(const struct elf_image *image, struct byte_range note, uint64_t base,
		     struct parser_answer *answer)
{
	struct byte_range texts = byte_range_skip(note, 24);
	const char *provider = take_string(&texts);
	const char *name = take_string(&texts);
	const char *arguments = take_string(&texts);
	/* prelink moves the sections, and leaves the notes as they are. */
	uint64_t moved = base ? base - byte_range_number(note, 8, 8) : 0;
	uint64_t address = byte_range_number(note, 0, 8) + moved;
	uint64_t semaphore = byte_range_number(note, 16, 8);
	uint64_t semaphore_offset = semaphore ? file_offset(image, semaphore + moved) : 0;

	if (!arguments || !is_nop(image, address) || (semaphore && !semaphore_offset) ||
	    semaphore_offset % sizeof(uint16_t))
		return;

	g_autofree char *whole = g_strconcat(provider, ":", name, NULL);
	struct parser_site *site = add_site(answer, file_offset(image, address), whole);

	if (!site)
		return;
	site->semaphore = semaphore_offset;
	site->operand_count = usdt_operands_parse(arguments, image, address, site->operands);
}

static void add_notes(const struct elf_image *image, struct parser_answer *answer)
{
	struct byte_range notes = elf_image_section(image, ".note.stapsdt", NULL);
	uint64_t base = 0;

	elf_image_section(image, ".stapsdt.base", &base);
	while (notes.size > NOTE_HEADER_BYTES) {
		uint64_t owner_size = byte_range_number(notes, 0, 4);
		uint64_t size = byte_range_number(notes, 4, 4);
		struct byte_range note =
			byte_range_skip(notes, NOTE_HEADER_BYTES + (owner_size + 3) / 4 * 4);

		if (size && size <= note.size && byte_range_number(notes, 8, 4) == NT_STAPSDT &&
		    owner_size == sizeof(NOTE_OWNER) &&
		    !memcmp(notes.data + NOTE_HEADER_BYTES, NOTE_OWNER, sizeof(NOTE_OWNER)))
			add_note(image, (struct byte_range){ note.data, size }, base, answer);
		notes = byte_range_skip(note, (size + 3) / 4 * 4);
	}
}

static void add_libraries(const struct elf_image *image, struct parser_answer *answer)
{
	struct byte_range entries = elf_image_section(image, ".dynamic", NULL);
	struct byte_range strings = elf_image_section(image, ".dynstr", NULL);
	g_autoptr(GString) needed = g_string_new(NULL);
	const char *folders = NULL;

	for (; entries.size && needed->len < PARSER_NAME_LIMIT;
	     entries = byte_range_skip(entries, sizeof(Elf64_Dyn))) {
		uint64_t tag = byte_range_number(entries, 0, 8);
		struct byte_range text = byte_range_skip(strings, byte_range_number(entries, 8, 8));

		if (tag == DT_NEEDED)
			g_string_append_printf(needed, "%s:", take_string(&text) ?: "");
		else if (tag == DT_RUNPATH || tag == DT_RPATH)
			folders = take_string(&text);
	}
	answer->summary.libraries = parser_answer_add_text(answer, needed->str);
	answer->summary.library_folders = parser_answer_add_text(answer, folders);
}

void probe_sites_of_notes(const struct elf_image *image, struct parser_answer *answer)
{
	add_libraries(image, answer);
	add_notes(image, answer);
}

/* ---- Functions ---- */

struct function_search {
	const struct elf_image *image;
	const char *function;
	struct parser_answer *answer;
};

static bool is_called(const char *symbol, const char *function)
{
	if (!strcmp(symbol, function))
		return true;
	/* "parse.cold" is jumped to, and "parse.part.0" is called from "parse" itself. */
	if (strstr(symbol, ".cold") || strstr(symbol, ".part") ||
	    !(g_str_has_prefix(symbol, function) || symbol[0] == '_'))
		return false;

	g_autofree char *name = function_name_from_symbol(symbol);

	return !strcmp(name, function);
}

static void match_function(void *context, const char *name, const GElf_Sym *symbol)
{
	const struct function_search *search = context;

	if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC || !is_called(name, search->function))
		return;

	uint64_t offset = file_offset(search->image, symbol->st_value);

	if (g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R"))
		search->answer->summary.flags |= ANSWER_MAY_THROW;
	if (offset)
		add_site(search->answer, offset, NULL);
}

void probe_sites_of_function(struct binary *binary, const struct binary_host *host,
			     const char *function, struct parser_answer *answer)
{
	struct function_search search = { binary_image(binary), function, answer };

	if (binary_is_go(binary))
		answer->summary.flags |= ANSWER_IS_GO;
	binary_for_each_symbol(binary, host, match_function, &search);
}

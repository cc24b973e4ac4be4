/* SPDX-License-Identifier: MIT */
/*
 * The input is a byte that is odd for arm64, then a binary's code, symbols, libraries and table of
 * functions in parts of fixed sizes, and last its USDT notes with their arguments.
 */
#include "fuzz/elf_file.h"
#include "symbols/parser/probe_sites.h"

#define CODE_BYTES 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct elf_image image_of(struct byte_range input)
{
	uint16_t machine =
		byte_range_number(take_bytes(&input, 1), 0, 1) & 1 ? EM_AARCH64 : EM_X86_64;
	struct section sections[] = {
		{ ".text", SHT_PROGBITS, { .size = CODE_BYTES } },
		{ ".stapsdt.base", SHT_PROGBITS, { .size = 8 } },
		{ ".symtab", SHT_SYMTAB, { .size = 4 * sizeof(Elf64_Sym) } },
		{ ".dynstr", SHT_STRTAB, { .size = 64 } },
		{ ".dynamic", SHT_PROGBITS, { .size = 3 * sizeof(Elf64_Dyn) } },
		{ ".eh_frame_hdr", SHT_PROGBITS, { .size = 28 } },
		{ ".note.stapsdt", SHT_PROGBITS, { .size = SIZE_MAX } },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		sections[i].bytes = take_bytes(&input, sections[i].bytes.size);
	return elf_file_new(machine, sections, G_N_ELEMENTS(sections));
}

/* The BPF program takes an operand's registers as indexes, and its size as that of a read. */
static void check_operand(const struct elf_image *image, const struct usdt_operand *operand)
{
	unsigned int registers = image->machine == EM_AARCH64 ? USDT_ARM64_PC : 20;

	g_assert(operand->kind <= OPERAND_MEMORY && operand->type <= USDT_DOUBLE);
	g_assert(operand->base < registers && operand->index < registers && operand->scale <= 8);
	g_assert(operand->kind == OPERAND_UNKNOWN ||
		 (operand->size <= 8 && __builtin_popcount(operand->size) == 1));
}

static void find_probes(const struct elf_image *image)
{
	static struct parser_answer answer;

	answer.summary = (struct answer_summary){ .text_size = 1 };
	probe_sites_of_notes(image, &answer);
	g_assert(answer.summary.text_size <= sizeof(answer.text));
	for (uint32_t i = 0; i < answer.summary.site_count; i++) {
		const struct parser_site *site = &answer.sites[i];

		g_assert(site->offset < image->file.size && site->semaphore < image->file.size);
		g_assert(site->name && site->operand_count <= USDT_ARGUMENT_LIMIT);
		for (uint32_t k = 0; k < site->operand_count; k++)
			check_operand(image, &site->operands[k]);
	}
}

static void find_functions(const struct elf_image *image)
{
	struct symbol_table *symbols = symbol_table_new(&image, 1);

	for (uint64_t offset = 0; offset < CODE_BYTES; offset += 3) {
		uint64_t address = FIRST_SECTION_ADDRESS + offset;
		uint64_t start = cfi_function_start(image, address);
		const char *name = symbol_table_find(symbols, address, start);

		g_assert(start <= address && (!name || *name));
	}
	symbol_table_free(symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_image image = image_of((struct byte_range){ data, size });

	find_probes(&image);
	find_functions(&image);
	elf_image_close(&image);
	return 0;
}

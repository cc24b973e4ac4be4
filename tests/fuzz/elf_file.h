/* SPDX-License-Identifier: MIT */
/*
 * Makes a sound ELF file around hostile sections, so that a fuzzer exercises tracetop's parsers and
 * not libelf. All of the file is one segment, at address 0.
 */
#pragma once

#include <glib.h>
#include <string.h>

#include "symbols/parser/elf_image.h"

#define FIRST_SECTION_ADDRESS 0x100

struct section {
	const char *name;
	uint32_t type;
	struct byte_range bytes;
};

static inline Elf64_Shdr append_section(GByteArray *file, GString *names, struct section section)
{
	Elf64_Shdr header = { .sh_name = names->len,
			      .sh_type = section.type,
			      .sh_addr = file->len,
			      .sh_offset = file->len,
			      .sh_size = section.bytes.size };

	g_string_append_len(names, section.name, (gssize)strlen(section.name) + 1);
	g_byte_array_append(file, section.bytes.data, section.bytes.size);
	g_byte_array_append(file, (const uint8_t[8]){ 0 }, -file->len % 8);
	return header;
}

/* Each section is linked to the next, as a table of symbols is to their names. */
static inline struct elf_image elf_file_new(uint16_t machine, const struct section *sections,
					    size_t count)
{
	static const uint8_t room[FIRST_SECTION_ADDRESS];
	g_autoptr(GString) names = g_string_new_len("", 1);
	Elf64_Shdr *headers = g_new0(Elf64_Shdr, count + 2);
	GByteArray *file = g_byte_array_append(g_byte_array_new(), room, sizeof(room));
	struct elf_image image;

	for (size_t i = 0; i < count; i++) {
		headers[i + 1] = append_section(file, names, sections[i]);
		headers[i + 1].sh_link = i + 2;
	}
	headers[count + 1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					   .sh_offset = file->len + (count + 2) * sizeof(*headers),
					   .sh_size = names->len };

	Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					   ELFDATA2LSB, EV_CURRENT },
			      .e_type = ET_DYN,
			      .e_machine = machine,
			      .e_version = EV_CURRENT,
			      .e_phoff = sizeof(Elf64_Ehdr),
			      .e_shoff = file->len,
			      .e_ehsize = sizeof(Elf64_Ehdr),
			      .e_phentsize = sizeof(Elf64_Phdr),
			      .e_phnum = 1,
			      .e_shentsize = sizeof(*headers),
			      .e_shnum = count + 2,
			      .e_shstrndx = count + 1 };
	Elf64_Phdr segment = { .p_type = PT_LOAD, .p_filesz = file->len, .p_memsz = file->len };

	g_byte_array_append(file, (const uint8_t *)headers, (count + 2) * sizeof(*headers));
	g_byte_array_append(file, (const uint8_t *)names->str, names->len);
	memcpy(file->data, &header, sizeof(header));
	memcpy(file->data + sizeof(header), &segment, sizeof(segment));

	bool opened = elf_image_open_buffer(&image, g_memdup2(file->data, file->len), file->len);

	g_assert(opened);
	g_free(headers);
	g_byte_array_unref(file);
	return image;
}

/* Takes up to `size` bytes off the front of the input. */
static inline struct byte_range take_bytes(struct byte_range *input, size_t size)
{
	struct byte_range taken = { input->data, MIN(size, input->size) };

	*input = byte_range_skip(*input, size);
	return taken;
}

/* SPDX-License-Identifier: MIT */
#include "symbols/parser/elf_image.h"

#include <elfutils/libdwelf.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

char *elf_build_id_text(const void *bits, ssize_t length)
{
	if (length < 2 || length > 64)
		return NULL;

	GString *text = g_string_new(NULL);

	for (ssize_t i = 0; i < length; i++)
		g_string_append_printf(text, "%02x", ((const uint8_t *)bits)[i]);
	return g_string_free(text, FALSE);
}

static bool read_headers(struct elf_image *image)
{
	const void *bits = NULL;
	GElf_Phdr segment;
	GElf_Ehdr header;

	if (elf_kind(image->elf) != ELF_K_ELF || !gelf_getehdr(image->elf, &header) ||
	    !(image->file.data = (const uint8_t *)elf_rawfile(image->elf, &image->file.size))) {
		elf_image_close(image);
		return false;
	}
	/* x32 has the machine of x86-64, but not its stack. */
	image->machine = header.e_ident[EI_CLASS] == ELFCLASS64 ? header.e_machine : EM_NONE;
	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD) {
			image->base = segment.p_vaddr;
			break;
		}

	ssize_t length = dwelf_elf_gnu_build_id(image->elf, &bits);

	image->build_id = elf_build_id_text(bits, length);
	return true;
}

bool elf_image_open(struct elf_image *image, int fd)
{
	elf_version(EV_CURRENT);
	*image = (struct elf_image){ .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL) };

	bool opened = read_headers(image);

	if (opened)
		elf_cntl(image->elf, ELF_C_FDDONE);
	close(fd);
	return opened;
}

bool elf_image_open_buffer(struct elf_image *image, void *buffer, size_t size)
{
	elf_version(EV_CURRENT);
	*image = (struct elf_image){ .elf = elf_memory(buffer, size), .buffer = buffer };
	return read_headers(image);
}

void elf_image_close(struct elf_image *image)
{
	elf_end(image->elf);
	g_free(image->buffer);
	g_free(image->build_id);
	*image = (struct elf_image){ 0 };
}

static struct byte_range file_range(const struct elf_image *image, uint64_t offset, uint64_t size)
{
	struct byte_range range = byte_range_skip(image->file, offset);

	range.size = MIN(range.size, size);
	return range;
}

bool elf_image_code_address(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
			*address = offset - segment.p_offset + segment.p_vaddr;
			return true;
		}
	return false;
}

struct byte_range elf_image_at(const struct elf_image *image, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			return byte_range_skip(
				file_range(image, segment.p_offset, segment.p_filesz),
				address - segment.p_vaddr);
	return (struct byte_range){ 0 };
}

struct byte_range elf_image_section(const struct elf_image *image, const char *name,
				    uint64_t *address)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names))
		return (struct byte_range){ 0 };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
		    g_strcmp0(elf_strptr(image->elf, names, header.sh_name), name))
			continue;
		if (address)
			*address = header.sh_addr;
		return file_range(image, header.sh_offset, header.sh_size);
	}
	return (struct byte_range){ 0 };
}

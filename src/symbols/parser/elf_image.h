/* SPDX-License-Identifier: MIT */
/*
 * One ELF file in the parser's memory: its bytes by address, its sections by name, and its build
 * id. An address is one of the file's own, before it is loaded anywhere. Like all of this folder,
 * it runs on the sandboxed parser's one thread.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

/* Bytes that belong to an image. */
struct byte_range {
	const uint8_t *data;
	size_t size;
};

/* All zeroes is no file, and every look-up in that fails. */
struct elf_image {
	Elf *elf;
	struct byte_range file;
	void *buffer; /* the file, if it is not mapped */
	uint16_t machine;
	uint64_t base; /* where the first loaded segment begins */
	char *build_id; /* in hex, or NULL */
};

/* Closes `fd`. */
bool elf_image_open(struct elf_image *image, int fd);
/* Takes over `buffer`, which came from g_malloc(). */
bool elf_image_open_buffer(struct elf_image *image, void *buffer, size_t size);
void elf_image_close(struct elf_image *image);

/* The address of the code at an offset in the file. */
bool elf_image_code_address(const struct elf_image *image, uint64_t offset, uint64_t *address);
/* From an address to the end of its segment. Empty if no segment has it. */
struct byte_range elf_image_at(const struct elf_image *image, uint64_t address);
/* Empty if there is no such section, or the file lacks its bytes. `address` may be NULL. */
struct byte_range elf_image_section(const struct elf_image *image, const char *name,
				    uint64_t *address);

/* For g_free(). NULL if that is no sensible length for a build id. */
char *elf_build_id_text(const void *bits, ssize_t length);

/* What is left after `count` bytes. */
static inline struct byte_range byte_range_skip(struct byte_range range, uint64_t count)
{
	return count < range.size ? (struct byte_range){ range.data + count, range.size - count }
				  : (struct byte_range){ 0 };
}

/* The little-endian number of `width` bytes at `offset`, or 0 if the range does not hold it. */
static inline uint64_t byte_range_number(struct byte_range range, uint64_t offset, size_t width)
{
	uint64_t number = 0;

	range = byte_range_skip(range, offset);
	for (size_t i = 0; width <= range.size && i < width; i++)
		number |= (uint64_t)range.data[i] << 8 * i;
	return number;
}

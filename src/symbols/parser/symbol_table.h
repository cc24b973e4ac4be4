/* SPDX-License-Identifier: MIT */
/*
 * A binary's functions by address, from the symbol tables of its ELF images. Its binary owns it,
 * and keeps those images open, as the names lie in them.
 */
#pragma once

#include <glib.h>

#include "symbols/parser/elf_image.h"

struct symbol_table;

/* Entries of `images` may be empty. */
struct symbol_table *symbol_table_new(const struct elf_image *const *images, size_t count);
void symbol_table_free(struct symbol_table *table);

/*
 * The symbol whose extent holds the address, or NULL: never just the nearest one. A symbol without
 * a size counts only if it lies at `function_start`, which the unwind table gives (else 0).
 */
const char *symbol_table_find(const struct symbol_table *table, uint64_t address,
			      uint64_t function_start);

/* The address of a symbol that the image defines, or 0. It searches all the image's symbols. */
uint64_t symbol_address(const struct elf_image *image, const char *name);
typedef void symbol_visitor(void *context, const char *name, const GElf_Sym *symbol);
/* Visits each symbol that the image defines. */
void symbol_for_each(const struct elf_image *image, symbol_visitor *visit, void *context);
bool symbol_has_full_table(const struct elf_image *image);
/* Opens the symbols that Fedora and its kin keep compressed in a stripped binary. */
bool symbol_open_mini_debug_info(const struct elf_image *binary, struct elf_image *mini);

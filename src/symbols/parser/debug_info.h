/* SPDX-License-Identifier: MIT */
/*
 * Source lines and inlined functions, from DWARF through libdw. A compilation unit is indexed when
 * the first address falls in it. Its binary owns it, and keeps the ELF images open.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/parser/elf_image.h"
#include "symbols/parser/source_frame.h"

struct debug_info;

bool debug_info_is_in(const struct elf_image *image);

/* NULL if the image has no DWARF, or more compressed DWARF than is worth the time and memory. */
struct debug_info *debug_info_new(const struct elf_image *image);
void debug_info_free(struct debug_info *info);

/*
 * dwz moves the DWARF that several binaries share to a file of its own. This gives that file's
 * build id, for g_free(), and its path; or NULL if there is none.
 */
char *debug_info_shared_file(const struct debug_info *info, const char **link);
void debug_info_set_shared(struct debug_info *info, const struct elf_image *shared);

/* Functions are given as symbols, still mangled. There are no frames if nothing is known. */
void debug_info_find(struct debug_info *info, uint64_t address, struct source_frames *found);
/* .debug_frame, or NULL. */
Dwarf_CFI *debug_info_cfi(const struct debug_info *info);

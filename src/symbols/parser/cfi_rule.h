/* SPDX-License-Identifier: MIT */
/*
 * Call frame information: how to find the caller's registers from one address. libdw takes some
 * microseconds to work that out from .eh_frame, so its answer is copied into a rule, which the
 * binary keeps. Applying a rule needs neither libdw nor the file.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/parser/frame_cursor.h"

struct cfi_rule;

/* For g_free(). NULL if `cfi` is NULL or does not cover the address. */
struct cfi_rule *cfi_rule_new(Dwarf_CFI *cfi, uint16_t machine, uint64_t address);
enum step_result cfi_rule_step(const struct cfi_rule *rule, struct frame_cursor *cursor);

/* Where the function starts that an address with a rule lies in, by .eh_frame_hdr; or 0. */
uint64_t cfi_function_start(const struct elf_image *image, uint64_t address);

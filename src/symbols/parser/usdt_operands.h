/* SPDX-License-Identifier: MIT */
/*
 * Reads the arguments of a USDT note, which are operands in the assembler's own syntax, such as
 * "-4@%edi 8@-16(%rbp)" or "8@[sp, 16]". It keeps no state.
 */
#pragma once

#include "base/usdt_terms.h"
#include "symbols/parser/elf_image.h"

/*
 * Returns how many there are, up to USDT_ARGUMENT_LIMIT. One that cannot be understood is
 * OPERAND_UNKNOWN. The image gives the machine and the symbols, and `address` is the probe's.
 */
uint32_t usdt_operands_parse(const char *text, const struct elf_image *image, uint64_t address,
			     struct usdt_operand *operands);

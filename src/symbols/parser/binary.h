/* SPDX-License-Identifier: MIT */
/*
 * A program or library in the parser, with all that can name or unwind its code. Each table, and
 * each separate debug file, is loaded when it is first needed. What they say about an address is
 * kept as a code_site, so only the first stack through that address pays for the look-ups.
 */
#pragma once

#include "symbols/parser/cfi_rule.h"
#include "symbols/parser/go_table.h"
#include "symbols/parser/python_runtime.h"
#include "symbols/parser/symbol_table.h"
#include "symbols/parser_protocol.h"

enum step_method {
	STEP_BY_NOTHING,
	STEP_BY_CFI,
	STEP_BY_GO_TABLE,
	STEP_BY_SIGNAL_FRAME,
	STEP_BY_FRAME_POINTER, /* the code is known to keep one */
	STEP_BY_GUESS, /* a search or the frame pointer, which may skip callers */
};

struct code_site {
	enum step_method method;
	bool is_generated; /* it counts as JIT code, although it is in the file */
	struct cfi_rule *rule;
	struct go_frame go;
	uint64_t offset; /* from the base address to the function's start, or else to the site */
	size_t frame_count; /* at least 1 */
	struct source_frame frames[]; /* innermost first */
};

/* How a binary reaches what is outside it. */
struct binary_host {
	/* A descriptor of the file at that location, or -1. */
	int (*open_debug_file)(void *context, enum debug_location location, const char *build_id,
			       const char *link);
	void *context;
	struct parser_progress *progress;
};

struct binary;

/* Takes over the image, which may be empty. Only code of `machine` is unwound. */
struct binary *binary_new(struct elf_image image, uint16_t machine, bool skip_dwarf);
void binary_free(struct binary *binary);

const struct elf_image *binary_image(const struct binary *binary);
const struct python_build *binary_python(const struct binary *binary);
/* Whether it has loaded DWARF, which would be slow to do again. */
bool binary_has_dwarf(const struct binary *binary);

bool binary_is_go(const struct binary *binary);
/* Visits its own symbols and those of its debug files, so one may come twice. */
void binary_for_each_symbol(struct binary *binary, const struct binary_host *host,
			    symbol_visitor *visit, void *context);

/* A return address stands for the call before it. The site lasts until binary_trim(). */
const struct code_site *binary_site(struct binary *binary, const struct binary_host *host,
				    uint64_t address, bool is_return_address);
/* Forgets the sites if there are too many. */
void binary_trim(struct binary *binary);

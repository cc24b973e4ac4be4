/* SPDX-License-Identifier: MIT */
/*
 * Finds the places in a binary that a uprobe can go on: its USDT probes, or the entries of a
 * function. It writes them into the parser's answer, and keeps no state.
 */
#pragma once

#include "symbols/parser/binary.h"

/* The USDT probes, and the libraries that the binary needs. */
void probe_sites_of_notes(const struct elf_image *image, struct parser_answer *answer);
void probe_sites_of_function(struct binary *binary, const struct binary_host *host,
			     const char *function, struct parser_answer *answer);

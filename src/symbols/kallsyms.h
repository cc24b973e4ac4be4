/* SPDX-License-Identifier: MIT */
/*
 * Finds the kernel's functions by address. Whoever reads a table owns it and uses it on one thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kernel_symbols;

/* Reads a file like /proc/kallsyms. If that fails, or hides its addresses, nothing has a name. */
struct kernel_symbols *kernel_symbols_read(const char *path);
void kernel_symbols_free(struct kernel_symbols *table);

/* The function that holds the address, or NULL. It lasts as long as the table. */
const char *kernel_symbols_find(const struct kernel_symbols *table, uint64_t address);

/* Whether a function, this far from the innermost frame, only took the stack that it is in. */
bool kernel_symbols_is_tracing(const char *function, size_t depth);

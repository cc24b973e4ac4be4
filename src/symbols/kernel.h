/* SPDX-License-Identifier: MIT */
/* The kernel's functions, by address. One thread at a time. */
#pragma once

#include <stdint.h>

struct kernel_symbols;

/* Reads a file like /proc/kallsyms. If that fails, or hides its addresses, nothing has a name. */
struct kernel_symbols *kernel_symbols_read(const char *path);
void kernel_symbols_free(struct kernel_symbols *table);

/* The function that holds the address, or NULL. It lasts as long as the table. */
const char *kernel_symbols_find(const struct kernel_symbols *table, uint64_t address);

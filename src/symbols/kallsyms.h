/* SPDX-License-Identifier: MIT */
/*
 * Finds the kernel's functions by address. symbols.c owns the table and uses it on one thread: the
 * symbols worker, or the main thread in reports.
 */
#pragma once

#include <stdint.h>

struct kernel_symbols;

/* Reads a file like /proc/kallsyms. If that fails, or hides its addresses, nothing has a name. */
struct kernel_symbols *kernel_symbols_read(const char *path);
void kernel_symbols_free(struct kernel_symbols *table);

/* The function that holds the address, or NULL. It lasts as long as the table. */
const char *kernel_symbols_find(const struct kernel_symbols *table, uint64_t address);

/* SPDX-License-Identifier: MIT */
/*
 * Reads the memory of another process, which may be hostile. Each read copies a fixed number of
 * bytes, and each search takes a bounded number of steps. A read can block, so only workers call
 * these.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* False unless all of it was read, and `to` is then zeroes. */
bool remote_read(int32_t pid, uint64_t address, void *to, size_t size);
/* 0 if it cannot be read. */
uint64_t remote_read_u64(int32_t pid, uint64_t address);
/* A string that is cut to fit `size`, or "". */
void remote_read_text(int32_t pid, uint64_t address, char *to, size_t size);

/* Where the process has loaded the library with this file name, or 0. */
uint64_t remote_find_library(int32_t pid, const char *name);
/* The address of a symbol that the 64-bit library at `base` exports, or 0. */
uint64_t remote_find_symbol(int32_t pid, uint64_t base, const char *name);

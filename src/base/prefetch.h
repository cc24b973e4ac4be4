/* SPDX-License-Identifier: MIT */
/*
 * Prefetch instructions, which let cache misses overlap. They never fault, so any thread may pass
 * any address.
 */
#pragma once

#include <stddef.h>

#define CACHE_LINE ((size_t)64)

static inline __attribute__((always_inline)) void prefetch(const void *memory, size_t size)
{
#pragma GCC unroll 16
	for (size_t at = 0; at < size; at += CACHE_LINE)
		__builtin_prefetch((const char *)memory + at);
	if (size > 1)
		__builtin_prefetch((const char *)memory + size - 1);
	/* gcc takes a function that only prefetches to do nothing, and drops calls to it. */
	__asm__ volatile("");
}

/* For memory that is about to be written, and that another CPU has read. */
static inline __attribute__((always_inline)) void prefetch_owned(const void *memory, size_t size)
{
	for (size_t at = 0; at < size; at += CACHE_LINE)
#ifdef __x86_64__
		/* Compilers hold it back without -mprfchw, though every x86-64 takes it. */
		__asm__ volatile("prefetchw (%0)" : : "r"((const char *)memory + at));
#else
		__builtin_prefetch((const char *)memory + at, 1);
#endif
}

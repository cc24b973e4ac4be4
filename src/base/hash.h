/* SPDX-License-Identifier: MIT */
/*
 * 64-bit hashes, for keys and ids that are made of several numbers or of text. Any thread may call
 * them. Logs hold the keys of files and the ids of locks, and the runs of one log are added up by
 * those, so a change to a result here would split such rows in two.
 */
#pragma once

#include <stdint.h>
#include <string.h>

/* The order matters. While one argument stays the same, no two values of the other collide. */
static inline uint64_t hash_mix(uint64_t a, uint64_t b)
{
	uint64_t mixed = (a ^ a >> 31) * UINT64_C(0x9e3779b97f4a7c15);

	mixed = ((mixed ^ mixed >> 29) + b) * UINT64_C(0xd6e8feb86659fd93);
	return mixed ^ mixed >> 32;
}

/* FNV-1a. */
static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
	return hash;
}

/* NULL counts as "". */
static inline uint64_t hash_text(const char *text)
{
	return hash_bytes(text, text ? strlen(text) : 0);
}

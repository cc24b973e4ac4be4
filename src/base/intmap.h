/* SPDX-License-Identifier: MIT */
/*
 * A hash map from integers to non-NULL pointers, with an inline lookup for the per-event path. All
 * zeroes is an empty map. It does not own the values, and has no lock.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/prefetch.h"

struct intmap_entry {
	uint64_t key;
	void *value;
};

struct intmap {
	struct intmap_entry *entries;
	uint32_t count;
	uint32_t capacity;
};

static inline uint32_t intmap_hash(uint64_t key)
{
	return ((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
}

static inline struct intmap_entry *intmap_probe(const struct intmap *map, uint64_t key)
{
	for (uint32_t i = intmap_hash(key);; i++) {
		struct intmap_entry *entry = &map->entries[i & (map->capacity - 1)];

		if (entry->key == key || !entry->value)
			return entry;
	}
}

static inline void *intmap_get(const struct intmap *map, uint64_t key)
{
	return map->count ? intmap_probe(map, key)->value : NULL;
}

static inline void intmap_prefetch(const struct intmap *map, uint64_t key)
{
	if (map->count)
		prefetch(&map->entries[intmap_hash(key) & (map->capacity - 1)], 1);
}

/* Both return the value that the key had, or NULL. */
void *intmap_put(struct intmap *map, uint64_t key, void *value);
void *intmap_remove(struct intmap *map, uint64_t key);
/* `destroy` may be NULL. */
void intmap_clear(struct intmap *map, void (*destroy)(void *));

/* The first entry in use from `index` on, or NULL. */
struct intmap_entry *intmap_next(const struct intmap *map, size_t index);

/* The map must not change during the walk. */
#define intmap_for_each(entry, map)                                      \
	for (struct intmap_entry * (entry) = intmap_next(map, 0); entry; \
	     (entry) = intmap_next(map, (entry) - (map)->entries + 1))

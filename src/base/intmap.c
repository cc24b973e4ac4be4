/* SPDX-License-Identifier: MIT */
#include "base/intmap.h"

#include <glib.h>

static void grow(struct intmap *map)
{
	struct intmap old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 8;
	map->entries = g_new0(struct intmap_entry, map->capacity);
	intmap_for_each(entry, &old)
		*intmap_probe(map, entry->key) = *entry;
	g_free(old.entries);
}

void *intmap_put(struct intmap *map, uint64_t key, void *value)
{
	if (map->count * 2 >= map->capacity)
		grow(map);

	struct intmap_entry *entry = intmap_probe(map, key);
	void *old = entry->value;

	*entry = (struct intmap_entry){ key, value };
	map->count += !old;
	return old;
}

void *intmap_remove(struct intmap *map, uint64_t key)
{
	if (!map->count)
		return NULL;

	uint32_t mask = map->capacity - 1;
	uint32_t hole = intmap_probe(map, key) - map->entries;
	void *old = map->entries[hole].value;

	if (!old)
		return NULL;
	/* Pull back the entries that probed past the hole, so that no tombstone is needed. */
	for (uint32_t i = (hole + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
		uint32_t home = intmap_hash(map->entries[i].key);

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole] = (struct intmap_entry){ 0 };
	map->count--;
	return old;
}

void intmap_clear(struct intmap *map, void (*destroy)(void *))
{
	if (destroy)
		intmap_for_each(entry, map)
			destroy(entry->value);
	g_free(map->entries);
	*map = (struct intmap){ 0 };
}

struct intmap_entry *intmap_next(const struct intmap *map, size_t index)
{
	for (; index < map->capacity; index++)
		if (map->entries[index].value)
			return &map->entries[index];
	return NULL;
}

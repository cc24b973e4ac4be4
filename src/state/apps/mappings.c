/* SPDX-License-Identifier: MIT */
#include "state/apps/mappings.h"

#include <limits.h>

#include "base/intmap.h"
#include "base/label.h"

#define MAPPING_LIMIT 4096
#define BUILD_ID_LIMIT 64

struct binary {
	uint32_t references;
	uint64_t hash;
	char *path;
	char *build_id;
	struct allowance *allowance;
};

struct mapping {
	uint64_t base;
	uint64_t size;
	struct binary *binary;
};

struct mappings {
	uint32_t references;
	uint32_t last_found;
	GArray *sorted; /* struct mapping; none overlap */
	struct allowance *allowance;
};

static size_t binary_size(const char *path)
{
	return sizeof(struct binary) + strlen(path) + 2 * BUILD_ID_LIMIT;
}

static void binary_release(struct binary *binary)
{
	if (!binary || --binary->references)
		return;
	allowance_give(binary->allowance, binary_size(binary->path));
	label_unref(binary->path);
	label_unref(binary->build_id);
	g_free(binary);
}

static struct mapping *mapping_at(const struct mappings *mappings, uint32_t index)
{
	return &g_array_index(mappings->sorted, struct mapping, index);
}

/* The first mapping that ends after the address, or their number. */
static uint32_t first_past(const struct mappings *mappings, uint64_t address)
{
	uint32_t low = 0, high = mappings->sorted->len;

	while (low < high) {
		uint32_t middle = (low + high) / 2;
		const struct mapping *mapping = mapping_at(mappings, middle);

		if (mapping->base + mapping->size <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct mapping *mapping_based_at(const struct mappings *mappings, uint64_t base)
{
	uint32_t index = mappings ? first_past(mappings, base) : 0;

	if (!mappings || index == mappings->sorted->len ||
	    mapping_at(mappings, index)->base != base)
		return NULL;
	return mapping_at(mappings, index);
}

static void remove_at(struct mappings *mappings, uint32_t index)
{
	binary_release(mapping_at(mappings, index)->binary);
	g_array_remove_index(mappings->sorted, index);
	allowance_give(mappings->allowance, sizeof(struct mapping));
}

struct mappings *mappings_share(struct mappings *mappings)
{
	if (mappings)
		mappings->references++;
	return mappings;
}

void mappings_release(struct mappings *mappings)
{
	if (!mappings || --mappings->references)
		return;
	while (mappings->sorted->len)
		remove_at(mappings, mappings->sorted->len - 1);
	g_array_unref(mappings->sorted);
	g_free(mappings);
}

/* Without room for a copy, the process starts from none: no name is better than a stale one. */
static struct mappings *unshare_mappings(struct mappings **place, struct allowance *allowance)
{
	struct mappings *old = *place;

	if (old && old->references == 1)
		return old;

	struct mappings *copy = g_new(struct mappings, 1);

	*copy = (struct mappings){
		.references = 1,
		.sorted = g_array_new(FALSE, FALSE, sizeof(struct mapping)),
		.allowance = allowance,
	};
	if (old && allowance_take(allowance, old->sorted->len * sizeof(struct mapping)))
		g_array_append_vals(copy->sorted, old->sorted->data, old->sorted->len);
	for (uint32_t i = 0; i < copy->sorted->len; i++)
		mapping_at(copy, i)->binary->references++;
	mappings_release(old);
	*place = copy;
	return copy;
}

void mappings_add(struct mappings **place, const struct payload_fields *fields,
		  struct allowance *allowance)
{
	/* Before LTTng-UST 2.8 the fields were `size` and `sopath`. */
	struct mapping mapping = {
		.base = payload_integer(fields, "baddr"),
		.size = payload_integer(fields, "memsz") ?: payload_integer(fields, "size"),
	};
	g_autoptr(GRefString) path = payload_label(fields, "path", PATH_MAX)
					     ?: payload_label(fields, "sopath", PATH_MAX);
	uint64_t end = mapping.base + mapping.size;

	if (end <= mapping.base)
		return;

	struct mappings *mappings = unshare_mappings(place, allowance);
	uint32_t index = first_past(mappings, mapping.base);

	while (index < mappings->sorted->len && mapping_at(mappings, index)->base < end)
		remove_at(mappings, index);
	if (!path || mappings->sorted->len == MAPPING_LIMIT ||
	    !allowance_take(allowance, sizeof(mapping) + binary_size(path)))
		return;
	mapping.binary = g_new(struct binary, 1);
	*mapping.binary = (struct binary){
		.references = 1,
		.hash = (uint64_t)g_str_hash(path) << 32 | intmap_hash(mapping.size),
		.path = label_ref(path),
		.allowance = allowance,
	};
	g_array_insert_val(mappings->sorted, index, mapping);
}

void mappings_remove(struct mappings **place, const struct payload_fields *fields)
{
	uint64_t base = payload_integer(fields, "baddr");

	if (!mapping_based_at(*place, base))
		return;

	struct mappings *mappings = unshare_mappings(place, (*place)->allowance);

	if (mappings->sorted->len)
		remove_at(mappings, first_past(mappings, base));
}

void mappings_set_build_id(struct mappings *mappings, const struct payload_fields *fields)
{
	const struct mapping *mapping =
		mapping_based_at(mappings, payload_integer(fields, "baddr"));
	const struct field *byte = payload_find(fields, "build_id");
	const struct field *end = fields->items + fields->count;
	char text[2 * BUILD_ID_LIMIT + 1];
	size_t length = 0;

	if (!mapping || !byte || byte->type != FIELD_ARRAY)
		return;
	while (++byte < end && byte->type == FIELD_UNSIGNED && length + 1 < sizeof(text))
		length += g_snprintf(text + length, 3, "%02x", (uint8_t)byte->as_unsigned);
	if (length)
		label_take(&mapping->binary->build_id, label_new(text));
}

static bool holds(const struct mappings *mappings, uint32_t index, uint64_t address)
{
	return index < mappings->sorted->len &&
	       address - mapping_at(mappings, index)->base < mapping_at(mappings, index)->size;
}

struct site mappings_find(struct mappings *mappings, uint64_t address)
{
	if (!mappings)
		return (struct site){ NULL, address };
	if (!holds(mappings, mappings->last_found, address)) {
		mappings->last_found = first_past(mappings, address);
		if (!holds(mappings, mappings->last_found, address))
			return (struct site){ NULL, address };
	}

	const struct mapping *mapping = mapping_at(mappings, mappings->last_found);

	return (struct site){ mapping->binary, address - mapping->base };
}

void site_set(struct site *site, struct site value)
{
	if (value.binary)
		value.binary->references++;
	binary_release(site->binary);
	*site = value;
}

uint64_t site_hash(struct site site)
{
	return (site.binary ? site.binary->hash : 0) + site.offset;
}

struct code_place site_place(struct site site)
{
	return (struct code_place){
		.binary = site.binary ? label_ref(site.binary->path) : NULL,
		.build_id = site.binary ? label_ref(site.binary->build_id) : NULL,
		.offset = site.offset,
	};
}

/* SPDX-License-Identifier: MIT */
#include "state/apps/ust_mappings.h"

#include <limits.h>

#include "base/intmap.h"
#include "base/label.h"

#define MAPPING_LIMIT 4096
#define BUILD_ID_LIMIT 64

struct ust_binary {
	uint32_t references;
	uint64_t hash;
	char *path;
	char *build_id;
	struct mem_budget *budget;
};

struct ust_mapping {
	uint64_t base;
	uint64_t size;
	struct ust_binary *binary;
};

struct ust_mappings {
	uint32_t references;
	uint32_t last_found;
	GArray *sorted; /* struct ust_mapping; none overlap */
	struct mem_budget *budget;
};

static size_t binary_size(const char *path)
{
	return sizeof(struct ust_binary) + strlen(path) + 2 * BUILD_ID_LIMIT;
}

static void binary_release(struct ust_binary *binary)
{
	if (!binary || --binary->references)
		return;
	mem_budget_give(binary->budget, binary_size(binary->path));
	label_unref(binary->path);
	label_unref(binary->build_id);
	g_free(binary);
}

static struct ust_mapping *mapping_at(const struct ust_mappings *mappings, uint32_t index)
{
	return &g_array_index(mappings->sorted, struct ust_mapping, index);
}

/* The first mapping that ends after the address, or their number. */
static uint32_t first_past(const struct ust_mappings *mappings, uint64_t address)
{
	uint32_t low = 0, high = mappings->sorted->len;

	while (low < high) {
		uint32_t middle = (low + high) / 2;
		const struct ust_mapping *mapping = mapping_at(mappings, middle);

		if (mapping->base + mapping->size <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct ust_mapping *mapping_based_at(const struct ust_mappings *mappings, uint64_t base)
{
	uint32_t index = mappings ? first_past(mappings, base) : 0;

	if (!mappings || index == mappings->sorted->len ||
	    mapping_at(mappings, index)->base != base)
		return NULL;
	return mapping_at(mappings, index);
}

static void remove_at(struct ust_mappings *mappings, uint32_t index)
{
	binary_release(mapping_at(mappings, index)->binary);
	g_array_remove_index(mappings->sorted, index);
	mem_budget_give(mappings->budget, sizeof(struct ust_mapping));
}

struct ust_mappings *mappings_share(struct ust_mappings *mappings)
{
	if (mappings)
		mappings->references++;
	return mappings;
}

void mappings_release(struct ust_mappings *mappings)
{
	if (!mappings || --mappings->references)
		return;
	while (mappings->sorted->len)
		remove_at(mappings, mappings->sorted->len - 1);
	g_array_unref(mappings->sorted);
	g_free(mappings);
}

/* Without room for a copy, the process starts from none: no name is better than a stale one. */
static struct ust_mappings *unshare_mappings(struct ust_mappings **place, struct mem_budget *budget)
{
	struct ust_mappings *old = *place;

	if (old && old->references == 1)
		return old;

	struct ust_mappings *copy = g_new(struct ust_mappings, 1);

	*copy = (struct ust_mappings){
		.references = 1,
		.sorted = g_array_new(FALSE, FALSE, sizeof(struct ust_mapping)),
		.budget = budget,
	};
	if (old && mem_budget_take(budget, old->sorted->len * sizeof(struct ust_mapping)))
		g_array_append_vals(copy->sorted, old->sorted->data, old->sorted->len);
	for (uint32_t i = 0; i < copy->sorted->len; i++)
		mapping_at(copy, i)->binary->references++;
	mappings_release(old);
	*place = copy;
	return copy;
}

bool mappings_add(struct ust_mappings **place, const struct payload_fields *fields,
		  struct mem_budget *budget)
{
	/* Before LTTng-UST 2.8 the fields were `size` and `sopath`. */
	struct ust_mapping mapping = {
		.base = payload_integer(fields, "baddr"),
		.size = payload_integer(fields, "memsz") ?: payload_integer(fields, "size"),
	};
	g_autoptr(GRefString) path = payload_label(fields, "path", PATH_MAX)
					     ?: payload_label(fields, "sopath", PATH_MAX);
	uint64_t end = mapping.base + mapping.size;

	if (end <= mapping.base)
		return true;

	struct ust_mappings *mappings = unshare_mappings(place, budget);
	uint32_t index = first_past(mappings, mapping.base);

	while (index < mappings->sorted->len && mapping_at(mappings, index)->base < end)
		remove_at(mappings, index);
	if (!path || mappings->sorted->len == MAPPING_LIMIT ||
	    !mem_budget_take(budget, sizeof(mapping) + binary_size(path)))
		return !path;
	mapping.binary = g_new(struct ust_binary, 1);
	*mapping.binary = (struct ust_binary){
		.references = 1,
		.hash = (uint64_t)g_str_hash(path) << 32 | intmap_hash(mapping.size),
		.path = label_ref(path),
		.budget = budget,
	};
	g_array_insert_val(mappings->sorted, index, mapping);
	return true;
}

void mappings_remove(struct ust_mappings **place, const struct payload_fields *fields)
{
	uint64_t base = payload_integer(fields, "baddr");

	if (!mapping_based_at(*place, base))
		return;

	struct ust_mappings *mappings = unshare_mappings(place, (*place)->budget);

	if (mappings->sorted->len)
		remove_at(mappings, first_past(mappings, base));
}

void mappings_set_build_id(struct ust_mappings *mappings, const struct payload_fields *fields)
{
	const struct ust_mapping *mapping =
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

static bool holds(const struct ust_mappings *mappings, uint32_t index, uint64_t address)
{
	return index < mappings->sorted->len &&
	       address - mapping_at(mappings, index)->base < mapping_at(mappings, index)->size;
}

struct ust_code_site mappings_find(struct ust_mappings *mappings, uint64_t address)
{
	if (!mappings)
		return (struct ust_code_site){ NULL, address };
	if (!holds(mappings, mappings->last_found, address)) {
		mappings->last_found = first_past(mappings, address);
		if (!holds(mappings, mappings->last_found, address))
			return (struct ust_code_site){ NULL, address };
	}

	const struct ust_mapping *mapping = mapping_at(mappings, mappings->last_found);

	return (struct ust_code_site){ mapping->binary, address - mapping->base };
}

void site_set(struct ust_code_site *site, struct ust_code_site value)
{
	if (value.binary)
		value.binary->references++;
	binary_release(site->binary);
	*site = value;
}

uint64_t site_hash(struct ust_code_site site)
{
	return (site.binary ? site.binary->hash : 0) + site.offset;
}

struct code_place site_place(struct ust_code_site site)
{
	return (struct code_place){
		.binary = site.binary ? label_ref(site.binary->path) : NULL,
		.build_id = site.binary ? label_ref(site.binary->build_id) : NULL,
		.offset = site.offset,
	};
}

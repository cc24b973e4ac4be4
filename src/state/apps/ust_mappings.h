/* SPDX-License-Identifier: MIT */
/*
 * Which binary is where in a process, as LTTng-UST reports it. NULL is a valid, empty set. A set is
 * reference-counted: a forked child shares its parent's until one of them changes it. It is used on
 * the capture thread.
 */
#pragma once

#include "state/apps/payload_stats.h"

struct ust_mappings;
struct ust_binary;

/* An address that keeps its meaning after its binary is unloaded. All zeroes is no place. */
struct ust_code_site {
	struct ust_binary *binary; /* a reference, or NULL */
	uint64_t offset; /* without a binary, the address */
};

struct ust_mappings *mappings_share(struct ust_mappings *mappings);
void mappings_release(struct ust_mappings *mappings);

/* These take the payloads of LTTng-UST's events. Adding is false if a limit prevents it. */
bool mappings_add(struct ust_mappings **mappings, const struct payload_fields *fields,
		  struct mem_budget *budget);
void mappings_remove(struct ust_mappings **mappings, const struct payload_fields *fields);
void mappings_set_build_id(struct ust_mappings *mappings, const struct payload_fields *fields);

/* The result borrows its binary from the mappings. */
struct ust_code_site mappings_find(struct ust_mappings *mappings, uint64_t address);

void site_set(struct ust_code_site *site, struct ust_code_site value);
/* The same for one place in one binary, in any process. */
uint64_t site_hash(struct ust_code_site site);
/* With new references to its labels. */
struct code_place site_place(struct ust_code_site site);

/* SPDX-License-Identifier: MIT */
/*
 * Which binary is where in a process, as LTTng-UST tells it. NULL is a valid, empty set. A forked
 * child shares its parent's until one of them changes it.
 */
#pragma once

#include "state/apps/payload.h"

struct mappings;
struct binary;

/* An address that keeps its meaning after its binary is unloaded. All zeroes is no place. */
struct site {
	struct binary *binary; /* a reference, or NULL */
	uint64_t offset; /* without a binary, the address */
};

struct mappings *mappings_share(struct mappings *mappings);
void mappings_release(struct mappings *mappings);

/* These take the payloads of LTTng-UST's events. */
void mappings_add(struct mappings **mappings, const struct payload_fields *fields,
		  struct allowance *allowance);
void mappings_remove(struct mappings **mappings, const struct payload_fields *fields);
void mappings_set_build_id(struct mappings *mappings, const struct payload_fields *fields);

/* The result borrows its binary from the mappings. */
struct site mappings_find(struct mappings *mappings, uint64_t address);

void site_set(struct site *site, struct site value);
/* The same for one place in one binary, in any process. */
uint64_t site_hash(struct site site);
/* With new references to its labels. */
struct code_place site_place(struct site site);

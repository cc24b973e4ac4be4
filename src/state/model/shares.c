/* SPDX-License-Identifier: MIT */
#include "state/model/shares.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "base/compare.h"

static void add_to_command(struct share *share, uint64_t ns)
{
	if (share->by.kind != ACTOR_COMMAND)
		share->by = actor_of_command(share->command);
	share->ns += ns;
}

/* Makes one share of all those of a command that are below this size, or are summed already. */
static void sum_by_command(struct shares *shares, uint64_t below_ns)
{
	struct share *sums[SHARE_LIMIT];
	uint32_t sum_count = 0, kept = 0;

	for (uint32_t i = 0; i < shares->count; i++) {
		struct share share = shares->items[i];
		bool small =
			share.command && (share.ns < below_ns || share.by.kind == ACTOR_COMMAND);
		uint32_t at = 0;

		while (small && at < sum_count && sums[at]->command != share.command)
			at++;
		if (small && at < sum_count) {
			add_to_command(sums[at], share.ns);
			continue;
		}
		if (small)
			sums[sum_count++] = &shares->items[kept];
		shares->items[kept++] = share;
	}
	shares->count = kept;
}

uint64_t shares_total_ns(const struct shares *shares)
{
	uint64_t total_ns = shares->others_ns;

	for (uint32_t i = 0; i < shares->count; i++)
		total_ns += shares->items[i].ns;
	return total_ns;
}

/* A thread that has a large part of the whole is worth its own name. */
static void sum_small_shares(struct shares *shares)
{
	sum_by_command(shares, shares_total_ns(shares) / 4);
	shares->summed = true;
}

void shares_add(struct shares *shares, const struct actor *by, const char *command, uint64_t ns)
{
	struct share *smallest = shares->items, *sum = NULL;

	if (!ns)
		return;
	for (struct share *share = shares->items; share < shares->items + shares->count; share++) {
		if (actor_equal(&share->by, by)) {
			share->ns += ns;
			return;
		}
		if (share->ns < smallest->ns)
			smallest = share;
		if (share->command == command && share->by.kind == ACTOR_COMMAND)
			sum = share;
	}
	if (shares->summed && sum && (ns < sum->ns / 4 || shares->count == SHARE_LIMIT)) {
		sum->ns += ns;
	} else if (shares->count < SHARE_LIMIT) {
		shares->items[shares->count++] = (struct share){ *by, ns, command };
		if (shares->count == SHARE_LIMIT)
			sum_small_shares(shares);
	} else if (smallest->ns < ns) {
		shares->others_ns += smallest->ns;
		*smallest = (struct share){ *by, ns, command };
	} else {
		shares->others_ns += ns;
	}
}

void shares_merge(struct shares *into, const struct shares *from)
{
	into->others_ns += from->others_ns;
	for (uint32_t i = 0; i < from->count; i++)
		shares_add(into, &from->items[i].by, from->items[i].command, from->items[i].ns);
}

static int largest_first(const void *a, const void *b)
{
	const struct share *x = a, *y = b;

	return LARGER_FIRST(x->ns, y->ns) ?: COMPARE(x->by.id, y->by.id);
}

static bool fits_a_stall(const struct shares *shares)
{
	return shares->count + !!shares->others_ns <= STALL_CULPRITS;
}

/* Fills in the largest shares, and one for the rest. Returns their number. */
static uint8_t take_largest(struct shares *shares, struct share ranked[STALL_CULPRITS])
{
	uint32_t named = fits_a_stall(shares) ? shares->count : STALL_CULPRITS - 1;
	uint64_t others_ns = shares->others_ns;

	qsort(shares->items, shares->count, sizeof(*shares->items), largest_first);
	for (uint32_t i = named; i < shares->count; i++)
		others_ns += shares->items[i].ns;
	memcpy(ranked, shares->items, named * sizeof(*ranked));
	if (others_ns)
		ranked[named++] = (struct share){ actor_others(), others_ns, NULL };
	qsort(ranked, named, sizeof(*ranked), largest_first);
	return named;
}

void shares_rank(const struct shares *shares, struct stall *stall)
{
	struct shares copy = *shares;

	if (!fits_a_stall(&copy))
		sum_small_shares(&copy);
	stall->culprit_count = take_largest(&copy, stall->culprits);
	sum_by_command(&copy, UINT64_MAX);
	stall->command_count = take_largest(&copy, stall->commands);
}

struct share shares_largest_command(const struct shares *shares)
{
	struct shares copy = *shares;
	struct share ranked[STALL_CULPRITS];

	sum_by_command(&copy, UINT64_MAX);
	return take_largest(&copy, ranked) ? ranked[0] : (struct share){ .by = actor_none() };
}

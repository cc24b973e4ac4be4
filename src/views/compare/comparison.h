/* SPDX-License-Identifier: MIT */
/*
 * What --compare sets side by side. Ids differ from one run to the next, so the rows of a table are
 * summed by their names. Runs differ in length, so each figure is an amount a second. Comparisons
 * are constant data. Main thread only.
 */
#pragma once

#include "views/table.h"

#define COMPARED_NAMES 3
#define COMPARED_FIGURES 7

enum comparison_id {
	COMPARE_COMMANDS,
	COMPARE_FUNCTIONS,
	COMPARE_SYSCALLS,
	COMPARE_PEERS,
	COMPARISON_COUNT
};

struct compared_figure {
	const char *keys[2]; /* the columns whose sum it is. Time becomes a percentage */
	double weight; /* rows are ranked by their largest weighted change */
};

struct comparison {
	const struct table *source;
	uint32_t needs; /* capabilities, beyond those of its columns */
	const char *names[COMPARED_NAMES]; /* the keys that tell rows apart; "comm" is the first */
	struct compared_figure figures[COMPARED_FIGURES];
};

extern const struct comparison comparisons[COMPARISON_COUNT];

struct named_rates {
	char *names[COMPARED_NAMES];
	double rates[COMPARED_FIGURES]; /* NAN if unknown */
	bool lower_bound;
};

/* One side of a comparison. */
struct rate_set {
	GHashTable *rows; /* a set of struct named_rates, equal if their names are */
	struct named_rates absent; /* the figures of names that have no row: 0 or unknown */
};

void rate_set_init(struct rate_set *set, const struct comparison *comparison,
		   struct snapshot *snapshot, struct scope scope);
void rate_set_clear(struct rate_set *set);
/* The row with the same names, or else `absent`. */
const struct named_rates *rate_set_find(const struct rate_set *set, const struct named_rates *like);

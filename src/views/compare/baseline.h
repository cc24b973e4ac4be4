/* SPDX-License-Identifier: MIT */
/*
 * The baseline of --compare: the totals of an earlier trace, recording or part of a log. main()
 * owns it, and the views borrow it. Main thread only.
 */
#pragma once

#include "views/compare/comparison.h"

struct baseline {
	char *name; /* as the user gave it */
	struct snapshot *totals;
	struct rate_set sets[COMPARISON_COUNT];
};

/* Takes over the reference. */
struct baseline *baseline_new(const char *name, struct snapshot *totals);
void baseline_free(struct baseline *baseline);

/* True only if the baseline could have had such a finding, and had none. */
bool baseline_lacks_finding(const struct baseline *baseline, const struct finding *finding);
/* "Compared with NAME: 10 s up to 03:10:00.000." It has raw bytes, and the caller frees it. */
char *baseline_describe(const struct baseline *baseline);

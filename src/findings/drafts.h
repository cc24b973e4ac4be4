/* SPDX-License-Identifier: MIT */
/*
 * A draft is a finding as a rule has reported it. The drafts of an interval are reduced to one for
 * each root cause before they become its findings. Whoever makes a list owns its drafts; capture
 * thread.
 */
#pragma once

#include "findings/rules.h"

struct draft {
	struct finding finding; /* its `lost_ns` covers its whole duration, as far as is known */
	const struct finding_rule *rule;
	uint64_t
		key; /* what it is about; `finding.id` can be that of a finding that it continues */
	uint64_t new_lost_ns; /* the part of `lost_ns` that no earlier interval has counted */
	uint64_t severity; /* of the drafts that are one finding, the severest gives the text */
	uint64_t each_ns; /* of a root cause: the mean time for which it held a victim up */
	uint8_t distance; /* of a root cause, as in that struct; else 0 */
	bool counts_victims; /* its text says how many there are */
	bool continues; /* it goes on from the last interval, whose start and lost time it includes
			 */
};

/* An array of struct draft. */
GArray *drafts_new(void);
/* Takes references of its own. */
void drafts_append(GArray *drafts, const struct draft *draft);

/* Makes one draft of those that have the same key. */
void drafts_merge(GArray *drafts);
/* Drops the drafts that only restate another's root cause. */
void drafts_drop_restated(GArray *drafts);
/* Sorts by the time lost, and keeps `per_kind` of each kind. Returns how many it dropped. */
unsigned int drafts_rank(GArray *drafts, unsigned int per_kind);

static inline struct draft *drafts_at(const GArray *drafts, guint index)
{
	return &g_array_index(drafts, struct draft, index);
}

static inline uint64_t finding_end_ns(const struct finding *finding)
{
	return finding->start_ns + finding->duration_ns;
}

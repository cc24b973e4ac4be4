/* SPDX-License-Identifier: MIT */
/*
 * Findings say in plain sentences what looks wrong in an interval; a healthy machine has none.
 * They are added to a snapshot on the capture thread, before it is published, and the snapshot
 * owns them. The rules are in rules.h.
 */
#pragma once

#include "state/public/snapshot.h"

/* Remembers the findings that go on, and the worst of all the intervals so far. */
struct findings;
struct rule_set;

struct findings *findings_new(void);
void findings_free(struct findings *findings);
/* Replaces the default rules, before the first interval. The set must outlive `findings`. */
void findings_use_rules(struct findings *findings, const struct rule_set *rules);

/* Both return `snapshot`. This one runs every rule on an interval. */
struct snapshot *findings_examine(struct findings *findings, struct snapshot *snapshot);
/* Gives a snapshot of totals each root cause once, as it was at its worst. */
struct snapshot *findings_summarize(const struct findings *findings, struct snapshot *snapshot);

/*
 * Whether a rule, by its index in finding_rules(), had the events that it needs and was not muted.
 */
bool findings_could_check(const struct snapshot *snapshot, const GPtrArray *rules, guint index);
/*
 * What "no findings" means for a snapshot, in sentences: the kinds that were checked, those that
 * could not be and why, and those that are muted. Any thread may call it; the caller frees it.
 */
char *findings_coverage_text(const struct snapshot *snapshot);

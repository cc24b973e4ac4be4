/* SPDX-License-Identifier: MIT */
/*
 * Findings say in plain sentences what looks wrong in an interval; a healthy machine has none.
 * They are added to a snapshot on the capture thread, before it is published, and the snapshot
 * owns them. The rules are in rules.h.
 */
#pragma once

#include "state/public/snapshot.h"

/* Remembers the worst findings of all the intervals so far. */
struct findings;

struct findings *findings_new(void);
void findings_free(struct findings *findings);

/* Both return `snapshot`. This one runs every rule on an interval. */
struct snapshot *findings_examine(struct findings *findings, struct snapshot *snapshot);
/* Gives a snapshot of totals the worst that any interval found of each subject. */
struct snapshot *findings_summarize(const struct findings *findings, struct snapshot *snapshot);

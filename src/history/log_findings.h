/* SPDX-License-Identifier: MIT */
/*
 * Gathers the findings of many intervals of a log, each as it was last. It has no lock, and its
 * maker owns it.
 */
#pragma once

#include "base/time_spec.h"
#include "state/public/finding_log.h"

struct log_findings *log_findings_new(void);
void log_findings_free(struct log_findings *findings);

/* Copies the entry, in place of the one with its serial. `file` is the number of the one it is in.
 */
void log_findings_add(struct log_findings *findings, const struct logged_finding *entry,
		      uint64_t file);
void log_findings_drop_before(struct log_findings *findings, uint64_t file);

/* For the Findings view: those that touch `part`. `end_ns` is the end of its newest interval. */
struct finding_log *log_findings_list(const struct log_findings *findings,
				      const struct time_extent *part, uint64_t end_ns);

/* For totals: adds the findings of an interval. `start_ns` is that of the first interval. */
void log_findings_add_interval(struct log_findings *findings, const struct snapshot *interval,
			       uint64_t start_ns);
/* Gives a snapshot of totals each root cause once, as it was at its worst. */
void log_findings_summarize(const struct log_findings *findings, struct snapshot *totals);

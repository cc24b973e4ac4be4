/* SPDX-License-Identifier: MIT */
/*
 * Counts how often in a row a parent has started one command line and seen it fail in the same way.
 * The exit tracker owns the struct, which starts as zeroes, on the capture thread.
 */
#pragma once

#include "base/intmap.h"
#include "state/public/exit_report.h"

struct restarts {
	struct intmap series; /* by parent and command line */
	struct intmap
		successes; /* by each parent that has a series: 1 + its children that succeeded */
};

/* Sets the record's `failures_in_a_row`. Exits must come oldest first. */
void restarts_note(struct restarts *restarts, struct exit_record *record);
/* Forgets the commands that have not failed for a while. */
void restarts_expire(struct restarts *restarts, uint64_t now_ns);
void restarts_clear(struct restarts *restarts);

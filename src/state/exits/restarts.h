/* SPDX-License-Identifier: MIT */
/*
 * Counts how often in a row a parent has started one command line and seen it fail in the same way.
 * The exit tracker owns the map, on the capture thread.
 */
#pragma once

#include "base/intmap.h"
#include "state/public/exit_report.h"

/* Sets the record's `failures_in_a_row`. Exits must come oldest first. */
void restarts_note(struct intmap *restarts, struct exit_record *record);
/* Forgets the commands that have not failed for a while. */
void restarts_expire(struct intmap *restarts, uint64_t now_ns);

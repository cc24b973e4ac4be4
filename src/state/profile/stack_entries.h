/* SPDX-License-Identifier: MIT */
/*
 * Writes the STAT_STACK entries of a thread's stat table, and keeps their number bounded. The
 * tables belong to the model, on the capture thread.
 */
#pragma once

#include "state/public/profile_report.h"

/* A NULL stack is for samples that have none. */
void stack_entries_add(struct stat_table *table, enum profile_kind kind, struct callstack *stack,
		       uint64_t ns, uint64_t count);
/* Adds `ns` of a sleep that took `whole_ns`. It counts as a sleep where `counts` is set. */
void stack_entries_add_sleep(struct stat_table *table, struct callstack *stack, uint64_t ns,
			     uint64_t whole_ns, bool counts);
uint32_t stack_entries_count(const struct stat_table *table);

/*
 * Leaves about `kept` entries, with the same sum. The rarer stacks lose their callers, which keeps
 * the time of their innermost functions right. Only the rarest are folded into one entry.
 */
void stack_entries_trim(struct stat_table *table, uint32_t kept);

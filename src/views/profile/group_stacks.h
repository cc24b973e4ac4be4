/* SPDX-License-Identifier: MIT */
/*
 * The time of a group of threads by stack, from which the tables, the exports and the flame graph
 * are all made. Main thread only.
 */
#pragma once

#include "state/public/profile_report.h"
#include "views/tables/groups.h"

/* A set of enum profile_kind. */
#define PROFILE_KINDS_CPU (1U << PROFILE_CPU)
#define PROFILE_KINDS_SLEEP (1U << PROFILE_SLEEP)
#define PROFILE_KINDS_ALL (PROFILE_KINDS_CPU | PROFILE_KINDS_SLEEP)

/* The set that --stack-kind means by this word, or 0. */
unsigned int profile_kinds_named(const char *word);
/* Whether the source took any stacks during the snapshot. */
bool snapshot_has_stacks(const struct snapshot *snapshot);

/* Like groups_build(), but the groups keep what group_stack_times() needs of idle threads. */
void stack_groups_build(struct rows *rows, enum grouping by);

/*
 * An array of struct stack_time, one for each kind and stack, which the caller unrefs. Time without
 * a stack gets a stack of one placeholder frame. A group that has no stack at all has no sleep
 * here, since a machine's idle daemons would otherwise outweigh everything else.
 */
GArray *group_stack_times(const struct snapshot *snapshot, const struct thread_group *group,
			  unsigned int kinds);

/* Whether it is "[no stack]", "[other stacks]" or frame_cut_short, and so no function. */
bool frame_is_placeholder(const struct callframe *frame);
/* It stands for the missing callers of a truncated stack. */
extern const struct callframe frame_cut_short;

/* These two count that frame in. */
static inline uint32_t shown_depth(const struct callstack *stack)
{
	return stack->depth + stack->truncated;
}

static inline const struct callframe *shown_frame(const struct callstack *stack, uint32_t index)
{
	return index < stack->depth ? stack->frames[index] : &frame_cut_short;
}

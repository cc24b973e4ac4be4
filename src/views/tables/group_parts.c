/* SPDX-License-Identifier: MIT */
/* Makes groups out of other groups: the sum of several, or a part of one. */
#include "views/tables/groups.h"

/* A thread is idle if it wanted to make progress for less than this part of its time. */
#define IDLE_DIVISOR 100

struct thread_group *group_new_like(struct rows *rows, const struct thread_group *like)
{
	struct thread_group *group = rows_alloc(rows, sizeof(*group));

	group->representative = like->representative;
	group->state = like->state;
	group->node = like->node;
	return group;
}

/* A member can be on only one list. */
static void add_copy(struct rows *rows, struct thread_group *group,
		     const struct group_member *member)
{
	struct group_member *copy = rows_alloc(rows, sizeof(*copy));

	*copy = *member;
	copy->next = group->members;
	group->members = copy;
}

void group_add(struct rows *rows, struct thread_group *sum, const struct thread_group *part)
{
	for (const struct group_member *member = part->members; member; member = member->next)
		add_copy(rows, sum, member);
	sum->sleep_ns += part->sleep_ns;
	sum->unknown_ns += part->unknown_ns;
	sum->threads += part->threads;
	sum->processes += part->processes;
	sum->folded |= part->folded;
	if (!part->memory.known || part->state == STATE_EXITED)
		return;
	sum->memory.known = true;
	sum->memory.rss_bytes += part->memory.rss_bytes;
	sum->memory.swap_bytes += part->memory.swap_bytes;
}

static bool is_idle(const struct group_member *member)
{
	if (!member->stats)
		return true;

	const struct thread_counters *counters = &member->stats->counters;
	uint64_t active_ns = thread_counters_run_ns(counters) + counters->wait_ns +
			     counters->blocked_ns + counters->held_up_ns;

	return active_ns < (active_ns + counters->sleep_ns) / IDLE_DIVISOR;
}

const struct thread_group *group_without_idle(struct rows *rows, const struct thread_group *group)
{
	struct thread_group *active = group_new_like(rows, group);

	for (const struct group_member *member = group->members; member; member = member->next) {
		if (is_idle(member))
			continue;
		add_copy(rows, active, member);
		active->threads += member->threads;
	}
	return active->threads ? active : group;
}

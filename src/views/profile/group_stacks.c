/* SPDX-License-Identifier: MIT */
#include "views/profile/group_stacks.h"

#include "base/hash.h"

enum {
	ID_NO_STACK = 1,
	ID_OTHER_STACKS,
	ID_CUT_SHORT,
};

#define PLACEHOLDER(id, name)                                            \
	{                                                                \
		.function = (name), .function_id = (id), .unnamed = true \
	}

const struct callframe frame_cut_short = PLACEHOLDER(ID_CUT_SHORT, "[cut short]");
static const struct callframe frame_no_stack = PLACEHOLDER(ID_NO_STACK, "[no stack]");
static const struct callframe frame_other_stacks = PLACEHOLDER(ID_OTHER_STACKS, "[other stacks]");

static const struct callstack no_stack = {
	.id = ID_NO_STACK,
	.depth = 1,
	.frames = { (struct callframe *)&frame_no_stack },
};

static const struct callstack other_stacks = {
	.id = ID_OTHER_STACKS,
	.depth = 1,
	.frames = { (struct callframe *)&frame_other_stacks },
};

bool frame_is_placeholder(const struct callframe *frame)
{
	return frame->function_id <= ID_CUT_SHORT;
}

unsigned int profile_kinds_named(const char *word)
{
	if (!g_strcmp0(word, "cpu"))
		return PROFILE_KINDS_CPU;
	if (!g_strcmp0(word, "sleep"))
		return PROFILE_KINDS_SLEEP;
	return g_strcmp0(word, "all") ? 0 : PROFILE_KINDS_ALL;
}

bool snapshot_has_stacks(const struct snapshot *snapshot)
{
	return capabilities_at_any_time(snapshot) & (CAPABILITY_STACKS | CAPABILITY_SAMPLES);
}

void stack_groups_build(struct rows *rows, enum grouping by)
{
	if (snapshot_has_stacks(rows->snapshot))
		groups_build(rows, by | WITH_IDLE_SLEEPS);
}

static void add_member_times(GArray *times, const struct snapshot *snapshot,
			     const struct group_member *member, unsigned int kinds)
{
	const struct thread_stats *stats = member->stats;

	if (kinds & PROFILE_KINDS_CPU)
		profile_add_cpu_times(times, stats);
	if (kinds & PROFILE_KINDS_SLEEP)
		profile_add_sleep_times(times, snapshot, member->identity.self.id, stats,
					stats ? stats->counters.sleep_ns +
							stats->counters.blocked_ns
					      : member->sleep_ns);
}

GArray *group_stack_times(const struct snapshot *snapshot, const struct thread_group *group,
			  unsigned int kinds)
{
	g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct stack_time));
	GArray *times = g_array_new(false, false, sizeof(struct stack_time));
	struct intmap places = { 0 }; /* 1 + an index into `times` */
	bool any_stack = false;

	for (const struct group_member *member = group->members; member; member = member->next)
		add_member_times(parts, snapshot, member, kinds);
	for (guint i = 0; i < parts->len; i++)
		any_stack |= g_array_index(parts, struct stack_time, i).stack != NULL;
	for (guint i = 0; i < parts->len; i++) {
		struct stack_time part = g_array_index(parts, struct stack_time, i);

		if (!part.ns || (!any_stack && part.kind == PROFILE_SLEEP))
			continue;
		if (!part.stack)
			part.stack = part.folded ? &other_stacks : &no_stack;

		uint64_t key = hash_mix(part.stack->id, part.kind);
		guint place = GPOINTER_TO_UINT(intmap_get(&places, key));

		if (place) {
			struct stack_time *sum =
				&g_array_index(times, struct stack_time, place - 1);

			sum->ns += part.ns;
			sum->count += part.count;
			sum->max_ns = MAX(sum->max_ns, part.max_ns);
		} else {
			g_array_append_val(times, part);
			intmap_put(&places, key, GUINT_TO_POINTER(times->len));
		}
	}
	intmap_clear(&places, NULL);
	return times;
}

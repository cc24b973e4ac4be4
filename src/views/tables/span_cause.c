/* SPDX-License-Identifier: MIT */
#include "views/tables/span_cause.h"

#include "state/public/profile_report.h"
#include "state/public/wait_chain.h"
#include "views/builder.h"

enum main_part {
	PART_UNKNOWN,
	PART_RUN,
	PART_WAIT,
	PART_HELD_UP,
	PART_BLOCKED,
	PART_SLEEP,
	PART_COUNT
};

/* The time held up is taken out of the time asleep and blocked, which include it. */
static enum main_part main_part_of(const struct span_parts *parts, uint64_t *main_ns)
{
	uint64_t asleep_ns = parts->sleep_ns + parts->blocked_ns;
	uint64_t ns[PART_COUNT] = { parts->unknown_ns, parts->run_ns, parts->wait_ns,
				    parts->held_up_ns };
	enum main_part most = PART_UNKNOWN;

	ns[parts->blocked_ns > parts->sleep_ns ? PART_BLOCKED : PART_SLEEP] =
		asleep_ns - MIN(parts->held_up_ns, asleep_ns);
	for (enum main_part part = 0; part < PART_COUNT; part++)
		most = ns[part] > ns[most] ? part : most;
	*main_ns = ns[most];
	return most;
}

static bool waits_in(const struct stall *stall, const struct actor *thread)
{
	for (uint8_t i = 0; stall->wait_chain && i < stall->wait_chain->length; i++)
		if (actor_equal(&stall->wait_chain->links[i].thread, thread))
			return true;
	return actor_equal(&stall->victim, thread);
}

const struct stall *span_stall(const struct snapshot *snapshot, const struct span_instance *span)
{
	const struct stall *best = NULL;
	uint64_t main_ns, end_ns = span->start_ns + span->duration_ns;
	enum main_part part = main_part_of(&span->parts, &main_ns);
	uint64_t best_ns = main_ns / 2;

	for (uint32_t i = 0; part > PART_RUN && i < snapshot->stall_count; i++) {
		const struct stall *stall = snapshot->stalls[i];
		uint64_t from_ns = MAX(stall->start_ns, span->start_ns);
		uint64_t to_ns = MIN(stall->start_ns + stall->duration_ns, end_ns);

		/* A client's stall that is much longer than the span is about something else. */
		if (to_ns > from_ns + best_ns && to_ns - from_ns >= stall->duration_ns / 2 &&
		    (stall->kind == STALL_WAIT) == (part == PART_WAIT) &&
		    waits_in(stall, &span->thread)) {
			best = stall;
			best_ns = to_ns - from_ns;
		}
	}
	return best;
}

static void append_actor(GString *text, const char *before, const struct actor *actor)
{
	if (!actor_label(actor))
		return;
	g_string_append_printf(text, "%s%s", before, actor_label(actor));
	if (actor->tid != NO_ID)
		g_string_append_printf(text, " (%d)", actor->tid);
}

static void append_function(GString *text, const struct callstack *stack)
{
	if (stack)
		g_string_append_printf(text, " in %s", callstack_function(stack));
}

/* The root of the stall's chain, unless that is unknown or the span's own thread. */
static const struct wait_root *other_root(const struct stall *stall, const struct actor *thread)
{
	const struct wait_root *root = stall && stall->wait_chain ? &stall->wait_chain->root : NULL;

	return root && root->kind != ROOT_UNKNOWN && !actor_equal(&root->actor, thread) ? root
											: NULL;
}

static void describe_held_up(GString *text, const struct actor *holder,
			     const struct wait_root *root)
{
	g_string_append(text, "held up");
	append_actor(text, " by ", holder);
	if (!root)
		return;

	const char *before = holder->kind == ACTOR_NONE ? " by " : ", and that by ";

	if (root->kind == ROOT_ADDRESS && root->name)
		g_string_append_printf(text, "%s%s", before, root->name);
	else if (!actor_equal(&root->actor, holder))
		append_actor(text, before, &root->actor);
	if (root->kind == ROOT_DEADLOCK)
		g_string_append(text, ", in a deadlock");
	else if (root->kind == ROOT_THREAD && wait_root_state_name(root))
		g_string_append_printf(text, ", %s", wait_root_state_name(root));
	append_function(text, root->stack);
}

char *span_cause(const struct snapshot *snapshot, const struct span_instance *span)
{
	const struct span_stacks *stacks = profile_span_stacks(snapshot, span);
	const struct stall *stall = span_stall(snapshot, span);
	const struct wait_root *root = other_root(stall, &span->thread);
	const struct actor nobody = actor_none();
	uint64_t main_ns;
	enum main_part part = main_part_of(&span->parts, &main_ns);

	if (part == PART_UNKNOWN)
		return NULL;

	GString *text = g_string_new(NULL);

	if (part == PART_RUN) {
		g_string_append(text, "ran");
		append_function(text, stacks ? stacks->cpu : NULL);
	} else if (part == PART_WAIT) {
		g_string_append(text, "waited for a CPU");
		append_actor(text, " behind ",
			     stall && stall->culprit_count ? &stall->culprits[0].by : &nobody);
	} else if (part == PART_HELD_UP || root) {
		describe_held_up(text, part == PART_HELD_UP ? &span->holder : &nobody, root);
	} else {
		g_string_append(text, part == PART_BLOCKED ? "blocked" : "slept");
		append_function(text, stacks ? stacks->sleep : NULL);
	}
	return g_string_free(text, false);
}

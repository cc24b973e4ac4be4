/* SPDX-License-Identifier: MIT */
/* Rules whose victim is a thread. */
#include <sched.h>

#include "base/units.h"
#include "findings/rules.h"

#define NAMED_CULPRITS 3

/* Time that is lost in one piece hurts more than the same time lost in many short waits. */
#define STALL_WEIGHT 10.0

/* "backup 44.3 ms and gzip 17.2 ms": the commands that had most of the stall. */
static char *list_culprits(const struct stall *stall)
{
	GString *text = g_string_new(NULL);
	const struct share *named[NAMED_CULPRITS];
	int count = 0;

	for (int i = 0; i < stall->command_count && count < NAMED_CULPRITS; i++) {
		const struct share *share = &stall->commands[i];

		/* "others" names nobody, so it is worth saying only if it had most of the stall. */
		if (!i || (share->by.kind != ACTOR_OTHERS && share->ns >= stall->duration_ns / 20))
			named[count++] = share;
	}
	for (int i = 0; i < count; i++) {
		const struct actor *by = &named[i]->by;

		if (i)
			g_string_append(text, i + 1 == count ? " and " : ", ");
		g_string_append_printf(
			text, "%s %s",
			by->kind == ACTOR_THREAD && by->name[0] ? by->name : actor_text(by).text,
			units_time(named[i]->ns).text);
	}
	return g_string_free(text, false);
}

static unsigned int stall_percent(const struct stall *stall, uint64_t ns)
{
	return (unsigned int)(100.0 * (double)ns / (double)stall->duration_ns + 0.5);
}

/* The command that had most of the disk during a stall, unless that was the victim's own. */
static void append_disk_culprit(GString *text, const struct stall *stall)
{
	const struct share *top = stall->commands;

	if (stall->device && top->command && !g_str_equal(top->by.name, stall->victim.name))
		g_string_append_printf(text, ", while %s had %u%% of %s", actor_text(&top->by).text,
				       stall_percent(stall, top->ns), stall->device);
}

/* What ended a sleep. A signal or a timeout is no release. */
static void append_ending(GString *text, const struct stall *stall)
{
	if (!stall->chain_length)
		return;
	if (stall->chain->kind == ACTOR_TIMEOUT)
		g_string_append(text, ", and timed out");
	else if (stall->chain->kind == ACTOR_SIGNAL)
		g_string_append(text, ", until a signal interrupted it");
	else
		g_string_append_printf(text, ", until %s woke it", actor_text(stall->chain).text);
}

static void long_wait(struct finding_ctx *ctx, const struct stall *stall)
{
	/* A SCHED_IDLE thread has asked to wait, and a quota has the rule "throttled". */
	if (stall->kind != STALL_WAIT || stall->duration_ns < ctx->rule->threshold_ns ||
	    stall->victim.policy == SCHED_IDLE || stall->culprits[0].by.kind == ACTOR_QUOTA)
		return;

	g_autofree char *culprits = list_culprits(stall);

	finding_add(ctx, &stall->victim, stall->victim.id,
		    STALL_WEIGHT * (double)stall->duration_ns, "%s %s %s for CPU %u, behind %s",
		    actor_text(&stall->victim).text, stall->ongoing ? "has waited" : "waited",
		    units_time(stall->duration_ns).text, stall->cpu, culprits);
}

static void stuck(struct finding_ctx *ctx, const struct stall *stall)
{
	/* The parent of a vfork is blocked by design. */
	if (stall->kind != STALL_BLOCKED || stall->duration_ns < ctx->rule->threshold_ns ||
	    stall->reason == REASON_CHILD)
		return;

	g_autoptr(GString) text =
		g_string_new(stall->reason == REASON_FAULT ? " in a page fault" : "");

	if (stall->file)
		g_string_append_printf(text, " on %s", stall->file);
	if (stall->device) {
		g_string_append_printf(text, ", waiting for %s", stall->device);
		append_disk_culprit(text, stall);
	} else {
		append_ending(text, stall);
	}
	finding_add(ctx, &stall->victim, stall->victim.id,
		    STALL_WEIGHT * (double)stall->duration_ns,
		    "%s %s stuck uninterruptible for %s%s", actor_text(&stall->victim).text,
		    stall->ongoing ? "has been" : "was", units_time(stall->duration_ns).text,
		    text->str);
}

static void long_lock(struct finding_ctx *ctx, const struct stall *stall)
{
	/* Some daemons idle on a lock for good, so only a sleep that has ended is evidence. */
	if (stall->kind != STALL_LOCK || stall->duration_ns < ctx->rule->threshold_ns ||
	    stall->ongoing)
		return;

	const struct share *holder = stall->culprits->by.kind == ACTOR_THREAD &&
						     stall->culprits->ns > stall->duration_ns / 2
					     ? stall->culprits
					     : stall->commands;
	bool passed_on =
		holder->command && stall->chain_length && !actor_equal(&holder->by, stall->chain);
	g_autoptr(GString) text = g_string_new(NULL);

	if (stall->file)
		g_string_append_printf(text, " on %s", stall->file);
	if (passed_on)
		g_string_append_printf(text, " that %s held for %s", actor_text(&holder->by).text,
				       units_time(holder->ns).text);
	if (!passed_on || stall->chain->kind != ACTOR_THREAD)
		append_ending(text, stall);
	finding_add(ctx, &stall->victim, stall->victim.id, (double)stall->duration_ns,
		    "%s slept %s on a lock%s", actor_text(&stall->victim).text,
		    units_time(stall->duration_ns).text, text->str);
}

static bool is_wait(const struct stat_entry *entry, enum reason reason)
{
	return stat_kind(entry) == STAT_WAIT && stat_variant(entry) == reason;
}

static void throttled(struct finding_ctx *ctx, const struct thread_record *thread)
{
	if (thread->stats.counters.wait_ns < ctx->rule->threshold_ns)
		return;

	const struct thread_identity *identity = &thread->identity;
	bool of_cgroup = identity->cgroup && !g_str_equal(identity->cgroup, "/") &&
			 !actor_is_realtime(&identity->self);

	stat_table_for_each(entry, &thread->stats.stat_table)
		if (is_wait(entry, REASON_THROTTLED) &&
		    entry->time.total_ns >= ctx->rule->threshold_ns)
			finding_add(ctx, &identity->self,
				    of_cgroup ? g_str_hash(identity->cgroup) : identity->self.id,
				    STALL_WEIGHT * (double)entry->time.total_ns,
				    "%s was throttled for %s of %s by %s%s%s",
				    actor_text(&identity->self).text,
				    units_time(entry->time.total_ns).text,
				    units_time(ctx->length_ns).text,
				    actor_text(&entry->wait.by).text,
				    of_cgroup ? " on or above " : "",
				    of_cgroup ? identity->cgroup : "");
}

static void rt_starvation(struct finding_ctx *ctx, const struct thread_record *thread)
{
	const struct actor *victim = &thread->identity.self;
	uint64_t least_ns = MAX(ctx->rule->threshold_ns, ctx->length_ns / 4);

	if (thread->stats.counters.wait_ns < least_ns)
		return;
	stat_table_for_each(entry, &thread->stats.stat_table) {
		const struct actor *by = &entry->wait.by;
		uint64_t ns = entry->time.total_ns;

		if (is_wait(entry, REASON_CPU) && actor_is_realtime(by) && ns >= least_ns)
			finding_add(ctx, victim, by->id, 1.5 * STALL_WEIGHT * (double)ns,
				    "real-time thread %s, %s %d, kept %s off the CPU for %s of %s",
				    actor_text(by).text, policy_name(by->policy), by->priority,
				    actor_text(victim).text, units_time(ns).text,
				    units_time(ctx->length_ns).text);
	}
}

static const struct stall *longest_stall_on(const struct snapshot *snapshot,
					    const struct actor *victim, const char *path)
{
	for (uint32_t i = 0; i < snapshot->stall_count; i++)
		if (actor_equal(&snapshot->stalls[i]->victim, victim) &&
		    !g_strcmp0(snapshot->stalls[i]->file, path))
			return snapshot->stalls[i];
	return NULL;
}

static void slow_fsync(struct finding_ctx *ctx, const struct thread_record *thread)
{
	const struct actor *self = &thread->identity.self;

	if (!thread->stats.counters.syncs)
		return;
	stat_table_for_each(entry, &thread->stats.stat_table) {
		if (stat_kind(entry) != STAT_FILE ||
		    entry->io.sync_max_ns < ctx->rule->threshold_ns)
			continue;

		const struct stall *stall = longest_stall_on(ctx->snapshot, self, entry->label);
		g_autoptr(GString) text = g_string_new(entry->label ?: "a file");

		if (stall)
			append_disk_culprit(text, stall);
		finding_add(ctx, self, self->id, STALL_WEIGHT / 2 * (double)entry->io.sync_max_ns,
			    "%s spent %s in one fsync of %s", actor_text(self).text,
			    units_time(entry->io.sync_max_ns).text, text->str);
	}
}

static void reclaim(struct finding_ctx *ctx, const struct thread_record *thread)
{
	const struct actor *self = &thread->identity.self;
	uint64_t reclaim_ns = thread->stats.counters.reclaim_ns;

	if (reclaim_ns >= MAX(ctx->rule->threshold_ns, ctx->length_ns / 100))
		finding_add(ctx, self, self->id, STALL_WEIGHT / 2 * (double)reclaim_ns,
			    "%s was held up for %s of %s in direct reclaim: memory is short",
			    actor_text(self).text, units_time(reclaim_ns).text,
			    units_time(ctx->length_ns).text);
}

const struct finding_rule thread_rules[] = {
	{ "long-wait", "A thread that is not SCHED_IDLE waited {} for a CPU.",
	  .threshold_ns = 20 * NS_PER_MS, .on_stall = long_wait },
	{ "stuck", "A thread that is not the parent of a vfork was uninterruptible for {}.",
	  .threshold_ns = NS_PER_S, .on_stall = stuck },
	{ "long-lock", "A sleep on a lock has ended after {}.", .threshold_ns = 100 * NS_PER_MS,
	  .on_stall = long_lock },
	{ "rt-starvation",
	  "A thread waited behind one real-time thread for {} and a quarter of the interval.",
	  .threshold_ns = 100 * NS_PER_MS, .on_thread = rt_starvation },
	{ "throttled", "A CPU quota held a thread back for {}.", .threshold_ns = 20 * NS_PER_MS,
	  .on_thread = throttled },
	{ "slow-fsync", "One sync of a file took {}.", .threshold_ns = 100 * NS_PER_MS,
	  .on_thread = slow_fsync },
	{ "reclaim", "A thread spent {} and 1% of the interval in direct reclaim.",
	  .threshold_ns = 10 * NS_PER_MS, .on_thread = reclaim },
	{ 0 },
};

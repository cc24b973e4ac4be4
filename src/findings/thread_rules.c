/* SPDX-License-Identifier: MIT */
/* Rules whose victim is a thread. */
#include <sched.h>

#include "base/units.h"
#include "findings/rules.h"

#define NAMED_CULPRITS 3

/* "backup (90) 44.3 ms and gzip (91) 17.2 ms": the commands that had most of the stall. */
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
		g_string_append_printf(text, "%s %s", actor_text(by).text,
				       units_time(named[i]->ns).text);
		if (stall->wait_chain && actor_equal(by, &stall->wait_chain->root.actor))
			g_string_append(text, in_function_text(stall->wait_chain->root.stack).text);
	}
	return g_string_free(text, false);
}

/* " in commit_log": where the victim was. `stall` may be NULL. */
static struct phrase victim_function_text(const struct stall *stall)
{
	return in_function_text(stall && stall->wait_chain ? stall->wait_chain->links->stack
							   : NULL);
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
	const struct share *top = stall->commands;
	const char *command = stall->wait_chain ? stall->wait_chain->links->command : NULL;
	/* A program's threads that wait behind one command are one finding. */
	uint64_t about = (uint64_t)(command ? g_str_hash(command) : stall->victim.id) << 32 |
			 (top->command ? g_str_hash(top->command) : top->by.id);

	/* So are all the waits in a crowd, where no command had half of the CPU. */
	if (top->ns < stall->duration_ns / 2)
		about = 0;
	finding_report(ctx, &(struct finding_facts){ .about = about, .stall = stall },
		       "%s %s %s for CPU %u, behind %s", actor_text(&stall->victim).text,
		       stall->ongoing ? "has waited" : "waited",
		       units_time(stall->duration_ns).text, stall->cpu, culprits);
}

/* The stall's root, or its victim if that is unknown. */
static uint64_t about_root(const struct stall *stall)
{
	const struct actor *root = stall->wait_chain ? &stall->wait_chain->root.actor : NULL;
	const struct actor *about = root && root->kind != ACTOR_NONE ? root : &stall->victim;

	return (uint64_t)about->kind << 32 | about->id;
}

static void stuck(struct finding_ctx *ctx, const struct stall *stall)
{
	/* The parent of a vfork is blocked by design. */
	if (stall->kind != STALL_BLOCKED || stall->duration_ns < ctx->rule->threshold_ns ||
	    stall->waits > 1 || stall->reason == REASON_CHILD)
		return;

	g_autoptr(GString) text =
		g_string_new(stall->reason == REASON_FAULT ? " in a page fault" : "");

	g_string_append(text, victim_function_text(stall).text);
	if (stall->file)
		g_string_append_printf(text, " on %s", stall->file);
	if (stall->device) {
		g_string_append_printf(text, ", waiting for %s", stall->device);
		append_disk_culprit(text, stall);
	} else {
		append_ending(text, stall);
	}
	finding_report(ctx, &(struct finding_facts){ .about = about_root(stall), .stall = stall },
		       "%s %s stuck uninterruptible for %s%s", actor_text(&stall->victim).text,
		       stall->ongoing ? "has been" : "was", units_time(stall->duration_ns).text,
		       text->str);
}

/* The stall has a locked file's path only while syscalls are traced; its link always has. */
static const char *lock_words(const struct stall *stall)
{
	const struct wait_link *link = stall->wait_chain ? stall->wait_chain->links : NULL;
	bool names_file = link && link->evidence == WAIT_LOCK && link->on &&
			  g_str_has_prefix(link->on, "a lock on ");

	return names_file && !stall->file ? link->on : "a lock";
}

static char *long_lock_text(const struct stall *stall)
{
	const struct share *holder = stall->culprits->by.kind == ACTOR_THREAD &&
						     stall->culprits->ns > stall->duration_ns / 2
					     ? stall->culprits
					     : stall->commands;
	const struct wait_chain *chain = stall->wait_chain;
	bool passed_on =
		holder->command && stall->chain_length && !actor_equal(&holder->by, stall->chain);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%s slept %s on %s%s", actor_text(&stall->victim).text,
			units_time(stall->duration_ns).text, lock_words(stall),
			victim_function_text(stall).text);
	if (stall->file)
		g_string_append_printf(text, " on %s", stall->file);
	if (chain && chain->root.kind != ROOT_UNKNOWN) {
		g_string_append_printf(text, ", held by %s", holders_text(stall).text);
		if (stall->chain_length && stall->chain->kind != ACTOR_THREAD)
			append_ending(text, stall);
		return g_string_free(text, false);
	}
	if (passed_on)
		g_string_append_printf(text, " that %s held for %s", actor_text(&holder->by).text,
				       units_time(holder->ns).text);
	if (!passed_on || stall->chain->kind != ACTOR_THREAD)
		append_ending(text, stall);
	return g_string_free(text, false);
}

/* Some daemons idle on a lock for good, so only a sleep that has ended is evidence. */
static bool is_long_lock(const struct finding_ctx *ctx, const struct stall *stall)
{
	return stall->kind == STALL_LOCK && stall->duration_ns >= ctx->rule->threshold_ns &&
	       !stall->ongoing;
}

/* For a sleep that has no edge in the wait graph. */
static void long_lock(struct finding_ctx *ctx, const struct stall *stall)
{
	if (!is_long_lock(ctx, stall) ||
	    (stall->wait_chain && stall->wait_chain->links->evidence != WAIT_NONE))
		return;

	g_autofree char *text = long_lock_text(stall);

	finding_report(ctx, &(struct finding_facts){ .about = about_root(stall), .stall = stall },
		       "%s", text);
}

/* More than one wait for a lock is the business of contended-lock. */
static void lone_long_lock(struct finding_ctx *ctx, const struct root_cause *cause)
{
	if (cause->waits > 1 || cause->worst->reason != REASON_LOCK ||
	    !is_long_lock(ctx, cause->worst))
		return;

	g_autofree char *text = long_lock_text(cause->worst);

	finding_report_cause(ctx, cause, NULL, "%s", text);
}

static bool is_wait(const struct stat_entry *entry, enum reason reason)
{
	return stat_kind(entry) == STAT_WAIT && stat_variant(entry) == reason;
}

static struct finding_facts facts_of_victim(const struct thread_record *victim, uint64_t about,
					    uint64_t lost_ns, const struct actor *cause)
{
	return (struct finding_facts){ .about = about,
				       .lost_ns = lost_ns,
				       .victim = &victim->identity.self,
				       .process_id = victim->identity.process_id,
				       .pid = victim->identity.pid,
				       .cause = cause };
}

static void throttled(struct finding_ctx *ctx, const struct thread_record *thread)
{
	if (thread->stats.counters.wait_ns < ctx->rule->threshold_ns)
		return;

	const struct thread_identity *identity = &thread->identity;
	bool of_cgroup = identity->cgroup && !g_str_equal(identity->cgroup, "/") &&
			 !actor_is_realtime(&identity->self);

	stat_table_for_each(entry, &thread->stats.stat_table) {
		if (!is_wait(entry, REASON_THROTTLED) ||
		    entry->time.total_ns < ctx->rule->threshold_ns)
			continue;

		struct finding_facts facts = facts_of_victim(
			thread, of_cgroup ? g_str_hash(identity->cgroup) : identity->self.id,
			entry->time.total_ns, &entry->wait.by);

		finding_report(ctx, &facts, "%s was throttled for %s of %s by %s%s%s",
			       actor_text(&identity->self).text,
			       units_time(entry->time.total_ns).text,
			       units_time(ctx->length_ns).text, actor_text(&entry->wait.by).text,
			       of_cgroup ? " on or above " : "", of_cgroup ? identity->cgroup : "");
	}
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
		struct finding_facts facts = facts_of_victim(thread, by->id, ns, by);

		if (is_wait(entry, REASON_CPU) && actor_is_realtime(by) && ns >= least_ns)
			finding_report(
				ctx, &facts,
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
		struct finding_facts facts =
			facts_of_victim(thread, self->id, entry->io.sync_max_ns, NULL);

		facts.stall = stall;
		g_string_append(text, victim_function_text(stall).text);
		if (stall)
			append_disk_culprit(text, stall);
		finding_report(ctx, &facts, "%s spent %s in one fsync of %s", actor_text(self).text,
			       units_time(entry->io.sync_max_ns).text, text->str);
	}
}

static void reclaim(struct finding_ctx *ctx, const struct thread_record *thread)
{
	const struct actor *self = &thread->identity.self;
	uint64_t reclaim_ns = thread->stats.counters.reclaim_ns;
	struct finding_facts facts =
		facts_of_victim(thread, thread->identity.process_id, reclaim_ns, NULL);

	if (reclaim_ns >= MAX(ctx->rule->threshold_ns, ctx->length_ns / 100))
		finding_report(ctx, &facts,
			       "%s was held up for %s of %s in direct reclaim: memory is short",
			       actor_text(self).text, units_time(reclaim_ns).text,
			       units_time(ctx->length_ns).text);
}

const struct finding_rule thread_rules[] = {
	{ "long-wait", "A thread that is not SCHED_IDLE waited {} for a CPU.",
	  .threshold_ns = 20 * NS_PER_MS, .on_stall = long_wait,
	  .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS, .yields = true,
	  .hint = "Move the culprits to other CPUs or lower their priority, or raise the victim's." },
	{ "stuck", "A thread that is not the parent of a vfork was uninterruptible for {}.",
	  .threshold_ns = NS_PER_S, .on_stall = stuck, .needs = CAPABILITY_SCHED, .yields = true,
	  .hint = "Look at the stall's frames, and at the disk or file server that it waits for." },
	{ "long-lock", "A sleep on a lock has ended after {}.", .threshold_ns = 100 * NS_PER_MS,
	  .on_stall = long_lock, .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .on_cause = lone_long_lock, .evidence = WAIT_LOCK,
	  .hint = "Have the holder release the lock before it sleeps or does long work." },
	{ "rt-starvation",
	  "A thread waited behind one real-time thread for {} and a quarter of the interval.",
	  .threshold_ns = 100 * NS_PER_MS, .on_thread = rt_starvation,
	  .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .hint = "Give the real-time thread a CPU of its own, or a normal policy with chrt." },
	{ "throttled", "A CPU quota held a thread back for {}.", .threshold_ns = 20 * NS_PER_MS,
	  .on_thread = throttled, .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .hint = "Raise the cgroup's cpu.max, or run fewer threads in it." },
	{ "slow-fsync", "One sync of a file took {}.", .threshold_ns = 100 * NS_PER_MS,
	  .on_thread = slow_fsync, .needs = CAPABILITY_SYSCALLS,
	  .hint = "See who else uses the disk in the I/O view or the disk_users table, or sync less often." },
	{ "reclaim", "A thread spent {} and 1% of the interval in direct reclaim.",
	  .threshold_ns = 10 * NS_PER_MS, .on_thread = reclaim, .needs = CAPABILITY_RECLAIM,
	  .hint = "Free some memory, or raise the cgroup's memory.max." },
	{ 0 },
};

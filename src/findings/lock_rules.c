/* SPDX-License-Identifier: MIT */
/* Rules about waits for locks, deadlocks and pauses. */
#include "findings/rules.h"
#include "state/public/lock_report.h"

/* In a short interval, less than this says little about the second around it. */
#define SUM_FLOOR_PERCENT 60

static const struct wait_link *first_link(const struct root_cause *cause)
{
	return cause->worst->wait_chain->links;
}

static enum lock_kind kind_of(const struct root_cause *cause)
{
	return lock_kind_of_variant(first_link(cause)->variant);
}

static bool is_one_long_wait(const struct finding_ctx *ctx, const struct root_cause *cause)
{
	return cause->worst->waits == 1 && cause->worst->duration_ns >= ctx->rule->threshold_ns;
}

/* Short waits count when they add up to the rule's threshold in a second. */
static uint64_t sum_threshold_ns(const struct finding_ctx *ctx)
{
	uint64_t threshold_ns = ctx->rule->threshold_ns;

	return MAX((uint64_t)((double)threshold_ns * (double)ctx->length_ns / NS_PER_S),
		   MIN(threshold_ns / 2, ctx->length_ns * SUM_FLOOR_PERCENT / 100));
}

static uint64_t mean_lost_ns(const struct root_cause *cause)
{
	return cause->waits > cause->victims ? cause->lost_ns / cause->victims : 0;
}

static uint64_t worst_sum_ns(const struct root_cause *cause)
{
	return cause->worst->waits > 1 ? cause->worst->duration_ns : 0;
}

static bool waits_add_up(const struct finding_ctx *ctx, const struct root_cause *cause)
{
	return ctx->length_ns >= SHARE_MIN_INTERVAL_NS / 2 &&
	       MAX(mean_lost_ns(cause), worst_sum_ns(cause)) >= sum_threshold_ns(ctx);
}

/* "81% of the time", or "up to 81% of the time" if that is only the worst victim's share. */
static struct phrase share_text(const struct finding_ctx *ctx, const struct root_cause *cause)
{
	bool is_mean = cause->victims == 1 || mean_lost_ns(cause) >= sum_threshold_ns(ctx);
	uint64_t ns = is_mean ? mean_lost_ns(cause) : worst_sum_ns(cause);
	struct phrase out;

	g_snprintf(out.text, sizeof(out.text), "%s%u%% of the time", is_mean ? "" : "up to ",
		   MIN(finding_percent(ctx, ns), 100));
	return out;
}

/* "1.7 s", or "at least 1.7 s" for a wait that began before the capture. */
static struct phrase length_text(const struct wait_link *link, uint64_t ns)
{
	bool on_lock = link->evidence >= WAIT_LOCK && link->evidence <= WAIT_PAUSE;
	struct phrase out;

	g_snprintf(out.text, sizeof(out.text), "%s%s",
		   on_lock && link->variant & LOCK_VARIANT_START_UNSEEN ? "at least " : "",
		   units_time(ns).text);
	return out;
}

static const char *verb(const struct root_cause *cause, const char *ended, const char *one,
			const char *many)
{
	return !cause->worst->ongoing ? ended : cause->victims > 1 ? many : one;
}

/*
 * What follows the name of the lock. The wait graph says what the holder did for most of the time.
 * Of threads that take turns, that is to wait for the same lock, so the lock's own figures are
 * used.
 */
static char *held_by_text(const struct finding_ctx *ctx, const struct root_cause *cause)
{
	const struct wait_chain *chain = cause->worst->wait_chain;
	const struct lock_record *lock =
		lock_report_find(ctx->snapshot->locks, chain->links->object);
	const struct actor *holder = wait_chain_holder(chain, 0);
	bool queues = chain->length > 1 && chain->links[1].object == chain->links->object;

	if (holder->kind == ACTOR_NONE)
		return g_strdup(", whose holder is not known");
	if (lock && lock->holder.kind != ACTOR_NONE && !is_one_long_wait(ctx, cause) &&
	    (lock->held_in_turns || queues))
		return g_strdup_printf(", held in turn by several threads such as %s%s%s",
				       actor_text(holder).text,
				       lock->holder_stack ? ", longest" : "",
				       in_function_text(lock->holder_stack).text);
	if (queues || (lock && chain->length == 1 && chain->root.state == STATE_UNKNOWN))
		return g_strdup_printf(", held by %s%s", actor_text(holder).text,
				       in_function_text(lock && actor_equal(&lock->holder, holder)
								? lock->holder_stack
								: NULL)
					       .text);
	return g_strconcat(", held by ", holders_text(cause->worst).text, NULL);
}

static const char *hint_of(enum lock_kind kind)
{
	static const char *const hints[LOCK_KIND_COUNT] = {
		[LOCK_KIND_GIL] =
			"Move the holder's work to another process, or to code that releases the GIL.",
		[LOCK_KIND_MONITOR] =
			"Shorten the synchronized block. jcmd PID Thread.print names the object.",
		[LOCK_KIND_JAVA_LOCK] =
			"Hold the lock for less time. jcmd PID Thread.print -l names it.",
		[LOCK_KIND_SAFEPOINT] =
			"Run the JVM with -Xlog:safepoint,gc to see what the pauses are for.",
		[LOCK_KIND_FILE] =
			"Have the holder finish sooner. lslocks lists the locks on files.",
		[LOCK_KIND_MEMORY_MAP] =
			"Map, populate and unmap memory in smaller pieces, or in another process.",
		[LOCK_KIND_INODE] = "Write to the file in smaller pieces, or use several files.",
	};

	return hints[kind];
}

static void lock_wait(struct finding_ctx *ctx, const struct root_cause *cause)
{
	const struct wait_link *link = first_link(cause);
	const struct lock_record *record = lock_report_find(ctx->snapshot->locks, link->object);
	const struct callstack *stack = link->stack
						?: record && !is_one_long_wait(ctx, cause)
						   ? record->waiter_stack
						   : NULL;
	const char *lock = link->on ?: "a lock";

	if (!is_one_long_wait(ctx, cause) && !waits_add_up(ctx, cause))
		return;

	g_autofree char *held_by = held_by_text(ctx, cause);

	if (is_one_long_wait(ctx, cause))
		finding_report_cause(ctx, cause, hint_of(kind_of(cause)), "%s %s %s%s for %s%s",
				     victims_text(cause).text,
				     verb(cause, "waited", "has waited", "have waited"),
				     length_text(link, cause->worst->duration_ns).text,
				     in_function_text(stack).text, lock, held_by);
	else
		finding_report_cause(ctx, cause, hint_of(kind_of(cause)),
				     "%s spent %s%s waiting %u times for %s%s",
				     victims_text(cause).text, share_text(ctx, cause).text,
				     in_function_text(stack).text, cause->waits, lock, held_by);
}

static void contended_lock(struct finding_ctx *ctx, const struct root_cause *cause)
{
	/* That is what long-lock reports. */
	if (cause->waits > 1 || cause->worst->reason != REASON_LOCK || cause->worst->ongoing)
		lock_wait(ctx, cause);
}

/* "a mutex, held by ", so that the holder's name can follow. */
static void append_awaited(GString *text, const struct wait_link *link)
{
	if (link->evidence == WAIT_LOCK || link->evidence == WAIT_KERNEL_LOCK)
		g_string_append_printf(text, "%s held by ", link->on ?: "a lock");
	else if (link->evidence == WAIT_WRITE)
		g_string_append_printf(text, "room in %s, read by ",
				       link->on ?: "a pipe or socket");
	else if (link->evidence == WAIT_REPLY || link->evidence == WAIT_UNREAD)
		g_string_append(text, "a reply from ");
}

static void deadlock(struct finding_ctx *ctx, const struct root_cause *cause)
{
	const struct wait_chain *chain = cause->worst->wait_chain;
	const struct wait_link *first = chain->links, *end = first + chain->length;

	/* The longest wait may be that of a thread outside the cycle. */
	while (first < end - 1 && !actor_equal(&first->thread, &chain->root.actor))
		first++;

	const struct wait_link *newest = first;

	for (const struct wait_link *link = first; link < end; link++)
		if (link->held_ns < newest->held_ns)
			newest = link;
	if (newest->held_ns < ctx->rule->threshold_ns)
		return;

	g_autoptr(GString) text = g_string_new(NULL);

	for (const struct wait_link *link = first; link < end; link++) {
		g_string_append_printf(text, "%s%s %s%s for ", actor_text(&link->thread).text,
				       link == first ? "" : ", which",
				       cause->ongoing ? "waits" : "waited",
				       in_function_text(link->stack).text);
		append_awaited(text, link);
	}
	finding_report_cause(
		ctx, cause,
		cause->ongoing
			? NULL
			: "A signal or a timeout ended it. Have every thread take its locks in the same order.",
		"Deadlock for %s: %s%s", length_text(newest, newest->held_ns).text, text->str,
		first == end - 1 ? "itself" : actor_text(&chain->root.actor).text);
}

static void paused(struct finding_ctx *ctx, const struct root_cause *cause)
{
	const struct stall *stall = cause->worst;
	const struct wait_chain *chain = stall->wait_chain;
	const struct actor *releaser = wait_chain_holder(chain, 0);
	bool is_long = is_one_long_wait(ctx, cause), one = cause->victims == 1;

	if (!is_long && !waits_add_up(ctx, cause))
		return;

	g_autoptr(GString) text = g_string_new(NULL);
	struct actor process = stall->victim;

	g_strlcpy(process.name, chain->links->command ?: "", sizeof(process.name));
	process.tid = stall->pid;
	g_string_printf(text, "%u thread%s of %s %s paused for %s", cause->victims, one ? "" : "s",
			actor_text(&process).text,
			verb(cause, one ? "was" : "were", "has been", "have been"),
			is_long ? length_text(chain->links, stall->duration_ns).text
				: share_text(ctx, cause).text);
	if (kind_of(cause) == LOCK_KIND_SAFEPOINT)
		g_string_append(text, is_long ? " at a safepoint" : " at safepoints");
	if (releaser->kind != ACTOR_NONE && (stall->ongoing || !is_long))
		g_string_append_printf(text, " by %s", actor_text(releaser).text);
	else if (releaser->kind != ACTOR_NONE)
		g_string_append_printf(text, ", until %s released %s", actor_text(releaser).text,
				       one ? "it" : "them");
	/* A releaser that sleeps has only handed the work to its helpers. */
	if (chain->root.kind == ROOT_THREAD && chain->root.state != STATE_SLEEPING &&
	    (chain->root.stack || chain->root.state != STATE_RUNNING) &&
	    *root_words(&chain->root).text)
		g_string_append_printf(text, "; %s %s %s", actor_text(&chain->root.actor).text,
				       stall->ongoing ? "is" : "was",
				       root_words(&chain->root).text);
	finding_report_cause(ctx, cause, hint_of(kind_of(cause)), "%s", text->str);
}

const struct finding_rule lock_rules[] = {
	{ "deadlock", "Threads have waited for each other in a cycle for {}.",
	  .threshold_ns = 500 * NS_PER_MS, .evidence = WAIT_DEADLOCK, .on_cause = deadlock,
	  .needs = CAPABILITY_LOCK_OWNERS,
	  .hint = "It will not end by itself. Have every thread take its locks in the same order." },
	{ "contended-lock",
	  "A thread waited for one lock for {}: at once, or in short waits within a second.",
	  .threshold_ns = 200 * NS_PER_MS, .evidence = WAIT_LOCK, .on_cause = contended_lock,
	  .needs = CAPABILITY_LOCK_OWNERS,
	  .hint = "Have the holder release the lock before it sleeps or does long work, or split the lock." },
	{ "kernel-lock",
	  "A thread waited for one of the kernel's sleeping locks for {}: at once, or in short waits within a second.",
	  .threshold_ns = 200 * NS_PER_MS, .evidence = WAIT_KERNEL_LOCK, .on_cause = lock_wait,
	  .needs = CAPABILITY_KERNEL_LOCKS,
	  .hint = "The stall's kernel frames say which lock it is, and the holder's say why it is held." },
	{ "paused",
	  "The active threads of a process were all parked for {}: at once, or in short pauses within a second.",
	  .threshold_ns = 200 * NS_PER_MS, .evidence = WAIT_PAUSE, .on_cause = paused,
	  .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .hint = "Shorten the work that the other threads are stopped for, such as a garbage collection." },
	{ 0 },
};

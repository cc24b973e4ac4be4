/* SPDX-License-Identifier: MIT */
/* The rule about a thread that other programs keep from its CPU. */
#include "base/intmap.h"
#include "findings/rules.h"
#include "state/public/profile_report.h"

/* A process that is younger than this may be one job of many. */
#define JOB_AGE_NS (10 * NS_PER_S)

/* What cpu_starved() knows of the threads that ran in the interval. */
struct cpu_users {
	struct intmap by_id; /* struct thread_record */
	GHashTable *by_command; /* struct command_threads */
};

struct command_threads {
	uint32_t busy; /* how many had a hundredth of a CPU */
	bool come_and_go; /* one of its processes started or ended in the interval */
	const struct thread_record *busiest;
};

static uint64_t run_ns(const struct thread_record *record)
{
	return thread_counters_run_ns(&record->stats.counters);
}

static void list_cpu_users(const struct finding_ctx *ctx, struct cpu_users *users)
{
	users->by_command = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	for (uint32_t i = 0; i < ctx->snapshot->record_count; i++) {
		struct thread_record *record = ctx->snapshot->records[i];
		char *command = record->identity.process_comm;
		struct command_threads *threads = g_hash_table_lookup(users->by_command, command);

		intmap_put(&users->by_id, record->identity.self.id, record);
		if (!threads)
			g_hash_table_insert(users->by_command, command,
					    threads = g_new0(struct command_threads, 1));
		threads->busy += run_ns(record) >= ctx->length_ns / 100 ? record->threads : 0;
		threads->come_and_go |= record->identity.leader &&
					(record->state == STATE_EXITED ||
					 record->identity.start_ns >= ctx->snapshot->start_ns);
		if (!threads->busiest || run_ns(record) > run_ns(threads->busiest))
			threads->busiest = record;
	}
}

/*
 * The victim's own command, and those that it works with. A client waits behind its server, a stage
 * of a pipeline behind the next, and make behind its jobs. That is the cost of their common work,
 * and shows in who wakes them. NULL for a parent of jobs, which may wait behind anything.
 */
static GHashTable *partners_of(const struct cpu_users *users, const struct thread_record *victim)
{
	g_autoptr(GHashTable) partners = g_hash_table_new(g_str_hash, g_str_equal);

	g_hash_table_add(partners, (char *)victim->identity.process_comm);
	stat_table_for_each(entry, &victim->stats.stat_table) {
		if (stat_kind(entry) != STAT_WAIT || stat_variant(entry) < REASON_LOCK ||
		    stat_variant(entry) == REASON_TIMER || entry->wait.by.kind != ACTOR_THREAD)
			continue;

		struct thread_record *waker = intmap_get(&users->by_id, entry->wait.by.id);

		if (!waker)
			continue;
		if (waker->state == STATE_EXITED && waker->identity.ppid == victim->identity.pid)
			return NULL;
		g_hash_table_add(partners, waker->identity.process_comm);
	}
	return g_steal_pointer(&partners);
}

/* The other programs that a thread waited behind. */
struct rivals {
	uint64_t ns; /* behind them all */
	const char *command; /* that it waited behind longest, or NULL */
	uint64_t command_ns;
};

static struct rivals find_rivals(const struct cpu_users *users, const struct thread_record *victim)
{
	g_autoptr(GHashTable) partners = partners_of(users, victim);
	struct rivals rivals = { 0 };
	struct intmap sums = { 0 };

	stat_table_for_each(entry, &victim->stats.stat_table) {
		if (!partners || stat_kind(entry) != STAT_WAIT || !entry->wait.command ||
		    g_hash_table_contains(partners, entry->wait.command))
			continue;

		uint64_t ns =
			add_to_sum(&sums, (uintptr_t)entry->wait.command, entry->time.total_ns);

		rivals.ns += entry->time.total_ns;
		if (ns > rivals.command_ns) {
			rivals.command = entry->wait.command;
			rivals.command_ns = ns;
		}
	}
	intmap_clear(&sums, NULL);
	return rivals;
}

/* Those of a command's threads that the victim waited behind; all of them, if they were summed. */
static struct command_threads threads_behind(const struct cpu_users *users,
					     const struct thread_record *victim,
					     const char *command, const struct command_threads *all)
{
	struct command_threads threads = { 0 };
	uint64_t longest_ns = 0;

	stat_table_for_each(entry, &victim->stats.stat_table) {
		if (stat_kind(entry) != STAT_WAIT || entry->wait.command != command)
			continue;

		const struct thread_record *record = intmap_get(&users->by_id, entry->wait.by.id);

		if (entry->wait.by.kind != ACTOR_THREAD || !record)
			return *all;
		threads.busy++;
		if (entry->time.total_ns > longest_ns) {
			longest_ns = entry->time.total_ns;
			threads.busiest = record;
		}
	}
	return threads.busiest ? threads : *all;
}

/*
 * A thread that lives only briefly, or has asked to come last, is not starved. A kernel thread
 * matters as the root of those who wait for it.
 */
static bool may_be_starved(const struct finding_ctx *ctx, const struct thread_record *thread)
{
	const struct thread_counters *counters = &thread->stats.counters;
	const struct actor *self = &thread->identity.self;

	return thread->identity.selected && !thread->identity.kernel &&
	       counters->wait_ns >= finding_threshold_share_ns(ctx) &&
	       thread->state != STATE_EXITED && self->policy != SCHED_IDLE &&
	       run_ns(thread) + counters->wait_ns + counters->sleep_ns + counters->blocked_ns +
			       counters->unknown_ns >=
		       ctx->length_ns;
}

static const struct callstack *hottest_stack(const struct thread_record *thread)
{
	g_autoptr(GArray) times = g_array_new(false, false, sizeof(struct stack_time));

	profile_add_cpu_times(times, &thread->stats);
	return profile_hot_function(times).stack;
}

static void check_starved(struct finding_ctx *ctx, const struct cpu_users *users,
			  const struct thread_record *victim)
{
	const struct actor *self = &victim->identity.self;
	uint64_t wait_ns = victim->stats.counters.wait_ns;
	struct rivals rivals = find_rivals(users, victim);
	const struct command_threads *all =
		rivals.command ? g_hash_table_lookup(users->by_command, rivals.command) : NULL;

	/* Two commands that share a CPU evenly starve neither. */
	if (!all || rivals.ns <= wait_ns / 2 || rivals.ns < run_ns(victim) * 3 / 2)
		return;
	/* The jobs of a parallel build queue behind each other by design. */
	if (all->come_and_go && victim->identity.start_ns + JOB_AGE_NS > ctx->snapshot->end_ns)
		return;

	struct command_threads threads = threads_behind(users, victim, rivals.command, all);
	const struct thread_identity *busiest = &threads.busiest->identity;

	/* A real-time culprit has the rule rt-starvation. */
	if (actor_is_realtime(&busiest->self) ||
	    (!actor_is_realtime(self) && self->priority > MAX(busiest->self.priority, 0)))
		return;

	g_autofree char *culprits =
		threads.busy > 1 ? g_strdup_printf("%u threads of %s, such as %s", threads.busy,
						   rivals.command, actor_text(&busiest->self).text)
				 : g_strdup(actor_text(&busiest->self).text);
	const struct callstack *stack = hottest_stack(threads.busiest);
	/* A crowd with no main culprit is one cause. */
	const struct finding_facts facts = { .about = rivals.command_ns > rivals.ns / 2
							      ? g_str_hash(rivals.command)
							      : 0,
					     .function = function_worth_naming(stack),
					     .lost_ns = wait_ns,
					     .victim = self,
					     .process_id = victim->identity.process_id,
					     .pid = victim->identity.pid,
					     .cause = &busiest->self,
					     .cause_process_id = busiest->process_id,
					     .cause_pid = busiest->pid };

	finding_report(ctx, &facts,
		       "%s waited for a CPU %u%% of the time, %.0f%% of that behind %s%s",
		       actor_text(self).text, finding_percent(ctx, wait_ns),
		       100.0 * (double)rivals.command_ns / (double)wait_ns, culprits,
		       in_function_text(stack).text);
}

static void cpu_starved(struct finding_ctx *ctx)
{
	struct cpu_users users = { 0 };

	for (uint32_t i = 0; i < ctx->snapshot->record_count; i++) {
		if (!may_be_starved(ctx, ctx->snapshot->records[i]))
			continue;
		if (!users.by_command)
			list_cpu_users(ctx, &users);
		check_starved(ctx, &users, ctx->snapshot->records[i]);
	}
	intmap_clear(&users.by_id, NULL);
	g_clear_pointer(&users.by_command, g_hash_table_unref);
}

const struct finding_rule starvation_rules[] = {
	{ "cpu-starved",
	  "For over a second, a thread waited for a CPU {} of the time, mostly behind other programs that had far more of the CPU.",
	  .threshold_percent = 25, .sustained_ns = 1200 * NS_PER_MS, .on_interval = cpu_starved,
	  .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .hint = "Lower the culprit's priority with renice or cpu.weight, or move it to other CPUs." },
	{ 0 },
};

/* SPDX-License-Identifier: MIT */
/* Rules about waits for a stopped process, for a crowded CPU, and for a thread that missed its
 * turn. */
#include "base/intmap.h"
#include "findings/rules.h"
#include "state/public/profile_report.h"

/* A process that is younger than this may be one job of many. */
#define JOB_AGE_NS (10 * NS_PER_S)

static void stopped(struct finding_ctx *ctx, const struct root_cause *cause)
{
	const struct stall *stall = cause->worst;
	int32_t pid = stall->wait_chain->root.pid;

	if (stall->duration_ns < ctx->rule->threshold_ns)
		return;

	g_autofree char *hint =
		pid == NO_ID
			? NULL
			: g_strdup_printf("Resume it with kill -CONT %d, or detach its debugger.",
					  pid);
	const char *verb = !stall->ongoing	? "waited"
			   : cause->victims > 1 ? "have waited"
						: "has waited";

	finding_report_cause(ctx, cause, hint, "%s %s %s for %s", victims_text(cause).text, verb,
			     units_time(stall->duration_ns).text, holders_text(stall).text);
}

static void unusual_sleep(struct finding_ctx *ctx, const struct root_cause *cause)
{
	const struct stall *stall = cause->worst;
	const struct wait_link *link = stall->wait_chain->links;

	if (stall->duration_ns >= ctx->rule->threshold_ns)
		finding_report_cause(ctx, cause, NULL, "%s slept %s%s, usually %s, waiting for %s",
				     victims_text(cause).text, units_time(stall->duration_ns).text,
				     in_function_text(link->stack).text,
				     units_time(link->usual_ns).text, holders_text(stall).text);
}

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

/* The command that the thread waited behind longest, or NULL. */
static const char *main_culprit(const struct thread_record *victim, uint64_t *behind_ns)
{
	const char *leader = NULL;
	uint64_t lead_ns = 0;

	/* A majority vote, since only a command with most of the wait is of interest. */
	stat_table_for_each(entry, &victim->stats.stat_table) {
		if (stat_kind(entry) != STAT_WAIT || !entry->wait.command)
			continue;
		if (entry->wait.command != leader && entry->time.total_ns > lead_ns) {
			leader = entry->wait.command;
			lead_ns = entry->time.total_ns - lead_ns;
		} else {
			lead_ns += entry->wait.command == leader ? entry->time.total_ns
								 : -entry->time.total_ns;
		}
	}
	*behind_ns = 0;
	stat_table_for_each(entry, &victim->stats.stat_table)
		if (stat_kind(entry) == STAT_WAIT && leader && entry->wait.command == leader)
			*behind_ns += entry->time.total_ns;
	return leader;
}

/*
 * A client waits behind its server, a stage of a pipeline behind the next, and make behind its
 * jobs. That is the cost of their common work, and shows in who wakes them.
 */
static bool works_with(const struct cpu_users *users, const struct thread_record *victim,
		       const char *command)
{
	stat_table_for_each(entry, &victim->stats.stat_table) {
		if (stat_kind(entry) != STAT_WAIT || stat_variant(entry) < REASON_LOCK ||
		    stat_variant(entry) == REASON_TIMER || entry->wait.by.kind != ACTOR_THREAD)
			continue;

		const struct thread_record *waker = intmap_get(&users->by_id, entry->wait.by.id);

		if (waker && (g_str_equal(waker->identity.process_comm, command) ||
			      (waker->state == STATE_EXITED &&
			       waker->identity.ppid == victim->identity.pid)))
			return true;
	}
	return false;
}

/* A thread that lives only briefly, or has asked to come last, is not starved. */
static bool may_be_starved(const struct finding_ctx *ctx, const struct thread_record *thread)
{
	const struct thread_counters *counters = &thread->stats.counters;
	const struct actor *self = &thread->identity.self;

	return thread->identity.selected && counters->wait_ns >= finding_threshold_share_ns(ctx) &&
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
	uint64_t wait_ns = victim->stats.counters.wait_ns, behind_ns;
	const char *command = main_culprit(victim, &behind_ns);
	const struct command_threads *threads =
		command ? g_hash_table_lookup(users->by_command, command) : NULL;

	/* Two commands that share a CPU evenly starve neither. */
	if (!threads || behind_ns <= wait_ns / 2 || behind_ns < run_ns(victim) * 3 / 2 ||
	    g_str_equal(command, victim->identity.process_comm) ||
	    works_with(users, victim, command))
		return;

	/* The jobs of a parallel build queue behind each other by design. */
	if (threads->come_and_go && victim->identity.start_ns + JOB_AGE_NS > ctx->snapshot->end_ns)
		return;

	const struct thread_identity *busiest = &threads->busiest->identity;

	/* A real-time culprit has the rule rt-starvation. */
	if (actor_is_realtime(&busiest->self) ||
	    (!actor_is_realtime(self) && self->priority > MAX(busiest->self.priority, 0)))
		return;

	g_autofree char *culprits =
		threads->busy > 1 ? g_strdup_printf("%u threads of %s, such as %s", threads->busy,
						    command, actor_text(&busiest->self).text)
				  : g_strdup(actor_text(&busiest->self).text);
	const struct callstack *stack = hottest_stack(threads->busiest);
	const struct finding_facts facts = { .about = g_str_hash(command),
					     .function = function_worth_naming(stack),
					     .lost_ns = wait_ns,
					     .victim = self,
					     .process_id = victim->identity.process_id,
					     .pid = victim->identity.pid,
					     .cause = &busiest->self,
					     .cause_process_id = busiest->process_id,
					     .cause_pid = busiest->pid };

	finding_report(ctx, &facts,
		       "%s waited for a CPU %u%% of the time, %u%% of that behind %s%s",
		       actor_text(self).text, finding_percent(ctx, wait_ns),
		       (unsigned int)(100.0 * (double)behind_ns / (double)wait_ns + 0.5), culprits,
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

const struct finding_rule wait_rules[] = {
	{ "stopped", "A thread waited {} for a process that a signal or a debugger had stopped.",
	  .threshold_ns = 200 * NS_PER_MS, .evidence = WAIT_STOPPED, .on_cause = stopped,
	  .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .hint = "Resume it with kill -CONT, or detach its debugger." },
	{ "cpu-starved",
	  "For over a second, a thread waited for a CPU {} of the time, mostly behind another program that had far more of the CPU.",
	  .threshold_percent = 25, .sustained_ns = 1200 * NS_PER_MS, .on_interval = cpu_starved,
	  .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .hint = "Lower the culprit's priority with renice or cpu.weight, or move it to other CPUs." },
	{ "unusual-sleep",
	  "A thread that another woke steadily slept for {}, and ten times as long as ever before, while that one was busy.",
	  .threshold_ns = 500 * NS_PER_MS, .evidence = WAIT_RHYTHM, .on_cause = unusual_sleep,
	  .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .hint = "Move the long work off the thread that feeds the others." },
	{ 0 },
};

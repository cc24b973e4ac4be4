/* SPDX-License-Identifier: MIT */
/* Rules about what a busy thread spends its CPU time on. */
#include <string.h>

#include "findings/rules.h"
#include "state/public/profile_report.h"

/* A busy thread that gets less of a CPU than this is a victim, and other rules say whose. */
#define LEAST_RUN_PERCENT 20

/* What a thread may do in a second, and still count as making no progress. */
#define IDLE_SLEEP_RATE 20
#define IDLE_BYTE_RATE 4096
#define LEAST_POLL_SAMPLES 4
/* A call that gets data shows that in only some of its samples, so it takes more to be sure. */
#define LEAST_RECEIVE_SAMPLES 12

struct polling_call {
	const char *name;
	bool waits_for_readiness; /* its result is a list of events, which may be a useless one */
	bool receives; /* it gets data or a connection, and not only news of them */
	bool needs_bytes; /* only the count of bytes shows whether it got any */
};

/* Syscalls with which a thread can ask again and again whether there is work. */
static const struct polling_call polling_calls[] = {
	{ .name = "epoll_wait" },
	{ .name = "epoll_pwait" },
	{ .name = "epoll_pwait2" },
	{ .name = "poll", .waits_for_readiness = true },
	{ .name = "ppoll", .waits_for_readiness = true },
	{ .name = "select", .waits_for_readiness = true },
	{ .name = "pselect6", .waits_for_readiness = true },
	{ .name = "read", .receives = true, .needs_bytes = true },
	{ .name = "readv", .receives = true, .needs_bytes = true },
	{ .name = "recvfrom", .receives = true },
	{ .name = "recvmsg", .receives = true },
	{ .name = "recvmmsg", .receives = true },
	{ .name = "accept", .receives = true },
	{ .name = "accept4", .receives = true },
	{ .name = "wait4" },
	{ .name = "waitid" },
	{ .name = "sched_yield" },
	{ 0 },
};

/* Parts of the names of kernel functions that run only when such a call has found something. */
static const char *const signs_of_work[] = { "copy_datagram", "copy_to_iter", "consume_skb",
					     "skb_consume",   "cleanup_rbuf", "sock_graft",
					     "inet_accept",   "release_task", NULL };

struct poll_loop {
	const struct polling_call *call;
	const struct callstack *stack; /* the commonest one in that call */
	bool had_events;
	uint64_t ns;
};

static const struct stack_time *time_at(const GArray *times, guint index)
{
	return &g_array_index(times, struct stack_time, index);
}

static const struct polling_call *polling_call_of(const struct callstack *stack)
{
	const char *name = callstack_syscall(stack);

	for (const struct polling_call *call = polling_calls; name && call->name; call++)
		if (!strcmp(call->name, name))
			return call;
	return NULL;
}

static bool shows_work(const struct callstack *stack)
{
	for (const char *const *sign = signs_of_work; *sign; sign++)
		if (callstack_mentions(stack, *sign))
			return true;
	return false;
}

/* Not every syscall leaves a frame with its name, but those that move data pass through these. */
static bool is_in_syscall(const struct callstack *stack)
{
	return callstack_syscall(stack) || callstack_mentions(stack, "vfs_") ||
	       callstack_mentions(stack, "sendmsg") || callstack_mentions(stack, "do_splice");
}

static uint64_t innermost_user_function(const struct callstack *stack)
{
	for (uint32_t i = 0; stack && i < stack->depth; i++)
		if (!stack->frames[i]->kernel)
			return stack->frames[i]->function_id;
	return 0;
}

/* Whether the thread neither slept nor moved data, as any server that has requests does. */
static bool made_no_progress(const struct finding_ctx *ctx, const struct thread_counters *counters)
{
	double seconds = (double)ctx->length_ns / NS_PER_S;
	uint64_t sleeps = counters->switches - MIN(counters->switches, counters->preemptions);

	return (double)sleeps <= IDLE_SLEEP_RATE * seconds + 1 &&
	       (double)(counters->read_bytes + counters->write_bytes) <= IDLE_BYTE_RATE * seconds;
}

/* The commonest polling call, if nearly all the samples in syscalls are in fruitless ones. */
static struct poll_loop find_fruitless_call(const GArray *times)
{
	uint64_t in_syscalls = 0, in_polls = 0, most = 0;
	struct poll_loop loop = { 0 };

	for (guint i = 0; i < times->len; i++) {
		const struct stack_time *time = time_at(times, i);
		const struct polling_call *call = polling_call_of(time->stack);

		in_syscalls += is_in_syscall(time->stack) ? time->count : 0;
		if (!call)
			continue;
		if (shows_work(time->stack))
			return (struct poll_loop){ 0 };
		in_polls += time->count;
		loop.had_events |= call->waits_for_readiness ||
				   callstack_mentions(time->stack, "ep_send_events");
		if (time->count > most) {
			most = time->count;
			loop.call = call;
			loop.stack = time->stack;
		}
	}
	if (!loop.call || 10 * in_polls < 9 * in_syscalls ||
	    in_polls < (loop.call->receives ? LEAST_RECEIVE_SAMPLES : LEAST_POLL_SAMPLES))
		return (struct poll_loop){ 0 };
	return loop;
}

/* Its `call` is NULL unless a third of the thread's run time went into fruitless calls. */
static struct poll_loop find_poll_loop(const struct finding_ctx *ctx,
				       const struct thread_counters *counters, const GArray *times)
{
	struct poll_loop loop = find_fruitless_call(times), none = { 0 };

	if (!loop.call || !made_no_progress(ctx, counters) ||
	    (loop.call->needs_bytes && !(ctx->snapshot->capabilities & CAPABILITY_BYTES)))
		return none;
	/*
	 * Entering and leaving the kernel is much of a call, so take all the time in its wrapper.
	 */
	for (guint i = 0; i < times->len; i++)
		if (time_at(times, i)->stack && innermost_user_function(time_at(times, i)->stack) ==
							innermost_user_function(loop.stack))
			loop.ns += time_at(times, i)->ns;
	return 3 * loop.ns >= thread_counters_run_ns(counters) ? loop : none;
}

/* The thread's CPU time by stack if it wanted a CPU for the rule's share of the time, else NULL. */
static GArray *times_if_busy(const struct finding_ctx *ctx, const struct thread_record *thread)
{
	const struct thread_counters *counters = &thread->stats.counters;
	uint64_t run_ns = thread_counters_run_ns(counters);

	if (run_ns + counters->wait_ns < finding_threshold_share_ns(ctx) || thread->folded ||
	    ctx->length_ns < SHARE_MIN_INTERVAL_NS ||
	    finding_percent(ctx, run_ns) < MIN(LEAST_RUN_PERCENT, ctx->rule->threshold_percent))
		return NULL;

	GArray *times = g_array_new(false, false, sizeof(struct stack_time));

	profile_add_cpu_times(times, &thread->stats);
	return times;
}

/* A process's busy threads make one finding. */
static struct finding_facts facts_of(const struct thread_record *thread,
				     const struct callstack *stack, uint64_t ns)
{
	const struct thread_identity *identity = &thread->identity;

	return (struct finding_facts){
		.about = identity->process_id,
		.lost_ns = ns,
		.victim = &identity->self,
		.process_id = identity->process_id,
		.pid = identity->pid,
		.cause = &identity->self,
		.cause_process_id = identity->process_id,
		.cause_pid = identity->pid,
		.function = callstack_function(stack),
	};
}

/* How to get the names that the thread's stacks lack, or NULL. */
static const char *hint_for_names(const GArray *times)
{
	for (guint i = 0; i < times->len; i++)
		if (time_at(times, i)->stack && time_at(times, i)->stack->hint)
			return time_at(times, i)->stack->hint;
	return NULL;
}

static void hot_code(struct finding_ctx *ctx, const struct thread_record *thread)
{
	g_autoptr(GArray) times = times_if_busy(ctx, thread);

	if (!times || find_poll_loop(ctx, &thread->stats.counters, times).call)
		return;

	struct hot_function hot = profile_hot_function(times);
	uint64_t run_ns = thread_counters_run_ns(&thread->stats.counters);

	if (!hot.stack)
		return;

	struct finding_facts facts = facts_of(thread, hot.stack, run_ns);

	facts.hint = hint_for_names(times);
	finding_report(ctx, &facts, "%s used %u%% of a CPU, %.0f%% of it in %s%s%s",
		       actor_text(&thread->identity.self).text, finding_percent(ctx, run_ns),
		       100.0 * (double)hot.ns / (double)run_ns, facts.function,
		       hot.caller ? ", called from " : "", hot.caller ? hot.caller->function : "");
}

static const char *outcome_of(const struct poll_loop *loop)
{
	if (!strcmp(loop->call->name, "sched_yield"))
		return "";
	return loop->had_events ? " that returned at once and led to no I/O"
				: " that found nothing";
}

static void busy_poll(struct finding_ctx *ctx, const struct thread_record *thread)
{
	g_autoptr(GArray) times = times_if_busy(ctx, thread);

	if (!times)
		return;

	struct poll_loop loop = find_poll_loop(ctx, &thread->stats.counters, times);

	if (!loop.call)
		return;

	struct finding_facts facts = facts_of(thread, loop.stack, loop.ns);

	finding_report(ctx, &facts, "%s spent %u%% of a CPU in %s calls%s, made by %s",
		       actor_text(&thread->identity.self).text, finding_percent(ctx, loop.ns),
		       loop.call->name, outcome_of(&loop), facts.function);
}

const struct finding_rule code_rules[] = {
	{ "hot-code",
	  "A thread ran, or was ready to, for {} of the interval. It names the function.",
	  .hint = "F shows its flame graph, and --table=functions its other functions.",
	  .needs = CAPABILITY_SAMPLES, .merely_busy = true, .threshold_percent = 75,
	  .on_thread = hot_code },
	{ "busy-poll",
	  "A thread ran, or was ready to, for {} of the interval, with a third of that in calls that look for work and find none.",
	  .hint = "Let the call wait: give it a timeout, or a blocking descriptor.",
	  .needs = CAPABILITY_SAMPLES, .merely_busy = true, .threshold_percent = 75,
	  .on_thread = busy_poll },
	{ 0 },
};

/* SPDX-License-Identifier: MIT */
/* The wait graph: which waits are stalls, and where their chains end. */
#include <signal.h>

#include "unit/lib/stack_script.h"
#include "unit/waits/wait_script.h"

enum {
	WEB = 10,
	CACHE = 20,
	STORE = 30,
	SHELL = 40,
	HOG = 50
};

static void add_services(struct script *s)
{
	script_thread(s, WEB, WEB, "web");
	script_thread(s, CACHE, CACHE, "cache");
	script_thread(s, STORE, STORE, "store");
	script_thread(s, SHELL, SHELL, "bash");
	script_thread(s, HOG, HOG, "hog");
	sleep_in(s, 0, WEB, "recvfrom");
}

static void run_on_cpu_1(struct script *s, uint64_t ms, int32_t tid)
{
	script_at(s, ms * 1000, 1);
	script_run(s, tid);
}

static const struct root_cause *only_cause(const struct snapshot *snapshot)
{
	g_assert_cmpuint(snapshot->cause_count, ==, 1);
	return snapshot->causes;
}

static void assert_holders(const struct snapshot *snapshot, const char *expected)
{
	struct phrase holders = holders_text(only_cause(snapshot)->worst);

	g_assert_cmpstr(holders.text, ==, expected);
}

static void test_stall_shows_while_it_lasts(struct script *s)
{
	struct wait_edge edge;
	uint64_t start_ns;

	add_services(s);
	run_on_cpu_1(s, 0, CACHE);
	add_edge(s, 1000, edge = reply_edge(s, WEB, CACHE, 0));

	const struct snapshot *first = end_at(s, 1000);

	assert_holders(first, "cache (20), which is running");
	g_assert_cmpuint(first->stall_count, ==, 1);
	g_assert_true(first->stalls[0]->ongoing && first->stalls[0]->kind == STALL_REPLY);
	g_assert_cmpstr(thread_stats_waiting_on(&record_named(first, "web")->stats), ==,
			"reply cache 20");
	assert_ms(state_take_worst_stall(s->state, &start_ns), 1000);

	edge.ongoing = false;
	add_edge(s, 1700, edge);

	const struct snapshot *second = end_at(s, 2000), *totals = script_totals(s);

	assert_ms(second->stalls[0]->duration_ns, 1700);
	assert_ms(only_cause(second)->lost_ns, 700);
	assert_ms(record_named(second, "web")->stats.counters.held_up_ns, 700);
	assert_ms(record_named(totals, "web")->stats.counters.held_up_ns, 1700);
	g_assert_cmpuint(totals->stall_count, ==, 1);
	g_assert_cmpuint(end_at(s, 3000)->cause_count, ==, 0);
}

static void test_overlapping_waits_count_once(struct script *s)
{
	add_services(s);
	for (uint64_t from_ms = 100; from_ms < 900; from_ms += 100)
		add_edge(s, 1000, reply_edge(s, WEB, CACHE, from_ms));

	const struct snapshot *snapshot = end_at(s, 1000);

	assert_ms(record_named(snapshot, "web")->stats.counters.held_up_ns, 900);
	g_assert_cmpuint(only_cause(snapshot)->victims, ==, 1);
}

static void test_chain_ends_at_an_address(struct script *s)
{
	add_services(s);
	sleep_in(s, 1, CACHE, "recvfrom");

	struct wait_edge remote = reply_edge(s, CACHE, 0, 1);

	remote.address = "192.0.2.7:53";
	add_edge(s, 1000, remote);
	add_edge(s, 1000, reply_edge(s, WEB, CACHE, 0));

	const struct snapshot *snapshot = end_at(s, 1000);

	assert_holders(snapshot, "cache (20), which waits for a reply from 192.0.2.7:53");
	g_assert_cmpuint(only_cause(snapshot)->victims, ==, 2);
}

static void test_chain_ends_at_unknown(struct script *s)
{
	add_services(s);
	add_edge(s, 1000, reply_edge(s, WEB, 0, 0));
	assert_holders(end_at(s, 1000), "something unknown");
}

static void test_root_waits_for_a_cpu(struct script *s)
{
	add_services(s);
	run_on_cpu_1(s, 0, HOG);
	script_wake(s, CACHE, 1);
	add_edge(s, 1000, reply_edge(s, WEB, CACHE, 0));
	assert_holders(end_at(s, 1000), "cache (20), which is waiting for a CPU behind hog (50)");
}

static void test_busy_thread_of_a_pool_is_the_root(struct script *s)
{
	add_services(s);
	script_thread(s, CACHE + 1, CACHE, "spare");
	script_thread(s, CACHE + 2, CACHE, "worker");
	sleep_in(s, 0, CACHE, "epoll_wait");
	sleep_in(s, 0, CACHE + 1, "futex");
	run_on_cpu_1(s, 300, CACHE + 2);
	add_edge(s, 1000, reply_edge(s, WEB, CACHE, 300));
	assert_holders(end_at(s, 1000), "worker (22), which is running");
}

/* Each backend is woken by a signal from the one before it, as in a queue for a row lock. */
static void test_queue_of_signals_has_one_root(struct script *s)
{
	enum {
		SESSIONS = 6,
		CLIENT = 100,
		BACKEND = 200
	};

	for (int i = 0; i <= SESSIONS; i++) {
		script_thread(s, CLIENT + i, CLIENT + i, "psql");
		script_thread(s, BACKEND + i, BACKEND + i, "postgres");
		sleep_in(s, i, CLIENT + i, "poll");
		sleep_in(s, i, BACKEND + i, "epoll_wait");
	}
	wake_from(s, 2000, CLIENT, BACKEND, 0);
	for (int i = 1; i <= SESSIONS; i++) {
		struct wait_edge edge = reply_edge(s, CLIENT + i, BACKEND + i, i);

		wake_from(s, 2000 + i, BACKEND + i - 1, BACKEND + i, SIGURG);
		edge.ongoing = false;
		add_edge(s, 2000 + i, edge);
	}

	const struct root_cause *cause = only_cause(end_at(s, 2100));

	g_assert_cmpuint(cause->victims, ==, SESSIONS);
	g_assert_cmpint(cause->worst->wait_chain->root.actor.tid, ==, BACKEND);
}

static void test_timeout_does_not_hide_the_waker(struct script *s)
{
	add_services(s);
	sleep_in(s, 0, CACHE, "futex");
	sleep_in(s, 0, STORE, "nanosleep");
	script_at(s, 1000000, 0);
	script_wake(s, CACHE, 0);
	sleep_in(s, 1100, CACHE, "futex");
	wake_from(s, 1600, STORE, CACHE, 0);

	struct wait_edge edge = reply_edge(s, WEB, CACHE, 0);

	edge.ongoing = false;
	add_edge(s, 1600, edge);
	assert_holders(end_at(s, 2000),
		       "cache (20), which waited for store (30), asleep on a timer");
}

static void test_idle_server_did_not_wait_for_its_next_client(struct script *s)
{
	add_services(s);
	sleep_in(s, 0, CACHE, "epoll_wait");
	wake_from(s, 900, SHELL, CACHE, 0);

	struct wait_edge edge = reply_edge(s, WEB, CACHE, 0);

	edge.ongoing = false;
	add_edge(s, 900, edge);
	g_assert_cmpint(only_cause(end_at(s, 1000))->worst->wait_chain->root.actor.tid, ==, CACHE);
}

static void test_killer_is_not_the_root(struct script *s)
{
	add_services(s);
	sleep_in(s, 0, CACHE, "pause");
	wake_from(s, 900, SHELL, CACHE, SIGTERM);

	struct wait_edge edge = reply_edge(s, WEB, CACHE, 0);

	edge.ongoing = false;
	add_edge(s, 900, edge);
	g_assert_cmpint(only_cause(end_at(s, 1000))->worst->wait_chain->root.actor.tid, ==, CACHE);
}

static void test_long_poll_is_idle_until_its_peer_is_stopped(struct script *s)
{
	add_services(s);
	sleep_in(s, 0, CACHE, "epoll_wait");

	struct wait_edge poll = reply_edge(s, WEB, CACHE, 0);

	poll.tentative = true;
	add_edge(s, 1000, poll);

	const struct snapshot *idle = end_at(s, 1000);

	g_assert_cmpuint(idle->cause_count + idle->stall_count, ==, 0);
	g_assert_cmpuint(record_named(idle, "web")->stats.counters.held_up_ns, ==, 0);
	add_edge(s, 60000, poll);
	end_at(s, 60000);
	stop_from(s, 60100, SHELL, CACHE, SIGSTOP);
	add_edge(s, 61000, poll);

	const struct snapshot *stopped = end_at(s, 61000);

	assert_holders(stopped, "cache (20), stopped by SIGSTOP from bash (40)");
	g_assert_cmpuint(only_cause(stopped)->evidence, ==, WAIT_STOPPED);
	assert_ms(only_cause(stopped)->worst->duration_ns, 900);
}

static void test_proxy_is_no_long_poll(struct script *s)
{
	add_services(s);
	sleep_in(s, 0, SHELL, "recvfrom");
	sleep_in(s, 0, CACHE, "epoll_wait");

	struct wait_edge poll = reply_edge(s, SHELL, CACHE, 0),
			 request = reply_edge(s, WEB, CACHE, 300);

	poll.tentative = request.tentative = true;
	add_edge(s, 1000, poll);
	add_edge(s, 1000, request);
	add_edge(s, 1000, reply_edge(s, CACHE, STORE, 301));

	const struct root_cause *cause = only_cause(end_at(s, 1000));

	g_assert_cmpuint(cause->victims, ==, 2);
	g_assert_cmpint(cause->worst->victim.tid, ==, WEB);
}

static void test_suspended_job_is_no_stall(struct script *s)
{
	add_services(s);
	stop_from(s, 0, SHELL, CACHE, SIGTSTP);
	stop_from(s, 0, SHELL, STORE, SIGSTOP);
	end_at(s, 1000);

	const struct snapshot *snapshot = end_at(s, 2000);

	g_assert_cmpuint(snapshot->stall_count, ==, 1);
	g_assert_cmpint(snapshot->stalls[0]->victim.tid, ==, STORE);
	g_assert_cmpuint(snapshot->stalls[0]->kind, ==, STALL_STOPPED);
	g_assert_cmpstr(thread_stats_waiting_on(&record_named(snapshot, "store")->stats), ==,
			"stopped");
	g_assert_cmpuint(snapshot->cause_count, ==, 0);
}

static const struct root_cause *cycle_through(struct script *s, const char *syscall)
{
	add_services(s);
	sleep_in(s, 0, CACHE, syscall);
	add_edge(s, 1000, reply_edge(s, WEB, CACHE, 0));
	add_edge(s, 1000, reply_edge(s, CACHE, WEB, 0));
	return end_at(s, 1000)->causes;
}

static void test_cycle_is_a_deadlock(struct script *s)
{
	const struct root_cause *cause = cycle_through(s, "recvfrom");

	g_assert_cmpuint(cause->evidence, ==, WAIT_DEADLOCK);
	g_assert_cmpuint(cause->victims, ==, 2);
}

static void test_cycle_through_an_event_loop_is_none(struct script *s)
{
	g_assert_cmpuint(cycle_through(s, "epoll_wait")->evidence, ==, WAIT_REPLY);
}

static void test_long_chain_does_not_end_at_a_waiter(struct script *s)
{
	enum {
		FIRST = 100,
		LAST = FIRST + 20
	};

	for (int tid = FIRST; tid <= LAST; tid++) {
		script_thread(s, tid, tid, "stage");
		sleep_in(s, 0, tid, tid == LAST ? "nanosleep" : "recvfrom");
	}
	for (int tid = FIRST; tid < LAST; tid++)
		add_edge(s, 1000, reply_edge(s, tid, tid + 1, 0));

	const struct root_cause *cause = only_cause(end_at(s, 1000));

	g_assert_cmpuint(cause->victims, ==, LAST - FIRST);
	g_assert_cmpint(cause->worst->wait_chain->root.actor.tid, ==, LAST);
	g_assert_true(g_str_has_suffix(
		holders_text(cause->worst).text,
		"stage (105), which waits through 14 more threads for stage (120), asleep on a timer"));
}

static void test_state_is_bounded(struct script *s)
{
	add_services(s);
	for (uint64_t i = 1; i <= 100000; i++) {
		struct wait_edge edge = reply_edge(s, WEB, CACHE, i % 900);

		edge.object = i;
		add_edge(s, 1000, edge);
	}

	const struct snapshot *snapshot = end_at(s, 1000);

	g_assert_cmpuint(snapshot->bytes, <, 1 << 20);
	g_assert_cmpuint(snapshot->left_out[LEFT_OUT_STALLS], >, 80000);
	assert_ms(record_named(snapshot, "web")->stats.counters.held_up_ns, 1000);
}

static void test_thread_asleep_since_before_the_capture_is_the_root(struct script *s)
{
	add_services(s);
	script_thread(s, CACHE + 1, CACHE, "handler");
	sleep_in(s, 0, CACHE, "poll");
	add_edge(s, 1000, reply_edge(s, WEB, CACHE, 0));
	assert_holders(end_at(s, 1000), "handler (21), asleep");
}

static void test_holder_keeps_its_function_between_samples(struct script *s)
{
	add_services(s);
	sleep_in(s, 0, CACHE, "nanosleep");
	for (uint64_t ms = 0; ms < 2000; ms += 1000) {
		add_edge(s, ms + 1000,
			 (struct wait_edge){ .evidence = WAIT_LOCK,
					     .waiter = thread_of(s, WEB),
					     .holder = thread_of(s, CACHE),
					     .object = 1,
					     .from_ns = SCRIPT_START_NS + ms * NS_PER_MS,
					     .count = 30,
					     .held_ns = 900 * NS_PER_MS });
		if (!ms)
			script_slept_stack(s, CACHE, 500000, 530000, "flush main");
		assert_holders(end_at(s, ms + 1000), "cache (20), asleep in flush");
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/waits/chains/stall-shows-while-it-lasts",
			test_stall_shows_while_it_lasts);
	script_add_test("/waits/chains/overlapping-waits-count-once",
			test_overlapping_waits_count_once);
	script_add_test("/waits/chains/chain-ends-at-an-address", test_chain_ends_at_an_address);
	script_add_test("/waits/chains/chain-ends-at-unknown", test_chain_ends_at_unknown);
	script_add_test("/waits/chains/root-waits-for-a-cpu", test_root_waits_for_a_cpu);
	script_add_test("/waits/chains/busy-thread-of-a-pool-is-the-root",
			test_busy_thread_of_a_pool_is_the_root);
	script_add_test("/waits/chains/queue-of-signals-has-one-root",
			test_queue_of_signals_has_one_root);
	script_add_test("/waits/chains/idle-server-did-not-wait-for-its-next-client",
			test_idle_server_did_not_wait_for_its_next_client);
	script_add_test("/waits/chains/long-poll-is-idle-until-its-peer-is-stopped",
			test_long_poll_is_idle_until_its_peer_is_stopped);
	script_add_test("/waits/chains/suspended-job-is-no-stall", test_suspended_job_is_no_stall);
	script_add_test("/waits/chains/cycle-is-a-deadlock", test_cycle_is_a_deadlock);
	script_add_test("/waits/chains/cycle-through-an-event-loop-is-none",
			test_cycle_through_an_event_loop_is_none);
	script_add_test("/waits/chains/long-chain-does-not-end-at-a-waiter",
			test_long_chain_does_not_end_at_a_waiter);
	script_add_test("/waits/chains/state-is-bounded", test_state_is_bounded);
	script_add_test("/waits/chains/killer-is-not-the-root", test_killer_is_not_the_root);
	script_add_test("/waits/chains/proxy-is-no-long-poll", test_proxy_is_no_long_poll);
	script_add_test("/waits/chains/timeout-does-not-hide-the-waker",
			test_timeout_does_not_hide_the_waker);
	script_add_test("/waits/chains/thread-asleep-since-before-the-capture-is-the-root",
			test_thread_asleep_since_before_the_capture_is_the_root);
	script_add_test("/waits/chains/holder-keeps-its-function-between-samples",
			test_holder_keeps_its_function_between_samples);
	return g_test_run();
}

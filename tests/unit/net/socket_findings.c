/* SPDX-License-Identifier: MIT */
/* Which delays at sockets are stalls, and what the rules say of them. */
#include "state/public/net_report.h"
#include "unit/lib/script.h"

#define WEB 10
#define DB 20
#define SECOND_US UINT64_C(1000000)
#define REMOTE "192.0.2.7:5432"

static uint64_t now_us(const struct script *s)
{
	return (s->now_ns - SCRIPT_START_NS) / NS_PER_US;
}

static void sleep_in(struct script *s, int32_t tid, const char *name, const char *syscall)
{
	script_thread(s, tid, tid, name);
	script_run(s, tid);
	script_enter(s, syscall, 0, 0, 0);
	script_switch(s, TASK_SLEEPING, 0);
}

static void start(struct script *s, const char *servers_syscall)
{
	script_at(s, 10, 0);
	sleep_in(s, WEB, "web", "poll");
	sleep_in(s, DB, "db", servers_syscall);
}

static void emit_peer(struct script *s, struct peer_event peer)
{
	peer.pid = peer.pid ?: WEB;
	peer.address = peer.address ?: REMOTE;
	peer.service = 1;
	script_emit(s, (struct event){ .type = EVENT_PEER, .peer = &peer });
}

static void have_quick_replies(struct script *s)
{
	emit_peer(s, (struct peer_event){
			     .open = 1, .quick_replies = 50, .reply_sample_ns = 2 * NS_PER_MS });
}

static const struct snapshot *end_sweep(struct script *s)
{
	script_emit(s, (struct event){ .type = EVENT_SOCKET_SWEEP,
				       .sweep.coverage = COVERAGE_PACKETS });
	return script_end_interval(s, now_us(s));
}

/* An interval of this length, all through which web's socket had the delay. */
static const struct snapshot *delayed(struct script *s, uint64_t seconds, struct socket_delay delay)
{
	delay.start_ns = delay.earliest_ns = s->now_ns;
	script_at(s, now_us(s) + seconds * SECOND_US, 0);
	delay.end_ns = s->now_ns;
	delay.pid = delay.tid = delay.pid ?: WEB;
	delay.address = delay.transport == TRANSPORT_PIPE ? NULL : REMOTE;
	delay.service = 1;
	delay.count = 1;
	script_emit(s, (struct event){ .type = EVENT_SOCKET_DELAY, .delay = &delay });
	return end_sweep(s);
}

static const char *remote_reply(struct script *s, uint64_t seconds, uint16_t flags)
{
	return finding_text(delayed(s, seconds, (struct socket_delay){ .flags = flags }),
			    "slow-reply");
}

static const char *local_reply(struct script *s, uint16_t flags)
{
	const struct socket_delay delay = { .flags = DELAY_ONGOING | DELAY_BLOCKED | flags,
					    .peer_pid = DB,
					    .peer_tid = DB };

	return finding_text(delayed(s, 2, delay), "slow-reply");
}

static void test_a_remote_peer_is_judged_by_its_usual_time(struct script *s)
{
	start(s, "poll");
	have_quick_replies(s);
	g_assert_cmpstr(remote_reply(s, 5, DELAY_ANSWERED | DELAY_WAS_QUICK), ==,
			"web (10) waited 5 s for a reply from " REMOTE ", usually 2 ms");
}

static void test_a_long_poll_becomes_the_usual_time(struct script *s)
{
	start(s, "poll");
	g_assert_null(remote_reply(s, 5, DELAY_ANSWERED));
	have_quick_replies(s);
	g_assert_null(remote_reply(s, 5, DELAY_ANSWERED | DELAY_WAS_QUICK));
	g_assert_nonnull(remote_reply(s, 20, DELAY_ANSWERED | DELAY_WAS_QUICK));
}

static void test_stalls_become_usual_only_after_a_minute(struct script *s)
{
	start(s, "poll");
	have_quick_replies(s);
	for (int i = 0; i < 13; i++)
		g_assert_nonnull(remote_reply(s, 5, DELAY_ANSWERED | DELAY_WAS_QUICK));
	g_assert_null(remote_reply(s, 5, DELAY_ANSWERED | DELAY_WAS_QUICK));
}

static void test_an_idle_connection_is_no_slow_reply(struct script *s)
{
	start(s, "poll");
	have_quick_replies(s);
	g_assert_null(remote_reply(s, 5, DELAY_ONGOING | DELAY_WATCHED | DELAY_WAS_QUICK));
	g_assert_null(remote_reply(s, 100, DELAY_ONGOING | DELAY_BLOCKED | DELAY_WAS_QUICK));
	assert_us(script_totals(s)->net->peers->counts.reply_max_ns, UINT64_C(2000));
}

static void test_a_server_that_listens_holds_a_long_poll(struct script *s)
{
	start(s, "epoll_wait");
	have_quick_replies(s);
	g_assert_null(local_reply(s, DELAY_PEER_LISTENS | DELAY_WAS_QUICK));
	g_assert_nonnull(local_reply(s, DELAY_PEER_LISTENS | DELAY_WAS_QUICK | DELAY_FORWARDED));
}

static void test_a_server_that_waits_for_something_else_needs_no_history(struct script *s)
{
	start(s, "epoll_wait");
	g_assert_cmpstr(local_reply(s, DELAY_PEER_BUSY), ==,
			"web (10) has waited 2 s on " REMOTE
			" for a reply from db (20), asleep until input comes");
}

static void test_the_hint_says_that_the_server_waits_too(struct script *s)
{
	const struct socket_delay delay = { .flags =
						    DELAY_ONGOING | DELAY_BLOCKED | DELAY_PEER_BUSY,
					    .peer_pid = DB,
					    .peer_tid = DB };

	start(s, "epoll_wait");
	g_assert_true(g_str_has_prefix(delayed(s, 2, delay)->findings->hint,
				       "The last thread waits too"));
}

static void test_an_event_loop_that_sleeps_needs_no_history(struct script *s)
{
	const struct socket_delay delay = { .flags = DELAY_ONGOING | DELAY_BLOCKED |
						     DELAY_PEER_BUSY | DELAY_PEER_WATCHES,
					    .peer_pid = DB };

	start(s, "nanosleep");
	script_thread(s, DB + 1, DB, "helper");
	g_assert_cmpstr(finding_text(delayed(s, 2, delay), "slow-reply"), ==,
			"web (10) has waited 2 s on " REMOTE
			" for a reply from db (20), asleep on a timer");
}

static void test_a_server_that_sleeps_by_choice_needs_a_history(struct script *s)
{
	start(s, "nanosleep");
	g_assert_null(local_reply(s, DELAY_PEER_BUSY));
	have_quick_replies(s);
	g_assert_nonnull(local_reply(s, DELAY_PEER_BUSY));
}

static const char *blocked_on_pipe(struct script *s)
{
	const struct socket_delay delay = { .kind = DELAY_WRITE,
					    .flags = DELAY_ONGOING | DELAY_BLOCKED |
						     DELAY_READER_STDIN,
					    .transport = TRANSPORT_PIPE,
					    .role = ROLE_NONE,
					    .fd = 1,
					    .peer_pid = DB };

	return finding_text(delayed(s, 2, delay), "blocked-write");
}

static void test_a_pipe_is_trouble_only_if_its_reader_does_not_work(struct script *s)
{
	start(s, "nanosleep");
	g_assert_cmpstr(
		blocked_on_pipe(s), ==,
		"web (10) has been blocked for 2 s writing to its standard output, which is not being read by db (20), asleep on a timer");
	script_run(s, DB);
	script_exit(s, 0);
	g_assert_null(blocked_on_pipe(s));
	script_enter(s, "wait4", 0, 0, 0);
	script_switch(s, TASK_SLEEPING, 0);
	g_assert_null(blocked_on_pipe(s));
}

static const char *retransmitting(struct script *s, uint32_t segments, uint32_t retransmits,
				  uint32_t duplicates)
{
	script_at(s, now_us(s) + SECOND_US, 0);
	emit_peer(s, (struct peer_event){ .open = 1,
					  .segments = segments,
					  .retransmits = retransmits,
					  .duplicates = duplicates });
	return finding_text(end_sweep(s), "retransmits");
}

static void test_only_needed_retransmits_count(struct script *s)
{
	start(s, "poll");
	g_assert_null(retransmitting(s, 100, 10, 10));
	g_assert_null(retransmitting(s, 100, 10, 10));
	g_assert_null(retransmitting(s, 700, 10, 0));
	g_assert_cmpstr(retransmitting(s, 100, 40, 0), ==,
			"web (10) retransmitted 50 of 1000 segments (5%) to " REMOTE);
}

static void test_totals_outlive_the_connections(struct script *s)
{
	start(s, "poll");
	emit_peer(s, (struct peer_event){ .open = 3, .read_bytes = 100 });
	script_at(s, SECOND_US, 0);
	g_assert_cmpuint(end_sweep(s)->net->peers->open, ==, 3);
	script_at(s, 2 * SECOND_US, 0);
	g_assert_cmpuint(end_sweep(s)->net->peers->counts.read_bytes, ==, 0);
	emit_peer(s, (struct peer_event){ .closed = 3, .read_bytes = 20 });
	script_at(s, 3 * SECOND_US, 0);
	g_assert_nonnull(end_sweep(s)->net);
	script_at(s, 4 * SECOND_US, 0);
	g_assert_null(end_sweep(s)->net);

	const struct peer_record *total = script_totals(s)->net->peers;

	g_assert_cmpuint(total->counts.closed, ==, 3);
	g_assert_cmpuint(total->counts.read_bytes, ==, 120);
}

static void test_totals_have_peers_although_the_first_sweep_is_late(struct script *s)
{
	start(s, "poll");
	script_end_interval(s, SECOND_US);
	g_assert_false(script_totals(s)->capabilities & CAPABILITY_SOCKETS);
	script_at(s, 2 * SECOND_US, 0);
	have_quick_replies(s);
	end_sweep(s);
	g_assert_true(script_totals(s)->capabilities & CAPABILITY_SOCKETS);
}

static void test_values_from_a_damaged_recording_are_ignored(struct script *s)
{
	start(s, "poll");
	emit_peer(s, (struct peer_event){ .transport = 200, .open = 1 });
	emit_peer(s, (struct peer_event){ .role = 200, .open = 1 });
	emit_peer(s, (struct peer_event){ .pid = -5, .open = 1 });
	g_assert_null(delayed(s, 1, (struct socket_delay){ .kind = 200 })->net);
	g_assert_null(delayed(s, 1, (struct socket_delay){ .transport = 200 })->net);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/sockets/remote-peer", test_a_remote_peer_is_judged_by_its_usual_time);
	script_add_test("/sockets/long-poll", test_a_long_poll_becomes_the_usual_time);
	script_add_test("/sockets/new-normal", test_stalls_become_usual_only_after_a_minute);
	script_add_test("/sockets/idle-connection", test_an_idle_connection_is_no_slow_reply);
	script_add_test("/sockets/server-listens", test_a_server_that_listens_holds_a_long_poll);
	script_add_test("/sockets/server-waits",
			test_a_server_that_waits_for_something_else_needs_no_history);
	script_add_test("/sockets/server-sleeps",
			test_a_server_that_sleeps_by_choice_needs_a_history);
	script_add_test("/sockets/unseen-wait", test_the_hint_says_that_the_server_waits_too);
	script_add_test("/sockets/event-loop-sleeps",
			test_an_event_loop_that_sleeps_needs_no_history);
	script_add_test("/sockets/pipe", test_a_pipe_is_trouble_only_if_its_reader_does_not_work);
	script_add_test("/sockets/retransmits", test_only_needed_retransmits_count);
	script_add_test("/sockets/totals", test_totals_outlive_the_connections);
	script_add_test("/sockets/late-sweep",
			test_totals_have_peers_although_the_first_sweep_is_late);
	script_add_test("/sockets/damaged-recording",
			test_values_from_a_damaged_recording_are_ignored);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/* What the connection table makes of the records of the socket probes. */
#include <arpa/inet.h>
#include <string.h>

#include "base/clock.h"
#include "ingest/net/connection_table.h"
#include "ingest/net/endpoint.h"
#include "ingest/net/holder_hashes.h"

#define WEB 10
#define DB 20
#define PORT 5432
#define SWEEP_NS (200 * NS_PER_MS)

struct sweeps {
	struct connection_table *table;
	struct sweep_report *report;
	enum socket_coverage coverage;
	uint64_t now_ns;
};

static void take(const struct sweeps *sweeps, struct socket_record record)
{
	record.time_ns = sweeps->now_ns;
	connection_table_take(sweeps->table, &(struct named_socket_record){ .socket = record });
}

static void end_sweep(struct sweeps *sweeps)
{
	g_clear_pointer(&sweeps->report, sweep_report_free);
	sweeps->report = connection_table_report(sweeps->table, sweeps->now_ns, sweeps->coverage);
	sweeps->now_ns += SWEEP_NS;
}

static void set_up(struct sweeps *sweeps, const void *test G_GNUC_UNUSED)
{
	*sweeps = (struct sweeps){ .table = connection_table_new(CONNECTION_LIMIT),
				   .coverage = COVERAGE_PACKETS,
				   .now_ns = 100 * NS_PER_S };
	end_sweep(sweeps);
}

static void run(struct sweeps *sweeps, const void *test)
{
	((void (*)(struct sweeps *))test)(sweeps);
}

static void tear_down(struct sweeps *sweeps, const void *test G_GNUC_UNUSED)
{
	sweep_report_free(sweeps->report);
	connection_table_free(sweeps->table);
}

/* Past the 65,535 ports of one address, the number goes on into the address. */
static struct inet_endpoint loopback(uint32_t number)
{
	struct inet_endpoint endpoint = endpoint_wildcard(true, number & 0xffff);

	endpoint.address[3] = htonl(INADDR_LOOPBACK + (number >> 16));
	return endpoint;
}

static struct socket_record listener(void)
{
	return (struct socket_record){ .role = ROLE_SERVER,
				       .flags = SOCKET_LISTENS,
				       .inode = 100,
				       .holder_pid = DB,
				       .local = endpoint_wildcard(true, PORT),
				       .queue_limit = 128 };
}

static struct socket_record client_end(uint32_t port)
{
	return (struct socket_record){ .role = ROLE_CLIENT,
				       .holder_pid = WEB,
				       .local = loopback(port),
				       .remote = loopback(PORT) };
}

static struct socket_record server_end(uint32_t port)
{
	return (struct socket_record){ .role = ROLE_SERVER,
				       .holder_pid = DB,
				       .local = loopback(PORT),
				       .remote = loopback(port) };
}

static const struct peer_event *peer_of(const struct sweeps *sweeps, int32_t pid)
{
	const GPtrArray *peers = sweeps->report->peers;

	for (guint i = 0; i < peers->len; i++)
		if (((struct peer_event *)peers->pdata[i])->pid == pid)
			return peers->pdata[i];
	g_assert_not_reached();
}

static const struct socket_delay *only_delay(const struct sweeps *sweeps)
{
	g_assert_cmpuint(sweeps->report->delays.count, ==, 1);
	return intmap_next(&sweeps->report->delays, 0)->value;
}

static void test_connections_are_summed_and_bounded(struct sweeps *sweeps)
{
	const uint32_t pairs = CONNECTION_LIMIT / 2 + 500;

	take(sweeps, listener());
	for (uint32_t i = 0; i < pairs; i++) {
		struct socket_record client = client_end(10000 + i);

		client.counts.sent_bytes = 3;
		take(sweeps, client);
		take(sweeps, server_end(10000 + i));
	}
	end_sweep(sweeps);
	g_assert_cmpuint(sweeps->report->peers->len, ==, 2);
	g_assert_cmpuint(sweeps->report->left_out, ==, 2 * pairs + 1 - CONNECTION_LIMIT);
	g_assert_cmpuint(peer_of(sweeps, WEB)->open, ==, CONNECTION_LIMIT / 2);
	g_assert_cmpuint(peer_of(sweeps, WEB)->write_bytes, ==,
			 UINT64_C(3) * (CONNECTION_LIMIT / 2));
	g_assert_cmpstr(peer_of(sweeps, WEB)->address, ==, "127.0.0.1:5432");
	g_assert_cmpstr(peer_of(sweeps, DB)->address, ==, "0.0.0.0:5432");
	g_assert_cmpint(peer_of(sweeps, WEB)->peer_pid, ==, DB);
	g_assert_cmpuint(peer_of(sweeps, WEB)->service, ==, peer_of(sweeps, DB)->service);
}

static void test_sockets_with_neighbouring_inodes_stay_apart(struct sweeps *sweeps)
{
	struct named_socket_record local = { .socket = listener(), .name = "/run/db" };

	take(sweeps, listener());
	local.socket.transport = TRANSPORT_UNIX;
	local.socket.name_length = strlen(local.name);
	local.socket.inode ^= TRANSPORT_UNIX;
	connection_table_take(sweeps->table, &local);
	end_sweep(sweeps);
	g_assert_cmpuint(sweeps->report->peers->len, ==, 2);
}

static struct socket_record waiting_client(uint64_t since_ns)
{
	struct socket_record client = client_end(40000);

	client.request_ns = since_ns;
	client.waiters = WAITER_READS;
	client.waiter = (struct thread_ids){ WEB, WEB + 1 };
	return client;
}

/* The flags of a request that several sweeps see at a server's socket with these waiters. */
static uint16_t flags_of_request(struct sweeps *sweeps, uint8_t waiters, bool serves_others)
{
	uint64_t since_ns = sweeps->now_ns - 50 * NS_PER_MS;
	struct socket_record server = server_end(40000), other = server_end(40001);

	server.request_ns = since_ns;
	server.waiters = waiters;
	for (int sweep = 0; sweep < 4; sweep++) {
		other.read_mark += serves_others;
		take(sweeps, waiting_client(since_ns));
		take(sweeps, server);
		take(sweeps, other);
		end_sweep(sweeps);
	}
	g_assert_cmpuint(only_delay(sweeps)->start_ns, ==, since_ns);
	g_assert_cmpint(only_delay(sweeps)->tid, ==, WEB + 1);
	g_assert_cmpint(only_delay(sweeps)->peer_pid, ==, DB);

	uint16_t flags = only_delay(sweeps)->flags;

	end_sweep(sweeps);
	return flags & (DELAY_PEER_BUSY | DELAY_PEER_LISTENS | DELAY_PEER_WATCHES);
}

static void test_a_busy_server_is_told_from_one_that_listens(struct sweeps *sweeps)
{
	g_assert_cmpint(flags_of_request(sweeps, 0, false), ==, DELAY_PEER_BUSY);
	g_assert_cmpint(flags_of_request(sweeps, WAITER_EPOLL_IN, false), ==,
			DELAY_PEER_BUSY | DELAY_PEER_WATCHES);
	g_assert_cmpint(flags_of_request(sweeps, WAITER_EPOLL_IN | WAITER_EPOLL_LOOPS, false), ==,
			DELAY_PEER_LISTENS);

	/* With no probe on reads, a saturated event loop shows only in its other connections. */
	sweeps->coverage = COVERAGE_CONNECTIONS;
	g_assert_cmpint(flags_of_request(sweeps, WAITER_EPOLL_IN, true), ==, DELAY_PEER_LISTENS);
	g_assert_cmpint(flags_of_request(sweeps, WAITER_EPOLL_IN, false), ==,
			DELAY_PEER_BUSY | DELAY_PEER_WATCHES);
}

static void test_a_forked_client_does_not_own_the_listener(struct sweeps *sweeps)
{
	struct socket_record own = listener(), inherited = listener();
	uint64_t since_ns = sweeps->now_ns - NS_PER_S;

	own.queue_length = inherited.queue_length = 1;
	inherited.holder_pid = WEB;
	for (int sweep = 0; sweep < 2; sweep++) {
		take(sweeps, own);
		take(sweeps, inherited);
		take(sweeps, waiting_client(since_ns));
		end_sweep(sweeps);
		g_assert_cmpuint(sweeps->report->delays.count, >, 0);
		intmap_for_each(entry, &sweeps->report->delays)
			g_assert_cmpint(((struct socket_delay *)entry->value)->peer_pid, ==, DB);
	}
}

static void test_a_reply_that_only_sweeps_saw_is_not_quick(struct sweeps *sweeps)
{
	struct socket_record answered = client_end(40000);

	sweeps->coverage = COVERAGE_CONNECTIONS;
	take(sweeps, waiting_client(sweeps->now_ns - NS_PER_S));
	end_sweep(sweeps);
	answered.counts = (struct socket_counts){ .received_bytes = 2, .replies = 1 };
	take(sweeps, answered);
	end_sweep(sweeps);
	g_assert_cmpint(only_delay(sweeps)->flags & (DELAY_ONGOING | DELAY_ANSWERED), ==,
			DELAY_ANSWERED);
	g_assert_cmpuint(peer_of(sweeps, WEB)->slow_replies, ==, 1);
	g_assert_cmpuint(peer_of(sweeps, WEB)->quick_replies, ==, 0);
}

/* A full pipe, whose reader has come this far. A child of the reader has inherited its end. */
static void sweep_pipe(struct sweeps *sweeps, uint32_t mark)
{
	struct socket_record end = { .transport = TRANSPORT_PIPE,
				     .role = ROLE_NONE,
				     .inode = 8,
				     .peer_inode = 9,
				     .read_mark = mark,
				     .write_mark = mark };

	for (end.holder_pid = DB; end.holder_pid <= DB + 1; end.holder_pid++)
		take(sweeps, end);
	end.inode = 9;
	end.peer_inode = 8;
	end.holder_pid = WEB;
	end.fd = 1;
	end.flags = SOCKET_FULL;
	end.waiters = WAITER_WRITES;
	end.waiter = (struct thread_ids){ WEB, WEB };
	take(sweeps, end);
	end_sweep(sweeps);
}

static void test_a_write_is_blocked_only_while_its_reader_takes_nothing(struct sweeps *sweeps)
{
	for (uint32_t mark = 1; mark <= 5; mark++)
		sweep_pipe(sweeps, mark);
	g_assert_cmpuint(sweeps->report->delays.count, ==, 0);
	for (int sweep = 0; sweep < 5; sweep++)
		sweep_pipe(sweeps, 5);
	g_assert_cmpuint(only_delay(sweeps)->end_ns - only_delay(sweeps)->start_ns, ==,
			 5 * SWEEP_NS);
	g_assert_cmpint(only_delay(sweeps)->peer_pid, ==, DB);
	g_assert_true(only_delay(sweeps)->flags & DELAY_READER_STDIN);
}

static void test_a_repeated_sweep_continues_delays_and_counts_nothing_twice(struct sweeps *sweeps)
{
	uint64_t since_ns = sweeps->now_ns - 50 * NS_PER_MS;
	struct socket_record client = waiting_client(since_ns);

	client.counts.sent_bytes = 3;
	take(sweeps, client);
	take(sweeps, server_end(40000));
	end_sweep(sweeps);
	g_assert_cmpuint(peer_of(sweeps, WEB)->write_bytes, ==, 3);
	for (int sweep = 0; sweep < 3; sweep++) {
		uint64_t now_ns = sweeps->now_ns;

		connection_table_repeat(sweeps->table, now_ns);
		end_sweep(sweeps);
		g_assert_cmpuint(sweeps->report->peers->len, ==, 0);
		g_assert_true(only_delay(sweeps)->flags & DELAY_ONGOING);
		g_assert_cmpuint(only_delay(sweeps)->start_ns, ==, since_ns);
		g_assert_cmpuint(only_delay(sweeps)->end_ns, ==, now_ns);
	}
	end_sweep(sweeps);
	g_assert_cmpuint(peer_of(sweeps, WEB)->closed, ==, 1);
}

static bool hash_alike(struct socket_record before, struct socket_record after)
{
	struct holder_hashes first = { 0 }, second = { 0 };

	holder_hashes_add(&first, &before);
	holder_hashes_add(&second, &after);

	bool agree = holder_hashes_agree(&first, &second, before.holder_pid);

	holder_hashes_clear(&first);
	holder_hashes_clear(&second);
	return agree;
}

static void test_a_hash_changes_with_a_socket_and_not_with_time(void)
{
	struct socket_record before = waiting_client(NS_PER_S), later = before, woken = before;

	later.time_ns += NS_PER_S;
	later.request_ns += NS_PER_MS;
	woken.waiters = 0;
	g_assert_true(hash_alike(before, later));
	g_assert_false(hash_alike(before, woken));
	g_assert_false(hash_alike(before, server_end(40000)));
}

static void add_test(const char *path, void (*test)(struct sweeps *sweeps))
{
	g_test_add(path, struct sweeps, test, set_up, run, tear_down);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	add_test("/connections/summed-and-bounded", test_connections_are_summed_and_bounded);
	add_test("/connections/neighbouring-inodes",
		 test_sockets_with_neighbouring_inodes_stay_apart);
	add_test("/connections/busy-or-listening",
		 test_a_busy_server_is_told_from_one_that_listens);
	add_test("/connections/reply-seen-by-sweeps",
		 test_a_reply_that_only_sweeps_saw_is_not_quick);
	add_test("/connections/forked-client", test_a_forked_client_does_not_own_the_listener);
	add_test("/connections/blocked-write",
		 test_a_write_is_blocked_only_while_its_reader_takes_nothing);
	add_test("/connections/repeated-sweep",
		 test_a_repeated_sweep_continues_delays_and_counts_nothing_twice);
	g_test_add_func("/connections/hashes", test_a_hash_changes_with_a_socket_and_not_with_time);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/*
 * The events that tests/data/recording-N holds: 100 ms on two CPUs, with every layout of format N.
 * Those recordings never change. To make one for the present format, give this program a directory,
 * and for its compressed form also the word "compressed".
 */
#include <unistd.h>

#include "base/clock.h"
#include "event/recording_format.h"
#include "session.h"

#define START_NS (500 * NS_PER_S)
#define DISK (8 << 20)
#define NONE EVENT_NO_CPU

enum {
	READ,
	FUTEX,
	GETPID,
	SENDMMSG
};
enum {
	SHOP = 100,
	BACKUP = 200,
	CHILD = 201
};

static const char shop[COMM_SIZE] = "shop", backup[COMM_SIZE] = "backup", gzip[COMM_SIZE] = "gzip";

#define AT(time_us, on, ...)                                                             \
	session_feed(session, (struct event){ .time_ns = START_NS + (time_us)*NS_PER_US, \
					      .cpu = (on),                               \
					      __VA_ARGS__ })
#define UNCOUNTED(time_us, on, ...) AT(time_us, on, .flags = EVENT_UNCOUNTED, __VA_ARGS__)
#define NAME(space, id, text) UNCOUNTED(0, NONE, .type = EVENT_NAME, .naming = { id, text, space })

static struct task_info info_of(int32_t tid, const char *comm, enum task_state state, int cpu)
{
	struct task_info info = task_info_of(tid);

	info.pid = info.local_pid = info.local_tid = tid;
	info.ppid = info.local_ppid = tid == CHILD ? BACKUP : 1;
	info.state = state;
	info.cpu = cpu;
	info.cgroup = 7;
	info.affinity = "0-1";
	g_strlcpy(info.comm, comm, COMM_SIZE);
	return info;
}

static struct switch_event switch_to(int32_t prev, enum task_state state, int32_t next,
				     const char *comm)
{
	return (struct switch_event){ .prev_tid = prev,
				      .next_tid = next,
				      .next_pid = next,
				      .next_prio = 120,
				      .prev_state = state,
				      .file_kind = FILE_UNKNOWN,
				      .syscall = SYSCALL_UNKNOWN,
				      .next_comm = comm };
}

static void feed_start(struct session *session)
{
	struct task_info idle = task_info_of(0), sleeper = info_of(SHOP, shop, TASK_SLEEPING, 0),
			 runner = info_of(BACKUP, backup, TASK_RUNNABLE, 0);

	UNCOUNTED(0, NONE, .type = EVENT_CAPTURE,
		  .capture = { (CAPABILITY_OVERHEAD << 1) - 1, 0, false,
			       INT64_C(1700000000000000000) });
	NAME(NAME_HOST, 0, "fixture");
	NAME(NAME_SYSCALL, READ, "read");
	NAME(NAME_SYSCALL, FUTEX, "futex");
	NAME(NAME_SYSCALL, GETPID, "getpid");
	NAME(NAME_SYSCALL, SENDMMSG, "sendmmsg");
	NAME(NAME_IRQ, name_irq_id(IRQ_HARD, 31), "ahci");
	NAME(NAME_IRQ, name_irq_id(IRQ_VECTOR, 236), "local_timer");
	NAME(NAME_CGROUP, 7, "/shop.slice");
	NAME(NAME_DISK, DISK, "sda");
	NAME(NAME_EVENT, 1, "shop:order");
	NAME(NAME_EVENT, 2, "signal:signal_deliver");
	NAME(NAME_PERF, 0, "page-faults");
	UNCOUNTED(0, NONE, .type = EVENT_FILE, .file = { 1, FILE_REGULAR, "/data/orders" });
	UNCOUNTED(0, 0, .type = EVENT_CURRENT, .thread = &runner);
	UNCOUNTED(0, 1, .type = EVENT_CPU, .value = 1);
	UNCOUNTED(0, 1, .type = EVENT_CURRENT, .thread = &idle);
	UNCOUNTED(0, NONE, .type = EVENT_LISTING, .value = 0);
	UNCOUNTED(0, NONE, .type = EVENT_THREAD, .thread = &sleeper);
	UNCOUNTED(0, NONE, .type = EVENT_LISTING, .value = 1);
	UNCOUNTED(0, 0, .type = EVENT_STEAL, .value = 1000);
	UNCOUNTED(0, NONE, .type = EVENT_BEGIN);
}

/* The shop waits 20 ms behind the backup, runs, reads from a disk for 12 ms, and runs again. */
static void feed_shop(struct session *session)
{
	static const struct field fields[] = {
		{ .name = "id", .type = FIELD_SIGNED, .as_signed = -7 },
		{ .name = "item", .type = FIELD_STRING, .length = 3, .as_string = "tea" },
		{ .name = "price", .type = FIELD_REAL, .as_real = 2.5 },
		{ .name = "state", .type = FIELD_UNSIGNED, .as_unsigned = 1, .enum_label = "PAID" },
		{ .name = "sizes", .type = FIELD_ARRAY },
		{ .type = FIELD_UNSIGNED, .as_unsigned = 3 },
		{ .type = FIELD_END },
		{ .name = "at", .type = FIELD_STRUCT },
		{ .name = "shelf", .type = FIELD_UNSIGNED, .hex = true, .as_unsigned = 16 },
		{ .type = FIELD_END },
	};
	static struct canned order = { G_N_ELEMENTS(fields), fields, NULL };
	static const uint64_t stack[] = { 0xffffffff81000010, 0xffffffff81000020 };
	struct event app = { .time_ns = START_NS + 31 * NS_PER_MS,
			     .type = EVENT_APP,
			     .name = 1,
			     .app = { .local_tid = SHOP, .local_pid = SHOP, .comm = shop } };

	AT(10000, 1, .type = EVENT_IRQ_ENTER, .irq = { 236, IRQ_VECTOR });
	AT(10000, 1, .type = EVENT_WAKE, .task = { SHOP, 0, shop });
	AT(10010, 1, .type = EVENT_IRQ_EXIT, .irq = { 236, IRQ_VECTOR });
	AT(30000, 0, .type = EVENT_SWITCH, .sw = switch_to(BACKUP, TASK_RUNNABLE, SHOP, shop));
	event_give_payload(&app, &order);
	session_feed(session, app);
	AT(32000, 0, .type = EVENT_SYSCALL_ENTER, .call = { READ, true, { 3, 0, 4096 }, 1, 0 });
	AT(32100, 0, .type = EVENT_BLOCK_QUEUE,
	   .block = { 9, 64, DISK, 4096, BLOCK_READ, BLOCK_WAITED });
	AT(32110, 0, .type = EVENT_BLOCK_MERGE, .block = { 8, 72, DISK, 0, BLOCK_READ, 0 });
	AT(32120, 0, .type = EVENT_BLOCK_ISSUE, .block = { 9, 64, DISK, 4096, BLOCK_READ, 0 });
	AT(32130, 0, .type = EVENT_BLOCK_REQUEUE, .block = { 9, 64, DISK, 4096, BLOCK_READ, 0 });
	AT(32200, 0, .type = EVENT_BLOCK_ISSUE, .block = { 9, 64, DISK, 4096, BLOCK_READ, 0 });
	UNCOUNTED(33000, 0, .type = EVENT_STACK, .stack = { stack, 2, 0 });
	AT(33000, 0, .type = EVENT_SWITCH, .sw = switch_to(SHOP, TASK_BLOCKED, BACKUP, backup));
	AT(44900, 1, .type = EVENT_IRQ_ENTER, .irq = { 31, IRQ_HARD });
	AT(44950, 1, .type = EVENT_IRQ_EXIT, .irq = { 31, IRQ_HARD });
	AT(44950, 1, .type = EVENT_IRQ_ENTER, .irq = { 4, IRQ_SOFT });
	AT(45000, 1, .type = EVENT_BLOCK_COMPLETE, .block = { 9, 64, DISK, 4096, BLOCK_READ, 0 });
	AT(45000, 1, .type = EVENT_WAKE, .task = { SHOP, 0, NULL });
	AT(45000, 1, .type = EVENT_MIGRATE, .task = { SHOP, 1, shop });
	AT(45050, 1, .type = EVENT_IRQ_EXIT, .irq = { 4, IRQ_SOFT });
	AT(45100, 1, .type = EVENT_SWITCH, .sw = switch_to(0, TASK_RUNNABLE, SHOP, shop));
	AT(46000, 1, .type = EVENT_SYSCALL_EXIT, .result = { READ, 4096, -1 });
	/* The stored recording has a tracetop_fd event here, which the reader turns into this. */
	UNCOUNTED(47000, 1, .type = EVENT_FILE, .file = { 2, FILE_SOCKET, "udp" });
	AT(47000, 1, .type = EVENT_SYSCALL_ENTER, .call = { SENDMMSG, true, { 4, 0, 2 }, 0, 2 });
	AT(47100, 1, .type = EVENT_RECLAIM_BEGIN);
	AT(47400, 1, .type = EVENT_RECLAIM_END);
	AT(48000, 1, .type = EVENT_SYSCALL_EXIT, .result = { SENDMMSG, 2, 300 });
	AT(49000, 1, .type = EVENT_TRACEPOINT, .name = 2, .task = { SHOP, NONE, NULL });
	AT(49500, 1, .type = EVENT_SYSCALL_ENTER, .call = { .id = FUTEX });
	AT(50000, 1, .type = EVENT_SWITCH, .sw = switch_to(SHOP, TASK_SLEEPING, 0, NULL));
}

static void feed_format_2(struct session *session)
{
	struct task_info worker = info_of(SHOP + 1, "worker", TASK_STOPPED, 1);
	struct task_usage usage = { .tid = BACKUP,
				    .known = USAGE_TIMES | USAGE_BYTES | USAGE_DISK_BYTES |
					     USAGE_FAULTS,
				    .user_ns = 60 * NS_PER_MS,
				    .system_ns = 30 * NS_PER_MS,
				    .read_bytes = 1,
				    .write_bytes = 2,
				    .disk_read_bytes = 3,
				    .dirtied_bytes = 4,
				    .minor_faults = 5,
				    .major_faults = 6 };

	worker.pid = worker.local_pid = SHOP;
	g_strlcpy(worker.process_comm, shop, COMM_SIZE);
	UNCOUNTED(99100, NONE, .type = EVENT_THREAD, .thread = &worker);
	UNCOUNTED(99200, 0, .type = EVENT_USAGE, .usage = &usage);
	UNCOUNTED(99300, 0, .type = EVENT_SIGNALLED, .task = { SHOP, NONE, NULL });
	AT(99400, 0, .type = EVENT_ASYNC_IO, .async_io = { 0, 1, 8192, BLOCK_WRITE });
	AT(99500, 0, .type = EVENT_BLOCK_ISSUE, .block = { 10, 80, DISK, 4096, BLOCK_DISCARD, 0 });
	UNCOUNTED(99600, NONE, .type = EVENT_COUNTERS_MISSED, .value = 3);
}

/* The backup starts a gzip, which is throttled for 2 ms and runs for 8. Then events are lost. */
static void feed_end(struct session *session, int format)
{
	struct task_info child = info_of(CHILD, backup, TASK_RUNNABLE, 1);
	struct counter_sample orders = { 1, SHOP, false, 42, 0, START_NS, shop, "shop", "orders" };

	AT(60000, 0, .type = EVENT_FORK, .thread = &child);
	UNCOUNTED(60000, 0, .type = EVENT_THROTTLE, .task = { CHILD, NONE, NULL });
	AT(62000, 1, .type = EVENT_SWITCH, .sw = switch_to(0, TASK_RUNNABLE, CHILD, backup));
	AT(63000, 1, .type = EVENT_EXEC, .exec = { CHILD, CHILD, gzip });
	AT(63000, 1, .type = EVENT_RENAME, .task = { CHILD, NONE, gzip });
	AT(64000, 1, .type = EVENT_CGROUP, .cgroup = { CHILD, true, 7 });
	UNCOUNTED(65000, 1, .type = EVENT_PERF, .perf = { 0, ID_UNKNOWN, 100 });
	UNCOUNTED(66000, 1, .type = EVENT_PERF, .perf = { 0, ID_UNKNOWN, 125 });
	AT(67000, 1, .type = EVENT_SYSCALL_ENTER, .call = { .id = GETPID });
	AT(67001, 1, .type = EVENT_SYSCALL_EXIT, .result = { GETPID, CHILD, -1 });
	AT(69000, 1, .type = EVENT_EXIT, .task = { CHILD, NONE, gzip });
	AT(70000, 1, .type = EVENT_SWITCH, .sw = switch_to(CHILD, TASK_DEAD, 0, NULL));
	AT(80000, 0, .type = EVENT_OTHER);
	UNCOUNTED(90000, 1, .type = EVENT_LOSS_BEGIN);
	UNCOUNTED(95000, 1, .type = EVENT_LOSS_END, .value = 11);
	UNCOUNTED(96000, NONE, .type = EVENT_DROPPED, .value = 2);
	UNCOUNTED(99000, 0, .type = EVENT_STEAL, .value = 6000);
	UNCOUNTED(99000, NONE, .type = EVENT_OVERHEAD, .value = 12000);
	UNCOUNTED(99000, NONE, .type = EVENT_COUNTER, .counter = &orders);
	if (format >= 2)
		feed_format_2(session);
	UNCOUNTED(100000, NONE, .type = EVENT_END);
}

static struct session *record_events(int format, bool compress)
{
	struct session *session =
		session_new((struct recorder_config){ .directory = "", .compress = compress });

	feed_start(session);
	feed_shop(session);
	feed_end(session, format);
	g_assert_true(session_close(session, NULL));
	return session;
}

static void check_fixture(int format, const char *suffix)
{
	struct session *session = record_events(format, false);
	g_autofree char *name = g_strdup_printf("tests/data/recording-%d%s", format, suffix);
	g_autoptr(GPtrArray) played = play_text(g_test_get_filename(G_TEST_DIST, name, NULL), NULL);

	assert_same_lines(played, session->fed);
	session_free(session);
}

static void test_fixture(const void *format)
{
	check_fixture(GPOINTER_TO_INT(format), "");
}

static void test_compressed_fixture(void)
{
	check_fixture(2, "-compressed");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	if (argc > 1) {
		char *from = record_events(FORMAT_VERSION, argc > 2)->directory;

		return execlp("mv", "mv", "-T", from, argv[1], NULL);
	}
	for (int format = 1; format <= FORMAT_VERSION; format++) {
		g_autofree char *name = g_strdup_printf("/fixture/format-%d", format);

		g_test_add_data_func(name, GINT_TO_POINTER(format), test_fixture);
	}
	g_test_add_func("/fixture/compressed", test_compressed_fixture);
	return g_test_run();
}

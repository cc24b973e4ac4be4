/* SPDX-License-Identifier: MIT */
/* What the state knows while syscalls are not traced, and whose figures that leaves exact. */
#include "unit/lib/script.h"

static void trace_syscalls(struct script *s, uint64_t at_us, bool traced)
{
	uint32_t shed = traced ? 0 : CAPABILITY_SYSCALLS;

	script_at(s, at_us, 0);
	script_emit(s, (struct event){ .type = EVENT_CAPTURE,
				       .capture = { .capabilities = SCRIPT_CAPABILITIES & ~shed,
						    .shed = shed } });
}

static void sample(struct script *s, struct task_usage usage)
{
	usage.known = USAGE_TIMES | USAGE_BYTES | USAGE_DISK_BYTES | USAGE_FAULTS;
	script_emit(s, (struct event){ .type = EVENT_USAGE, .usage = &usage });
}

static void transfer(struct script *s, const char *call, int64_t bytes)
{
	script_enter(s, call, 3, 0, 0);
	script_exit(s, bytes);
}

static const struct thread_counters *counters_of(const struct snapshot *snapshot, const char *comm)
{
	return &record_named(snapshot, comm)->stats.counters;
}

static void test_counts_without_syscalls(struct script *s)
{
	const uint32_t all =
		CAPABILITY_MODES | CAPABILITY_BYTES | CAPABILITY_DIRTIED | CAPABILITY_FAULTS;

	trace_syscalls(s, 0, false);
	script_thread(s, 1, 1, "old");
	sample(s, (struct task_usage){ .tid = 1, .read_bytes = 1000, .minor_faults = 70 });
	script_run(s, 1);
	script_at(s, 8000, 0);
	sample(s, (struct task_usage){ .tid = 1,
				       .user_ns = 1,
				       .system_ns = 3,
				       .read_bytes = 1500,
				       .write_bytes = 30,
				       .dirtied_bytes = 4096,
				       .minor_faults = 75,
				       .major_faults = 2 });

	const struct snapshot *snapshot = script_end_interval(s, 8000);
	const struct thread_counters *old = counters_of(snapshot, "old");

	g_assert_cmphex(snapshot->capabilities & (all | CAPABILITY_SYSCALLS), ==, all);
	g_assert_true(old->read_bytes == 500 && old->write_bytes == 30 &&
		      old->dirtied_bytes == 4096);
	g_assert_true(old->minor_faults == 5 && old->major_faults == 2);
	assert_us(old->system_ns, 6000);
	assert_us(snapshot->cpus[0].system_ns, 6000);

	/* It stays on its CPU through the next interval. */
	sample(s, (struct task_usage){ .tid = 1, .read_bytes = 1600 });
	old = counters_of(script_end_interval(s, 9000), "old");
	g_assert_true(old->read_bytes == 100 && old->untraced_runs);
}

static void test_no_counts_no_capabilities(struct script *s)
{
	g_assert_true(script_end_interval(s, 1000)->capabilities & CAPABILITY_BYTES);
	trace_syscalls(s, 1500, false);
	g_assert_false(script_end_interval(s, 2000)->capabilities &
		       (CAPABILITY_BYTES | CAPABILITY_MODES | CAPABILITY_FAULTS));
}

/* One sample covers 100 traced bytes, 50 untraced ones, and 20 traced ones in the next interval. */
static void test_bytes_count_once(struct script *s)
{
	script_thread(s, 1, 1, "reader");
	sample(s, (struct task_usage){ .tid = 1 });
	script_run(s, 1);
	transfer(s, "read", 100);
	trace_syscalls(s, 100, false);
	trace_syscalls(s, 200, true);
	script_end_interval(s, 1000);
	transfer(s, "read", 20);
	sample(s, (struct task_usage){ .tid = 1, .read_bytes = 170 });
	/* From here on the syscalls are exact, whatever else the kernel counts. */
	transfer(s, "recvfrom", 7);
	sample(s, (struct task_usage){ .tid = 1, .read_bytes = 9999 });
	script_end_interval(s, 2000);
	g_assert_cmpuint(counters_of(script_totals(s), "reader")->read_bytes, ==, 177);
}

static void test_listing_is_overtaken(struct script *s)
{
	trace_syscalls(s, 0, false);
	script_thread(s, 1, 1, "reader");
	sample(s, (struct task_usage){ .tid = 1 });
	script_run(s, 1);
	sample(s, (struct task_usage){ .tid = 1, .read_bytes = 200 });
	script_at(s, 100, EVENT_NO_CPU);
	sample(s, (struct task_usage){ .tid = 1, .read_bytes = 150 });
	script_at(s, 200, 0);
	sample(s, (struct task_usage){ .tid = 1, .read_bytes = 300 });
	g_assert_cmpuint(counters_of(script_end_interval(s, 1000), "reader")->read_bytes, ==, 300);
}

static void untimed_softirqs(struct script *s, uint64_t at_us, uint32_t count, uint32_t each_ns)
{
	script_at(s, at_us, 0);
	script_emit(s, (struct event){ .type = EVENT_UNTIMED_SOFTIRQS,
				       .softirqs = { SOFTIRQ_NET_RX, count, each_ns } });
}

/* A quarter of the time from 60 to 460 is softirqs. CPU 1 queues a thread behind them at 360. */
static void test_untimed_softirqs(struct script *s)
{
	script_thread(s, 1, 1, "sender");
	script_thread(s, 2, 2, "early");
	script_thread(s, 3, 3, "late");
	script_run(s, 1);
	script_at(s, 50, 1);
	script_wake(s, 2, 0);
	script_end_interval(s, 60);
	script_at(s, 360, 1);
	script_wake(s, 3, 0);
	untimed_softirqs(s, 460, 5, 20000);

	const struct snapshot *snapshot = script_end_interval(s, 500);
	const struct stat_entry *row = stat_table_labelled(&snapshot->irqs, "NET_RX");

	g_assert_true(row->count == 5 && row->time.count == 5 && snapshot->cpus[0].interrupts == 5);
	assert_us(row->time.total_ns, 100);
	assert_us(row->time.max_ns, 20);
	assert_us(snapshot->cpus[0].softirq_ns, 100);
	assert_us(counters_of(snapshot, "sender")->interrupted_ns, 100);
	assert_us(counters_of(snapshot, "sender")->user_ns, 340);
	assert_us(record_wait_ns(record_named(snapshot, "early"), REASON_IRQ, NULL), 100);
	assert_us(record_wait_ns(record_named(snapshot, "late"), REASON_IRQ, NULL), 25);
	assert_us(record_wait_ns(record_named(snapshot, "late"), REASON_CPU, "sender"), 115);
}

/* The first ones ran mostly before the interval's end, whose time has been charged. */
static void test_untimed_softirqs_are_charged_later(struct script *s)
{
	script_thread(s, 1, 1, "sender");
	script_run(s, 1);
	script_end_interval(s, 400);
	untimed_softirqs(s, 410, 5, 20000);
	untimed_softirqs(s, 900, 5, 20000);
	assert_us(script_end_interval(s, 1000)->cpus[0].softirq_ns, 200);
}

static void test_only_who_ran_is_untraced(struct script *s)
{
	static const char *const names[] = { "before", "asleep", "running", "during", "after" };

	for (int32_t tid = 1; tid <= 5; tid++)
		script_thread(s, tid, tid, names[tid - 1]);
	script_run(s, 1);
	script_switch(s, TASK_DEAD, 0);
	script_run(s, 2);
	script_enter(s, "read", 3, 0, 0);
	script_switch(s, TASK_SLEEPING, 0);
	script_run(s, 3);
	trace_syscalls(s, 1000, false);
	script_run(s, 4);
	trace_syscalls(s, 2000, true);
	script_run(s, 5);
	script_run(s, 2);
	script_exit(s, 42);
	script_end_interval(s, 3000);

	const struct snapshot *totals = script_totals(s);

	for (int i = 0; i < 5; i++)
		g_assert_cmpint(counters_of(totals, names[i])->untraced_runs != 0, ==,
				i == 2 || i == 3);
	g_assert_cmpuint(counters_of(totals, "asleep")->read_bytes, ==, 42);
}

static void sleep_in(struct script *s, int32_t tid, enum task_state state, const char *call,
		     struct sleep_event on)
{
	script_run(s, tid);

	struct switch_event sw = script_switch_event(s, state, 0);

	sw.syscall = script_syscall_id(s, call);
	sw.file_kind = on.file ? FILE_REGULAR : FILE_UNKNOWN;
	sw.args[0] = 128;
	sw.args[1] = 2;
	script_emit(s, (struct event){ .type = EVENT_SLEEP, .sleep = on });
	script_play_switch(s, sw);
}

static void test_file_of_a_block(struct script *s)
{
	trace_syscalls(s, 0, false);
	script_thread(s, 1, 1, "reader");
	script_open(s, 3, FILE_REGULAR, "/data");
	sleep_in(s, 1, TASK_BLOCKED, "read", (struct sleep_event){ .file = 4 });

	const struct stall *stall = script_end_interval(s, 50000)->stalls[0];

	g_assert_cmpuint(stall->reason, ==, REASON_DISK);
	g_assert_cmpstr(stall->file, ==, "/data");
	script_run(s, 1);
	script_switch(s, TASK_BLOCKED, 0);
	g_assert_null(script_end_interval(s, 200000)->stalls[0]->file);
}

/* The inner lock's holder releases it to the outer lock's holder, who releases that at once. */
static void test_address_of_a_lock(struct script *s)
{
	trace_syscalls(s, 0, false);
	script_thread(s, 1, 1, "inner");
	script_thread(s, 2, 1, "outer");
	script_thread(s, 3, 1, "victim");
	sleep_in(s, 3, TASK_SLEEPING, "futex", (struct sleep_event){ .futex = 0x10 });
	script_at(s, 10, 0);
	sleep_in(s, 2, TASK_SLEEPING, "futex", (struct sleep_event){ .futex = 0x20 });
	script_at(s, 30000, 0);
	script_run(s, 1);
	script_run(s, 2);
	script_wake(s, 3, 1);

	const struct stall *stall = script_end_interval(s, 30001)->stalls[0];

	g_assert_cmpstr(stall->victim.name, ==, "victim");
	g_assert_cmpstr(stall->culprits[0].by.name, ==, "outer");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/base-tier/listing-is-overtaken", test_listing_is_overtaken);
	script_add_test("/base-tier/untimed-softirqs", test_untimed_softirqs);
	script_add_test("/base-tier/untimed-softirqs-are-charged-later",
			test_untimed_softirqs_are_charged_later);
	script_add_test("/base-tier/counts-without-syscalls", test_counts_without_syscalls);
	script_add_test("/base-tier/no-counts-no-capabilities", test_no_counts_no_capabilities);
	script_add_test("/base-tier/bytes-count-once", test_bytes_count_once);
	script_add_test("/base-tier/only-who-ran-is-untraced", test_only_who_ran_is_untraced);
	script_add_test("/base-tier/file-of-a-block", test_file_of_a_block);
	script_add_test("/base-tier/address-of-a-lock", test_address_of_a_lock);
	return g_test_run();
}

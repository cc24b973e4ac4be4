/* SPDX-License-Identifier: MIT */
/* Threads' and CPUs' time, identities and loss, from synthetic events. */
#include "unit/lib/script.h"

static const struct thread_stats *stats_of(const struct snapshot *snapshot, const char *comm)
{
	return &record_named(snapshot, comm)->stats;
}

static void test_two_spinners(struct script *s)
{
	script_thread(s, 1, 1, "user");
	script_thread(s, 2, 2, "kernel");
	script_run(s, 2);
	script_enter(s, "getrandom", 0, 0, 0);
	script_wake(s, 1, 0);
	for (int i = 1; i < 10; i++) {
		script_at(s, i * 4000, 0);
		script_switch(s, TASK_RUNNABLE, i % 2 ? 1 : 2);
	}

	const struct snapshot *snapshot = script_end_interval(s, 40000);

	assert_us(stats_of(snapshot, "user")->counters.user_ns, 20000);
	assert_us(stats_of(snapshot, "user")->counters.wait_ns, 20000);
	assert_us(stats_of(snapshot, "kernel")->counters.system_ns, 20000);
	assert_us(stats_of(snapshot, "kernel")->counters.wait_ns, 20000);
	g_assert_cmpuint(stats_of(snapshot, "kernel")->counters.preemptions, ==, 5);
	assert_us(snapshot->cpus[0].system_ns, 20000);
	assert_us(snapshot->cpus[1].idle_ns, 40000);
}

static void test_idle_is_no_thread(struct script *s)
{
	script_thread(s, 1, 1, "hopper");
	for (int i = 0; i < 10; i++) {
		script_at(s, i * 1000, i % 2);
		script_run(s, 1);
		script_at(s, i * 1000 + 100, i % 2);
		script_switch(s, TASK_SLEEPING, 0);
	}

	const struct snapshot *snapshot = script_end_interval(s, 10000);

	g_assert_cmpuint(snapshot->record_count, ==, 1);
	g_assert_cmpuint(stats_of(snapshot, "hopper")->counters.preemptions, ==, 0);
	g_assert_cmpuint(stats_of(snapshot, "hopper")->latency.count, ==, 10);
	g_assert_cmpuint(snapshot->cpus[0].latency_max_ns, ==, 0);
	assert_us(snapshot->cpus[1].idle_ns, 9500);
}

static void test_wake_before_switch_out(struct script *s)
{
	script_thread(s, 1, 1, "racer");
	script_run(s, 1);
	script_at(s, 95, 1);
	script_wake(s, 1, 0);
	script_at(s, 100, 0);
	script_switch(s, TASK_SLEEPING, 0);
	script_at(s, 140, 0);
	script_switch(s, TASK_RUNNABLE, 1);

	const struct thread_stats *stats = stats_of(script_end_interval(s, 1000), "racer");

	assert_us(stats->latency.max_ns, 40);
	assert_us(stats->counters.wait_ns, 40);
	assert_us(stats->counters.sleep_ns, 0);
}

static void test_stale_early_wake(struct script *s)
{
	script_thread(s, 1, 1, "racer");
	script_run(s, 1);
	script_wake(s, 1, 0);
	script_at(s, 100, 0);
	script_switch(s, TASK_SLEEPING, 0);
	script_at(s, 50100, 0);
	script_run(s, 1);

	const struct thread_stats *stats = stats_of(script_end_interval(s, 60000), "racer");

	assert_us(stats->counters.sleep_ns, 50000);
	assert_us(stats->counters.wait_ns, 0);
}

static void test_switch_in_without_wake(struct script *s)
{
	script_thread(s, 1, 1, "surprise");
	script_at(s, 70000, 0);
	script_switch(s, TASK_RUNNABLE, 1);

	const struct snapshot *snapshot = script_end_interval(s, 100000);

	g_assert_cmpuint(stats_of(snapshot, "surprise")->latency.count, ==, 0);
	assert_us(stats_of(snapshot, "surprise")->counters.wait_ns, 0);
	g_assert_cmpuint(snapshot->stall_count, ==, 0);
}

static void test_never_switching(struct script *s)
{
	struct task_info info = script_task_info(1, 1, "hog");

	script_emit(s, (struct event){ .type = EVENT_CURRENT, .thread = &info });
	for (int i = 1; i <= 3; i++)
		assert_us(stats_of(script_end_interval(s, i * 1000000), "hog")->counters.user_ns,
			  1000000);
}

static void test_untraced_switch(struct script *s)
{
	script_thread(s, 1, 1, "believed");
	script_thread(s, 2, 2, "actual");
	script_run(s, 1);
	script_wake(s, 2, 0);
	script_at(s, 100, 0);
	script_enter(s, "getpid", 0, 0, 0);
	script_at(s, 400, 0);
	s->current[0] = 2;
	script_switch(s, TASK_SLEEPING, 0);

	const struct snapshot *snapshot = script_end_interval(s, 1000);
	const struct thread_stats *actual = stats_of(snapshot, "actual");

	assert_us(snapshot->cpus[0].unknown_ns, 300);
	assert_us(thread_counters_run_ns(&stats_of(snapshot, "believed")->counters), 100);
	assert_us(actual->counters.wait_ns, 100);
	assert_us(actual->counters.unknown_ns, 300);
	g_assert_cmpuint(actual->counters.switches, ==, 1);
	g_assert_cmpuint(actual->latency.count, ==, 0);
}

static void test_loss(struct script *s)
{
	struct task_info idle = task_info_of(0);

	script_thread(s, 1, 1, "waiter");
	script_thread(s, 2, 2, "elsewhere");
	script_thread(s, 3, 3, "vanished");
	script_run(s, 2);
	script_wake(s, 1, 1);
	script_at(s, 500, 1);
	script_emit(s, (struct event){ .type = EVENT_LOSS_BEGIN });
	script_at(s, 2000500, 1);
	script_emit(s, (struct event){ .type = EVENT_LOSS_END, .value = 12345 });
	script_emit(s, (struct event){ .type = EVENT_CURRENT, .thread = &idle });
	script_switch(s, TASK_RUNNABLE, 1);
	script_emit(s, (struct event){ .type = EVENT_LISTING, .value = false });
	script_emit(s, (struct event){ .type = EVENT_LISTING, .value = true });

	const struct snapshot *snapshot = script_end_interval(s, 3000000);
	const struct thread_stats *waiter = stats_of(snapshot, "waiter");

	g_assert_true(snapshot->incomplete && snapshot->lost_events == 12345);
	assert_us(waiter->counters.unknown_ns, 2000000);
	assert_us(waiter->counters.wait_ns, 500);
	g_assert_cmpuint(waiter->latency.count + snapshot->stall_count, ==, 0);
	assert_us(snapshot->cpus[1].unknown_ns, 2000000);
	assert_us(stats_of(snapshot, "elsewhere")->counters.user_ns, 3000000);
	g_assert_cmpint(record_named(snapshot, "vanished")->state, ==, STATE_EXITED);
	g_assert_cmpstr(snapshot->findings[0].kind, ==, "lost-events");
	g_assert_false(script_end_interval(s, 4000000)->incomplete);
}

static void test_no_call_spans_a_long_loss(struct script *s)
{
	struct task_info info = script_task_info(1, 1, "looper");

	script_thread(s, 1, 1, "looper");
	script_run(s, 1);
	script_enter(s, "pause", 0, 0, 0);
	script_switch(s, TASK_SLEEPING, 0);
	script_emit(s, (struct event){ .type = EVENT_LOSS_BEGIN });
	for (int i = 1; i <= 3; i++)
		script_end_interval(s, i * 1000000);
	script_emit(s, (struct event){ .type = EVENT_LOSS_END, .value = 9 });
	script_emit(s, (struct event){ .type = EVENT_CURRENT, .thread = &info });
	script_exit(s, 0);
	g_assert_null(stat_table_labelled(
		&stats_of(script_end_interval(s, 4000000), "looper")->stat_table, "pause"));
}

static void test_sleep_after_the_exit(struct script *s)
{
	script_thread(s, 1, 1, "closer");
	script_run(s, 1);
	script_enter(s, "close", 0, 0, 0);
	script_exit(s, 0);

	struct switch_event sw = script_switch_event(s, TASK_BLOCKED, 0);

	sw.syscall = script_syscall_id(s, "close");
	script_play_switch(s, sw);
	script_at(s, 100, 0);
	script_run(s, 1);
	assert_us(stats_of(script_end_interval(s, 1000), "closer")->counters.user_ns, 900);
}

static void test_nested_interrupts(struct script *s)
{
	script_thread(s, 1, 1, "under");
	script_run(s, 1);
	script_at(s, 10, 0);
	script_enter(s, "getpid", 0, 0, 0);
	script_at(s, 30, 0);
	script_irq_enter(s, IRQ_SOFT, 1);
	/* Two handlers on one shared line. */
	for (int at = 60; at < 160; at += 50) {
		script_at(s, at, 0);
		script_irq_enter(s, IRQ_HARD, 9);
		script_at(s, at + 50, 0);
		script_irq_exit(s, IRQ_HARD, 9);
	}
	script_at(s, 200, 0);
	script_irq_exit(s, IRQ_SOFT, 1);
	script_at(s, 205, 0);
	script_exit(s, 0);

	const struct snapshot *snapshot = script_end_interval(s, 1000);
	const struct thread_counters *counters = &stats_of(snapshot, "under")->counters;

	assert_us(counters->interrupted_ns, 170);
	assert_us(counters->system_ns, 25);
	assert_us(counters->user_ns, 805);
	assert_us(snapshot->cpus[0].irq_ns, 100);
	assert_us(snapshot->cpus[0].softirq_ns, 70);
	assert_us(stat_table_labelled(&snapshot->irqs, "TIMER")->time.total_ns, 70);
	assert_us(stat_table_labelled(&snapshot->irqs, "irq 9")->time.max_ns, 50);
}

static void test_exits_without_entries(struct script *s)
{
	script_thread(s, 1, 1, "late");
	script_run(s, 1);
	script_at(s, 300, 0);
	script_irq_exit(s, IRQ_SOFT, 1);
	script_at(s, 500, 0);
	script_exit(s, -2);

	const struct snapshot *snapshot = script_end_interval(s, 1000);
	const struct thread_stats *stats = stats_of(snapshot, "late");

	stat_table_for_each(entry, &stats->stat_table)
		g_assert_cmpint(stat_kind(entry), !=, STAT_SYSCALL);
	g_assert_cmpuint(snapshot->irqs.count + stats->counters.syscall_errors, ==, 0);
	assert_us(thread_counters_run_ns(&stats->counters), 1000);
}

static void test_exit_of_another_syscall(struct script *s)
{
	script_thread(s, 1, 1, "gappy");
	script_run(s, 1);
	script_enter(s, "getpid", 0, 0, 0);
	script_at(s, 500, 0);
	script_emit(s, (struct event){ .type = EVENT_SYSCALL_EXIT,
				       .result = { script_syscall_id(s, "pause"), -4, -1 } });

	const struct stat_entry *entry = stat_table_labelled(
		&stats_of(script_end_interval(s, 1000), "gappy")->stat_table, "getpid");

	g_assert_true(entry->syscall.calls == 1 && !entry->syscall.errors && !entry->time.count);
}

static void test_reused_tid(struct script *s)
{
	script_thread(s, 1, 1, "parent");
	script_run(s, 1);
	for (int i = 0; i < 2; i++) {
		script_at(s, i * 100, 0);
		script_fork(s, 50, 50, i ? "second" : "first");
		script_switch(s, TASK_RUNNABLE, 50);
		script_at(s, i * 100 + 10 + i, 0);
		script_switch(s, TASK_DEAD, 1);
	}

	const struct snapshot *snapshot = script_end_interval(s, 1000);

	assert_us(stats_of(snapshot, "first")->counters.user_ns, 10);
	assert_us(stats_of(snapshot, "second")->counters.user_ns, 11);
	g_assert_cmpuint(record_named(snapshot, "first")->identity.process_id, !=,
			 record_named(snapshot, "second")->identity.process_id);
}

/* The kernel trades the ids first, so the thread can be switched under its new one before exec. */
static void test_thread_takes_leaders_tid(struct script *s)
{
	script_thread(s, 10, 10, "leader");
	script_thread(s, 11, 10, "second");
	script_run(s, 10);
	script_emit(s, (struct event){ .type = EVENT_EXIT, .task.tid = 10 });
	script_switch(s, TASK_DEAD, 0);
	script_run(s, 11);
	script_at(s, 100, 0);
	s->current[0] = 10;
	script_switch(s, TASK_BLOCKED, 0);
	script_at(s, 200, 0);
	script_run(s, 10);
	script_emit(s, (struct event){ .type = EVENT_EXEC,
				       .exec = { 10, 11, "new-name\0\0\0\0\0\0\0" } });

	const struct snapshot *snapshot = script_end_interval(s, 1000);
	const struct thread_record *record = record_named(snapshot, "new-name");

	g_assert_cmpuint(snapshot->record_count, ==, 2);
	g_assert_true(record->identity.self.tid == 10 && record->identity.leader);
	assert_us(record->stats.counters.user_ns, 900);
	g_assert_cmpint(record_named(snapshot, "leader")->state, ==, STATE_EXITED);
}

static void sum_sleep(void *sum, const struct thread_record *record, bool idle)
{
	*(uint64_t *)sum += idle ? record->stats.counters.sleep_ns : 0;
}

static void test_idle_threads_cost_nothing(struct script *s)
{
	uint64_t sleep_ns = 0;

	for (int tid = 1; tid <= 2000; tid++)
		script_thread(s, tid, 1, tid == 7 ? "one" : "pool");
	script_end_interval(s, 1000000);
	script_end_interval(s, 2000000);

	const struct snapshot *snapshot = script_end_interval(s, 3000000);

	snapshot_for_each_thread(snapshot, sum_sleep, &sleep_ns);
	g_assert_cmpuint(sleep_ns, ==, 2000 * NS_PER_S);
	g_assert_cmpuint(snapshot->bytes, <, 2048);
	g_assert_cmpuint(snapshot->stall_count + snapshot->finding_count, ==, 0);
	script_at(s, 3500000, 0);
	script_run(s, 7);
	assert_us(stats_of(script_end_interval(s, 4000000), "one")->counters.sleep_ns, 500000);
	assert_us(stats_of(script_totals(s), "one")->counters.sleep_ns, 3500000);
}

static void test_listed_threads_start_idle(struct script *s)
{
	uint64_t first_ns = 0, total_ns = 0;

	for (int tid = 1; tid <= 2000; tid++)
		script_thread(s, tid, 1, tid == 7 ? "one" : "pool");
	script_emit(s, (struct event){ .type = EVENT_BEGIN });

	const struct snapshot *first = script_end_interval(s, 1000000);

	snapshot_for_each_thread(first, sum_sleep, &first_ns);
	g_assert_cmpuint(first->record_count, ==, 1);
	g_assert_cmpuint(first_ns, ==, 1999 * NS_PER_S);
	script_at(s, 1500000, 0);
	script_run(s, 7);
	script_end_interval(s, 2000000);

	const struct snapshot *totals = script_totals(s);

	snapshot_for_each_thread(totals, sum_sleep, &total_ns);
	g_assert_cmpuint(totals->record_count, ==, 2);
	g_assert_cmpuint(total_ns, ==, 2 * NS_PER_S * 1998);
	assert_us(stats_of(totals, "one")->counters.sleep_ns, 1500000);
}

static void test_exited_threads_are_folded(struct script *s)
{
	enum {
		BORN = 60000
	};
	uint64_t threads = 0, processes = 0, run_ns = 0, calls = 0;

	script_thread(s, 1, 1, "parent");
	script_run(s, 1);
	for (int i = 0; i < BORN; i++) {
		script_at(s, i * 100, 0);
		script_fork(s, 2 + i % 1000, 2 + i % 1000, i == 5 ? "busiest" : "true");
		script_switch(s, TASK_RUNNABLE, 2 + i % 1000);
		script_enter(s, "exit_group", 0, 0, 0);
		script_at(s, i * 100 + (i == 5 ? 90 : 10), 0);
		script_switch(s, TASK_DEAD, 1);
		if (i % 1000 == 999)
			snapshot_unref(state_end_interval(s->state, s->now_ns));
	}

	const struct snapshot *totals = script_totals(s);

	g_assert_true(totals->record_count > 20000 && totals->record_count < 22010);
	assert_us(stats_of(totals, "busiest")->counters.system_ns, 90);
	for (uint32_t i = 0; i < totals->record_count; i++) {
		const struct thread_record *record = totals->records[i];
		const struct stat_entry *entry =
			stat_table_labelled(&record->stats.stat_table, "exit_group");

		if (!g_str_equal(record->identity.process_comm, "true"))
			continue;
		threads += record->threads;
		processes += record->folded ? record->processes : 1;
		run_ns += thread_counters_run_ns(&record->stats.counters);
		calls += entry ? entry->syscall.calls : 0;
	}
	g_assert_true(threads == BORN - 1 && processes == BORN - 1 && calls == BORN - 1);
	assert_us(run_ns, (BORN - 1) * 10);
}

static void test_cpu_goes_and_returns(struct script *s)
{
	script_at(s, 300, 1);
	script_emit(s, (struct event){ .type = EVENT_CPU, .value = false });
	assert_us(script_end_interval(s, 1000)->cpus[1].idle_ns, 300);
	g_assert_cmpuint(script_end_interval(s, 2000)->cpu_count, ==, 1);
	script_at(s, 2600, 1);
	script_irq_enter(s, IRQ_SOFT, 1);
	assert_us(script_end_interval(s, 3000)->cpus[1].softirq_ns, 400);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/sched/two-spinners", test_two_spinners);
	script_add_test("/sched/idle-is-no-thread", test_idle_is_no_thread);
	script_add_test("/sched/wake-before-switch-out", test_wake_before_switch_out);
	script_add_test("/sched/stale-early-wake", test_stale_early_wake);
	script_add_test("/sched/switch-in-without-wake", test_switch_in_without_wake);
	script_add_test("/sched/never-switching", test_never_switching);
	script_add_test("/sched/untraced-switch", test_untraced_switch);
	script_add_test("/sched/loss", test_loss);
	script_add_test("/sched/no-call-spans-a-long-loss", test_no_call_spans_a_long_loss);
	script_add_test("/cpu/sleep-after-the-exit", test_sleep_after_the_exit);
	script_add_test("/cpu/nested-interrupts", test_nested_interrupts);
	script_add_test("/cpu/exits-without-entries", test_exits_without_entries);
	script_add_test("/cpu/exit-of-another-syscall", test_exit_of_another_syscall);
	script_add_test("/cpu/goes-and-returns", test_cpu_goes_and_returns);
	script_add_test("/identity/reused-tid", test_reused_tid);
	script_add_test("/identity/thread-takes-leaders-tid", test_thread_takes_leaders_tid);
	script_add_test("/memory/idle-threads", test_idle_threads_cost_nothing);
	script_add_test("/memory/listed-threads", test_listed_threads_start_idle);
	script_add_test("/memory/exited-threads", test_exited_threads_are_folded);
	return g_test_run();
}

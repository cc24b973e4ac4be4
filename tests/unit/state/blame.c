/* SPDX-License-Identifier: MIT */
/* Culprits, wakers, stalls and findings, from synthetic events. */
#include <sched.h>
#include <string.h>

#include "unit/lib/script.h"

#define TIMER 236

static void tick(struct script *s, uint64_t at_us, int32_t woken)
{
	script_at(s, at_us, 0);
	script_irq_enter(s, IRQ_VECTOR, TIMER);
	script_at(s, at_us + 2, 0);
	if (woken)
		script_wake(s, woken, 0);
	script_at(s, at_us + 5, 0);
	script_irq_exit(s, IRQ_VECTOR, TIMER);
}

static void assert_culprit(const struct stall *stall, int at, const char *name, uint64_t us)
{
	g_assert_cmpstr(stall->culprits[at].by.name, ==, name);
	assert_us(stall->culprits[at].ns, us);
}

static void test_two_culprits(struct script *s)
{
	script_name(s, NAME_IRQ, name_irq_id(IRQ_VECTOR, TIMER), "local_timer");
	script_thread(s, 812, 812, "audio");
	script_thread(s, 2, 2, "backup");
	script_thread(s, 3, 3, "gzip");
	script_run(s, 2);
	for (int ms = 0; ms < 60; ms++) {
		if (ms == 30) {
			const struct stall *open = script_end_interval(s, 30000)->stalls[0];

			g_assert_true(open->ongoing && open->duration_ns == 29998 * NS_PER_US);
		} else if (ms == 45) {
			script_at(s, 45000, 0);
			script_wake(s, 3, 0);
			script_switch(s, TASK_DEAD, 3);
		}
		tick(s, ms * 1000, ms ? 0 : 812);
	}
	script_at(s, 60000, 0);
	script_switch(s, TASK_DEAD, 812);
	script_end_interval(s, 100000);
	script_end_interval(s, 200000);

	const struct snapshot *totals = script_totals(s);
	const struct stall *stall = totals->stalls[0];

	g_assert_cmpuint(totals->stall_count, ==, 1);
	assert_us(stall->duration_ns, 59998);
	assert_us(stall->irq_latency_ns, 60000);
	assert_culprit(stall, 0, "backup", 45000 - 45 * 5);
	assert_culprit(stall, 1, "gzip", 15000 - 15 * 5);
	assert_culprit(stall, 2, "local_timer", 298);
	g_assert_true(stall->timeline[1] == 0 && stall->timeline[46] == 0 &&
		      stall->timeline[49] == 1);
	assert_us(record_wait_ns(record_named(totals, "audio"), REASON_IRQ, "local_timer"), 298);
	g_assert_cmpstr(
		finding_text(totals, "long-wait"), ==,
		"audio (812) waited 60 ms for CPU 0, behind backup (2) 44.8 ms and gzip (3) 14.9 ms");
}

static void test_migration(struct script *s)
{
	script_thread(s, 1, 1, "victim");
	script_thread(s, 2, 2, "here");
	script_run(s, 2);
	script_wake(s, 1, 0);
	script_at(s, 3000, 1);
	script_emit(s, (struct event){ .type = EVENT_MIGRATE, .task = { 1, 1, NULL } });
	script_at(s, 3040, 1);
	script_switch(s, TASK_RUNNABLE, 1);

	const struct snapshot *snapshot = script_end_interval(s, 5000);
	const struct thread_record *victim = record_named(snapshot, "victim");

	g_assert_true(snapshot->stalls[0]->victim.tid == 1 && snapshot->stalls[0]->cpu == 0);
	assert_us(record_wait_ns(victim, REASON_CPU, "here"), 3000);
	assert_us(record_wait_ns(victim, REASON_IDLE_EXIT, NULL), 40);
}

/* The waker's own CPU can pull the thread away much later, which is no placement. */
static void test_late_migration_by_waker(struct script *s)
{
	script_thread(s, 1, 1, "victim");
	script_thread(s, 2, 2, "here");
	script_run(s, 2);
	script_wake(s, 1, 0);
	script_at(s, 3000, 0);
	script_emit(s, (struct event){ .type = EVENT_MIGRATE, .task = { 1, 1, NULL } });
	script_at(s, 3040, 1);
	script_switch(s, TASK_RUNNABLE, 1);
	assert_us(record_wait_ns(record_named(script_end_interval(s, 5000), "victim"), REASON_CPU,
				 "here"),
		  3000);
}

static void test_wait_outlasts_the_timeline(struct script *s)
{
	script_thread(s, 1, 1, "victim");
	script_thread(s, 2, 2, "ping");
	script_thread(s, 3, 3, "pong");
	script_wake(s, 1, 0);
	script_run(s, 2);
	for (int i = 1; i <= 100000; i++) {
		script_at(s, i * 5, 0);
		script_wake(s, 2 + i % 2, 0);
		script_switch(s, TASK_SLEEPING, i < 100000 ? 2 + i % 2 : 1);
	}

	const struct thread_record *victim = record_named(script_end_interval(s, 500000), "victim");

	assert_us(record_wait_ns(victim, REASON_CPU, "ping"), 250000);
	assert_us(record_wait_ns(victim, REASON_CPU, "pong"), 250000);
}

static void test_long_queue_is_bounded(struct script *s)
{
	for (int tid = 1; tid <= 1000; tid++) {
		script_thread(s, tid, tid, "runner");
		script_wake(s, tid, 0);
	}
	for (int i = 0; i < 200000; i++) {
		script_at(s, i * 5, 0);
		script_switch(s, TASK_RUNNABLE, 1 + i % 1000);
	}

	const struct snapshot *snapshot = script_end_interval(s, 1000000);

	g_assert_cmpuint(snapshot->stall_count, <=, 64);
	for (uint32_t i = 0; i < snapshot->record_count; i++) {
		const struct thread_record *record = snapshot->records[i];

		assert_us(record_wait_ns(record, REASON_CPU, NULL), 999000);
		g_assert_cmpuint(record->stats.stat_table.count, <=, 256);
	}
}

static void test_throttling(struct script *s)
{
	script_name(s, NAME_CGROUP, 5, "/limited/child");
	for (int tid = 1; tid <= 3; tid++)
		script_thread(s, tid, tid,
			      tid == 1	 ? "spinner"
			      : tid == 2 ? "sibling"
					 : "neighbour");
	for (int tid = 1; tid <= 2; tid++)
		script_emit(s, (struct event){ .type = EVENT_CGROUP, .cgroup = { tid, true, 5 } });
	script_run(s, 1);
	script_wake(s, 2, 0);
	script_at(s, 8000, 0);
	script_wake(s, 3, 0);

	struct switch_event sw = script_switch_event(s, TASK_RUNNABLE, 3);

	sw.flags = SWITCH_THROTTLED;
	script_play_switch(s, sw);
	script_at(s, 100000, 0);
	script_switch(s, TASK_SLEEPING, 1);

	const struct snapshot *snapshot = script_end_interval(s, 100000);
	const struct thread_record *spinner = record_named(snapshot, "spinner");

	assert_us(spinner->stats.counters.throttled_ns, 92000);
	assert_us(record_wait_ns(spinner, REASON_THROTTLED, NULL), 92000);
	assert_us(record_wait_ns(spinner, REASON_CPU, NULL), 0);
	assert_us(record_named(snapshot, "sibling")->stats.counters.throttled_ns, 92000);
	assert_us(record_wait_ns(record_named(snapshot, "sibling"), REASON_CPU, "spinner"), 8000);
	g_assert_nonnull(strstr(finding_text(snapshot, "throttled"),
				"92 ms of 100 ms by the CPU quota on or above /limited/child"));
	g_assert_null(finding_text(snapshot, "long-wait"));
}

static void test_quota_under_cgroup_v1(struct script *s)
{
	script_name(s, NAME_CGROUP, 1, "/");
	for (int tid = 1; tid <= 3; tid++) {
		script_thread(s, tid, tid, tid == 3 ? "bystander" : "other");
		script_emit(s, (struct event){ .type = EVENT_CGROUP, .cgroup = { tid, true, 1 } });
		script_wake(s, tid, 0);
	}
	script_switch(s, TASK_RUNNABLE, 1);

	struct switch_event sw = script_switch_event(s, TASK_RUNNABLE, 2);

	sw.flags = SWITCH_THROTTLED;
	script_play_switch(s, sw);
	assert_us(record_wait_ns(record_named(script_end_interval(s, 9000), "bystander"),
				 REASON_CPU, "other"),
		  9000);
}

static void test_woken_into_a_quota(struct script *s)
{
	script_thread(s, 1, 1, "sleeper");
	script_wake(s, 1, 0);
	script_emit(s, (struct event){ .type = EVENT_THROTTLE, .task.tid = 1 });
	script_at(s, 50000, 0);
	script_switch(s, TASK_RUNNABLE, 1);
	assert_us(
		record_named(script_end_interval(s, 60000), "sleeper")->stats.counters.throttled_ns,
		50000);
}

static void sleep_in(struct script *s, int32_t tid, const char *comm, const char *call, int32_t op,
		     int32_t value)
{
	script_thread(s, tid, tid, comm);
	script_run(s, tid);
	script_open(s, 3, g_str_equal(call, "recvmsg") ? FILE_SOCKET : FILE_PIPE, "x");
	script_enter(s, call, 3, op, value);
	script_switch(s, TASK_SLEEPING, 0);
}

static void test_chain(struct script *s)
{
	static const char *const names[] = { "holder", "proxy", "worker", "backend" };
	static const uint8_t reasons[] = { REASON_PIPE, REASON_NETWORK, REASON_POLL, REASON_TIMER };

	sleep_in(s, 1, "client", "futex", 128, 2);
	sleep_in(s, 2, "holder", "read", 0, 0);
	sleep_in(s, 3, "proxy", "recvmsg", 0, 0);
	sleep_in(s, 4, "worker", "epoll_wait", 0, 0);
	sleep_in(s, 5, "backend", "nanosleep", 0, 0);
	sleep_in(s, 6, "pool", "futex", 393, 0);
	tick(s, 50000, 5);
	for (int tid = 5; tid > 1; tid--) {
		script_switch(s, TASK_SLEEPING, tid);
		script_wake(s, tid - 1, 0);
	}

	const struct snapshot *snapshot = script_end_interval(s, 50005);
	const struct stall *stall = snapshot->stalls[0];

	g_assert_true(snapshot->stall_count == 1 && stall->kind == STALL_LOCK &&
		      stall->chain_length == 5);
	assert_culprit(stall, 0, "holder", 50005);
	for (int i = 0; i < 4; i++) {
		g_assert_cmpstr(stall->chain[i].name, ==, names[i]);
		g_assert_cmpint(stall->chain_reasons[i], ==, reasons[i]);
	}
	g_assert_cmpint(stall->chain[4].kind, ==, ACTOR_VECTOR);
	assert_us(record_wait_ns(record_named(snapshot, "pool"), REASON_FUTEX, NULL), 50005);
}

static void test_who_wakes_from_a_softirq(struct script *s)
{
	sleep_in(s, 1, "local", "recvmsg", 0, 0);
	sleep_in(s, 2, "remote", "recvmsg", 0, 0);
	sleep_in(s, 4, "steered", "recvmsg", 0, 0);
	script_thread(s, 3, 3, "sender");
	script_run(s, 3);
	for (int tid = 1; tid <= 4; tid *= 2) {
		script_at(s, tid * 100, 0);
		if (tid > 1) {
			script_irq_enter(s, tid == 2 ? IRQ_HARD : IRQ_VECTOR, 31);
			script_irq_exit(s, tid == 2 ? IRQ_HARD : IRQ_VECTOR, 31);
		}
		script_irq_enter(s, IRQ_SOFT, SOFTIRQ_NET_RX);
		script_wake(s, tid, 1);
		script_irq_exit(s, IRQ_SOFT, SOFTIRQ_NET_RX);
	}

	const struct snapshot *snapshot = script_end_interval(s, 1000);

	assert_us(record_wait_ns(record_named(snapshot, "local"), REASON_NETWORK, "sender"), 100);
	assert_us(record_wait_ns(record_named(snapshot, "remote"), REASON_NETWORK, "NET_RX"), 200);
	assert_us(record_wait_ns(record_named(snapshot, "steered"), REASON_NETWORK, "NET_RX"), 400);
}

static void test_stuck(struct script *s)
{
	script_thread(s, 9, 9, "nfs-user");
	script_run(s, 9);
	script_open(s, 3, FILE_REGULAR, "/mnt/far");
	script_enter(s, "read", 3, 0, 0);
	script_switch(s, TASK_BLOCKED, 0);
	g_assert_null(finding_text(script_end_interval(s, 500000), "stuck"));
	g_assert_cmpstr(finding_text(script_end_interval(s, 3000000), "stuck"), ==,
			"nfs-user (9) has been stuck uninterruptible for 3 s on /mnt/far");
}

static void test_starvation_beside_an_idle_cpu(struct script *s)
{
	struct task_info hog = script_task_info(2, 2, "rt-hog"),
			 victim = script_task_info(1, 1, "victim");

	hog.policy = SCHED_FIFO;
	hog.prio = 49;
	victim.affinity = "0";
	script_emit(s, (struct event){ .type = EVENT_THREAD, .thread = &hog });
	script_emit(s, (struct event){ .type = EVENT_THREAD, .thread = &victim });
	script_run(s, 2);
	script_wake(s, 1, 0);

	const struct snapshot *snapshot = script_end_interval(s, 1000000);

	g_assert_cmpstr(
		snapshot->findings[0].text, ==,
		"real-time thread rt-hog (2), SCHED_FIFO 50, kept victim (1) off the CPU for 1 s of 1 s");
	g_assert_cmpstr(
		finding_text(snapshot, "imbalance"), ==,
		"CPU 0 is saturated while CPU 1 is 100% idle: victim (1) waited 100% of the time, with affinity 0");
}

static void test_storm_reclaim_and_steal(struct script *s)
{
	script_thread(s, 1, 1, "hungry");
	script_name(s, NAME_IRQ, 31, "eth0");
	script_at(s, 0, 1);
	script_emit(s, (struct event){ .type = EVENT_STEAL, .value = 7 * NS_PER_S });
	script_run(s, 1);
	script_emit(s, (struct event){ .type = EVENT_RECLAIM_BEGIN });
	for (int i = 0; i < 1000; i++) {
		script_at(s, i * 1000, 0);
		script_irq_enter(s, IRQ_HARD, 31);
		script_at(s, i * 1000 + 400, 0);
		script_irq_exit(s, IRQ_HARD, 31);
	}
	script_at(s, 999500, 1);
	script_emit(s, (struct event){ .type = EVENT_STEAL, .value = 7300 * NS_PER_MS });

	const struct snapshot *snapshot = script_end_interval(s, 1000000);

	g_assert_cmpstr(
		finding_text(snapshot, "irq-storm"), ==,
		"CPU 0 spent 40% of its time in 1000 interrupts a second, mostly irq 31 eth0");
	g_assert_cmpstr(finding_text(snapshot, "steal"), ==,
			"the hypervisor took 30% of CPU 1's time for others");
	g_assert_true(g_str_has_prefix(finding_text(snapshot, "reclaim"),
				       "hungry (1) was held up for 1 s"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/blame/two-culprits", test_two_culprits);
	script_add_test("/blame/migration", test_migration);
	script_add_test("/blame/late-migration-by-waker", test_late_migration_by_waker);
	script_add_test("/blame/wait-outlasts-the-timeline", test_wait_outlasts_the_timeline);
	script_add_test("/blame/long-queue-is-bounded", test_long_queue_is_bounded);
	script_add_test("/blame/throttling", test_throttling);
	script_add_test("/blame/quota-under-cgroup-v1", test_quota_under_cgroup_v1);
	script_add_test("/blame/woken-into-a-quota", test_woken_into_a_quota);
	script_add_test("/wakers/chain", test_chain);
	script_add_test("/wakers/softirq", test_who_wakes_from_a_softirq);
	script_add_test("/findings/stuck", test_stuck);
	script_add_test("/findings/starvation", test_starvation_beside_an_idle_cpu);
	script_add_test("/findings/storm-reclaim-steal", test_storm_reclaim_and_steal);
	return g_test_run();
}

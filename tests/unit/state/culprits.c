/* SPDX-License-Identifier: MIT */
/* Who is blamed for a lock, what ends a sleep, and culprits that are many threads of one command.
 */
#include "unit/lib/script.h"

#define FUTEX_WAIT_PRIVATE 128
#define FUTEX_WAKE_PRIVATE 129
#define MUTEX 0x1000
#define OTHER_MUTEX 0x2000
#define TIMER_VECTOR 236

/* Each of these runs a thread on CPU 0, which is idle before and after. */
static void wait_in(struct script *s, uint64_t at_us, int32_t tid, const char *call,
		    int32_t address)
{
	script_at(s, at_us, 0);
	script_run(s, tid);
	script_enter(s, call, address, FUTEX_WAIT_PRIVATE, 2);
	script_switch(s, TASK_SLEEPING, 0);
}

/* `tid` is running, or has been woken already. */
static void wake_from(struct script *s, uint64_t at_us, int32_t tid, const char *call, int32_t next)
{
	script_at(s, at_us, 0);
	script_run(s, tid);
	script_enter(s, call, MUTEX, FUTEX_WAKE_PRIVATE, 1);
	script_wake(s, next, 1);
	script_exit(s, 0);
	script_enter(s, "nanosleep", 0, 0, 0);
	script_switch(s, TASK_SLEEPING, 0);
}

static void add_threads(struct script *s, int32_t pid, int count)
{
	for (int32_t tid = pid; tid < pid + count; tid++) {
		g_autofree char *name = g_strdup_printf("t%d", tid);

		script_thread(s, tid, pid, name);
	}
}

static const struct stall *stall_of(const struct snapshot *snapshot, int32_t tid,
				    enum stall_kind kind)
{
	for (uint32_t i = 0; i < snapshot->stall_count; i++)
		if (snapshot->stalls[i]->victim.tid == tid && snapshot->stalls[i]->kind == kind)
			return snapshot->stalls[i];
	g_error("thread %d has no such stall", tid);
}

static void assert_share(const struct share *share, const char *name, uint64_t us)
{
	g_assert_cmpstr(share->by.name, ==, name);
	assert_us(share->ns, us);
}

/* Thread 1 holds the lock for 30 ms. Then 40 waiters pass it on, 10 us apart. */
static void check_convoy(struct script *s, const char *call)
{
	add_threads(s, 1, 41);
	for (int32_t tid = 2; tid <= 41; tid++)
		wait_in(s, 0, tid, call, MUTEX);
	for (int32_t tid = 1; tid <= 40; tid++)
		wake_from(s, 30000 + 10 * (tid - 1), tid, call, tid + 1);

	const struct snapshot *snapshot = script_end_interval(s, 31000);
	const struct stall *third = stall_of(snapshot, 4, STALL_LOCK);
	const struct stall *last = stall_of(snapshot, 41, STALL_LOCK);

	g_assert_cmpuint(third->culprit_count, ==, 3);
	assert_share(&third->culprits[0], "t1", 30000);
	assert_share(&third->culprits[1], "t2", 10);
	g_assert_cmpstr(third->chain[0].name, ==, "t3");
	g_assert_cmpuint(last->culprit_count, ==, 2);
	assert_share(&last->culprits[0], "t1", 30000);
	g_assert_cmpuint(last->culprits[0].by.kind, ==, ACTOR_THREAD);
	g_assert_cmpuint(last->culprits[1].by.kind, ==, ACTOR_COMMAND);
	g_assert_true(last->timeline[0] == 0 && last->timeline[STALL_CELLS - 1] == 1);
}

static void test_mutex_convoy(struct script *s)
{
	check_convoy(s, "futex");
}

static void test_file_lock_convoy(struct script *s)
{
	check_convoy(s, "flock");
}

/* Thread 4 takes the lock without ever waiting, before the thread that was woken for it. */
static void test_lock_taken_out_of_turn(struct script *s)
{
	add_threads(s, 1, 4);
	wait_in(s, 0, 2, "futex", MUTEX);
	wait_in(s, 0, 3, "futex", MUTEX);
	wake_from(s, 40000, 1, "futex", 2);
	wait_in(s, 40010, 2, "futex", MUTEX);
	wake_from(s, 50000, 4, "futex", 3);

	const struct stall *stall = stall_of(script_end_interval(s, 50001), 3, STALL_LOCK);

	assert_share(&stall->culprits[0], "t1", 40000);
	assert_share(&stall->culprits[1], "t4", 10000);
}

/* Thread 2 holds one lock while it waits for another, which is no handing on. */
static void test_nested_locks(struct script *s)
{
	add_threads(s, 1, 3);
	wait_in(s, 0, 2, "futex", OTHER_MUTEX);
	wait_in(s, 0, 3, "futex", MUTEX);
	wake_from(s, 30000, 1, "futex", 2);
	wake_from(s, 30100, 2, "futex", 3);

	const struct stall *stall = stall_of(script_end_interval(s, 30101), 3, STALL_LOCK);

	assert_share(&stall->culprits[0], "t2", 30100);
	g_assert_cmpstr(stall->chain[1].name, ==, "t1");
}

static void test_signal_or_exit_is_no_release(struct script *s)
{
	add_threads(s, 1, 5);
	script_thread(s, 9, 9, "stranger");
	for (int32_t tid = 2; tid <= 4; tid++)
		wait_in(s, 0, tid, "futex", MUTEX);
	wait_in(s, 0, 5, "flock", 3);
	wake_from(s, 200000, 1, "exit_group", 2);
	wake_from(s, 200000, 9, "kill", 3);
	script_emit(s, (struct event){ .type = EVENT_SIGNALLED, .task.tid = 4 });
	wake_from(s, 200000, 9, "write", 4);
	/* But the exit of another process does release its file locks. */
	wake_from(s, 200000, 9, "exit_group", 5);

	const struct snapshot *snapshot = script_end_interval(s, 200001);

	for (int32_t tid = 2; tid <= 4; tid++) {
		g_assert_cmpuint(stall_of(snapshot, tid, STALL_LOCK)->culprits[0].by.kind, ==,
				 ACTOR_SIGNAL);
		g_assert_cmpuint(stall_of(snapshot, tid, STALL_LOCK)->chain_length, ==, 1);
	}
	assert_us(record_wait_ns(record_named(snapshot, "t2"), REASON_LOCK, "signal"), 200000);
	assert_share(&stall_of(snapshot, 5, STALL_LOCK)->culprits[0], "stranger", 200000);
}

static void test_timeouts(struct script *s)
{
	script_name(s, NAME_IRQ, name_irq_id(IRQ_VECTOR, TIMER_VECTOR), "local_timer");
	add_threads(s, 1, 4);
	wait_in(s, 0, 1, "futex", MUTEX);
	wait_in(s, 0, 2, "epoll_wait", 3);
	wait_in(s, 0, 3, "nanosleep", 0);
	wait_in(s, 0, 4, "poll", 0);
	script_at(s, 20000, 0);
	script_irq_enter(s, IRQ_VECTOR, TIMER_VECTOR);
	script_emit(s, (struct event){ .type = EVENT_SIGNALLED, .task.tid = 4 });
	for (int32_t tid = 1; tid <= 4; tid++)
		script_wake(s, tid, 1);
	script_irq_exit(s, IRQ_VECTOR, TIMER_VECTOR);

	const struct snapshot *snapshot = script_end_interval(s, 20001);

	assert_share(&stall_of(snapshot, 1, STALL_LOCK)->culprits[0], "timed out", 20000);
	assert_us(record_wait_ns(record_named(snapshot, "t2"), REASON_POLL, "timed out"), 20000);
	assert_us(record_wait_ns(record_named(snapshot, "t3"), REASON_TIMER, "local_timer"), 20000);
	assert_us(record_wait_ns(record_named(snapshot, "t4"), REASON_POLL, "signal"), 20000);
}

/* With no interrupts in a trace, a timer's wake-up seems to come from whoever is on the CPU. */
static void test_bystander_in_user_mode(struct script *s)
{
	add_threads(s, 1, 2);
	wait_in(s, 0, 2, "futex", MUTEX);
	script_run(s, 1);
	script_enter(s, "getpid", 0, 0, 0);
	script_exit(s, 1);
	script_at(s, 20000, 0);
	script_wake(s, 2, 1);
	g_assert_cmpuint(
		stall_of(script_end_interval(s, 20001), 2, STALL_LOCK)->culprits[0].by.kind, ==,
		ACTOR_NONE);
}

static void note_stopped(void *context, const struct thread_record *record, bool idle)
{
	/* A stop that was seen to begin is followed, since it grows into a stall. */
	g_assert_true(idle == (record->identity.self.tid == 2));
	g_assert_cmpuint(record->state, ==, STATE_STOPPED);
	assert_us(record_wait_ns(record, REASON_STOPPED, NULL), 1000);
	assert_us(record->stats.counters.sleep_ns, 1000);
	++*(int *)context;
}

static void test_stopped(struct script *s)
{
	struct task_info listed = script_task_info(2, 2, "listed");
	int count = 0;

	listed.state = TASK_STOPPED;
	script_emit(s, (struct event){ .type = EVENT_THREAD, .thread = &listed });
	script_thread(s, 1, 1, "job");
	script_run(s, 1);
	script_switch(s, TASK_STOPPED, 0);
	g_assert_cmpuint(record_named(script_end_interval(s, 1000), "job")->state, ==,
			 STATE_STOPPED);
	snapshot_for_each_thread(script_end_interval(s, 2000), note_stopped, &count);
	g_assert_cmpint(count, ==, 2);
	script_wake(s, 1, 0);
	g_assert_cmpuint(record_named(script_end_interval(s, 2001), "job")->state, ==,
			 STATE_WAITING);
}

/* The victim, a bystander and `count` threads of the command t100 take turns on one CPU. */
static const struct snapshot *take_turns(struct script *s, int count, int rounds, uint64_t turn_us)
{
	uint64_t now_us = 0;

	script_thread(s, 1, 1, "victim");
	script_thread(s, 2, 2, "bystander");
	add_threads(s, 100, count);
	script_run(s, 1);
	for (int round = 0; round < rounds; round++) {
		script_run(s, 2);
		script_at(s, now_us += 2 * turn_us, 0);
		for (int32_t tid = 100; tid < 100 + count; tid++) {
			script_run(s, tid);
			script_at(s, now_us += turn_us, 0);
		}
		script_run(s, 1);
	}
	return script_end_interval(s, now_us);
}

static void check_crowd(struct script *s, int count, int rounds, uint64_t turn_us)
{
	const struct snapshot *snapshot = take_turns(s, count, rounds, turn_us);
	const struct thread_record *victim = record_named(snapshot, "victim");
	uint64_t crowd_ns = 0;

	stat_table_for_each(entry, &victim->stats.stat_table)
		if (stat_kind(entry) == STAT_WAIT && !g_strcmp0(entry->wait.command, "t100"))
			crowd_ns += entry->time.total_ns;
	assert_us(crowd_ns, turn_us * count * rounds);
	assert_us(record_wait_ns(victim, REASON_CPU, "bystander"), 2 * turn_us * rounds);

	const struct stall *stall = stall_of(snapshot, 1, STALL_WAIT);

	g_assert_cmpuint(stall->command_count, ==, 2);
	assert_share(&stall->commands[0], "t100", turn_us * count);
	g_assert_cmpuint(stall->commands[0].by.kind, ==, ACTOR_COMMAND);
	assert_share(&stall->commands[1], "bystander", 2 * turn_us);
	g_assert_cmpint(stall->commands[1].by.tid, ==, 2);
	g_assert_cmpuint(stall->culprit_count, ==, count < STALL_CULPRITS ? count + 1 : 2);
}

static void test_3_threads(struct script *s)
{
	check_crowd(s, 3, 2, 1000);
}

static void test_12_threads(struct script *s)
{
	check_crowd(s, 12, 5, 1000);
}

/* The turns are short and many, so that the credit for walking thread by thread runs out. */
static void test_200_threads(struct script *s)
{
	check_crowd(s, 200, 100, 10);
}

static void test_stalls_left_out(struct script *s)
{
	const struct snapshot *snapshot = take_turns(s, 1, 8, 1000);

	/* The victim and the bystander wait 8 times. The third has only just begun its 8th. */
	g_assert_cmpuint(snapshot->stall_count, ==, 15);
	g_assert_cmpuint(snapshot->left_out[LEFT_OUT_STALLS], ==, 8 + 8 + 7 - 15);
	g_assert_cmpuint(script_totals(s)->left_out[LEFT_OUT_STALLS], ==, 8 + 8 + 7 - 15);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/locks/mutex-convoy", test_mutex_convoy);
	script_add_test("/locks/file-lock-convoy", test_file_lock_convoy);
	script_add_test("/locks/taken-out-of-turn", test_lock_taken_out_of_turn);
	script_add_test("/locks/nested", test_nested_locks);
	script_add_test("/wakers/signal-or-exit-is-no-release", test_signal_or_exit_is_no_release);
	script_add_test("/wakers/timeouts", test_timeouts);
	script_add_test("/wakers/bystander-in-user-mode", test_bystander_in_user_mode);
	script_add_test("/states/stopped", test_stopped);
	script_add_test("/commands/3-threads", test_3_threads);
	script_add_test("/commands/12-threads", test_12_threads);
	script_add_test("/commands/200-threads", test_200_threads);
	script_add_test("/stalls/left-out", test_stalls_left_out);
	return g_test_run();
}

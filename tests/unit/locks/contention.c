/* SPDX-License-Identifier: MIT */
/* Waits for locks, their holders, deadlocks and pauses, on synthetic events. Times are in ms. */
#include <string.h>

#include "unit/lib/script.h"
#include "state/locks/known_locks.h"

enum {
	MAIN = 10,
	RELOADER,
	WORKER,
	WORKER_2,
	WORKER_3,
	OTHER_PROCESS = 20
};

#define LOCK_A 0x7f0000001000
#define LOCK_B 0x7f0000002000
#define FUTEX_WAIT_PRIVATE 128
#define FUTEX_WAIT_BITSET_PRIVATE 137

#define assert_ms(actual_ns, expected_ms) g_assert_cmpuint(actual_ns, ==, (expected_ms)*NS_PER_MS)

static void begin(struct script *script)
{
	const uint32_t capabilities = CAPABILITY_LOCK_OWNERS | CAPABILITY_KERNEL_LOCKS;

	script_emit(script, (struct event){ .type = EVENT_CAPTURE,
					    .capture.capabilities =
						    (SCRIPT_CAPABILITIES & ~CAPABILITY_SYSCALLS) |
						    capabilities });
	script_thread(script, MAIN, MAIN, "shop");
	script_thread(script, RELOADER, MAIN, "reloader");
	script_thread(script, WORKER, MAIN, "worker-1");
	script_thread(script, WORKER_2, MAIN, "worker-2");
	script_thread(script, WORKER_3, MAIN, "worker-3");
	script_thread(script, OTHER_PROCESS, OTHER_PROCESS, "backup");
}

/* Runs the thread on CPU 0. If it was asleep, nobody is seen to wake it. */
static void run(struct script *script, uint64_t ms, int32_t tid)
{
	script_at(script, ms * 1000, 0);
	script_run(script, tid);
}

static void sleep_in(struct script *script, const char *syscall, int32_t operation, int32_t value)
{
	struct switch_event sw = script_switch_event(script, TASK_SLEEPING, 0);

	sw.syscall = script_syscall_id(script, syscall);
	sw.args[0] = operation;
	sw.args[1] = value;
	script_play_switch(script, sw);
}

static void park(struct script *script, uint64_t ms, int32_t tid)
{
	run(script, ms, tid);
	sleep_in(script, "futex", FUTEX_WAIT_BITSET_PRIVATE, 0);
}

static void report(struct script *script, struct lock_wait_event wait)
{
	script_emit(script, (struct event){ .type = EVENT_LOCK_WAIT, .lock_wait = wait });
}

static void wait_for(struct script *script, uint64_t ms, struct lock_wait_event wait)
{
	run(script, ms, wait.tid);
	if (lock_kind_is_kernels(wait.kind))
		script_switch(script, TASK_BLOCKED, 0);
	else
		sleep_in(script, "futex", FUTEX_WAIT_BITSET_PRIVATE, 2);
	report(script, wait);
}

static struct lock_wait_event mutex(int32_t tid, uint64_t address, int32_t owner)
{
	return (struct lock_wait_event){
		.tid = tid, .owner = owner, .address = address, .kind = LOCK_KIND_MUTEX
	};
}

static struct lock_wait_event with(struct lock_wait_event wait, enum lock_kind kind, uint8_t flags)
{
	wait.kind = kind;
	wait.flags = flags;
	return wait;
}

/* The releaser wakes the waiter, and goes to sleep on a timer. */
static void release(struct script *script, uint64_t ms, int32_t releaser, int32_t waiter)
{
	run(script, ms, releaser);
	script_wake(script, waiter, 0);
	sleep_in(script, "nanosleep", 0, 0);
}

static const struct snapshot *end(struct script *script, uint64_t ms)
{
	return script_end_interval(script, ms * 1000);
}

static const struct lock_record *only_lock(const struct snapshot *snapshot)
{
	g_assert_nonnull(snapshot->locks);
	g_assert_cmpuint(snapshot->locks->count, ==, 1);
	return snapshot->locks->records;
}

#define assert_says(snapshot, kind, part)                        \
	do {                                                     \
		const char *text = finding_text(snapshot, kind); \
		if (!text || !strstr(text, part))                \
			g_assert_cmpstr(text, ==, part);         \
	} while (0)

static void assert_silent(const struct snapshot *snapshot)
{
	static const char *const kinds[] = { "contended-lock", "deadlock", "kernel-lock", "paused",
					     "long-lock" };

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		g_assert_cmpstr(finding_text(snapshot, kinds[i]), ==, NULL);
}

static void test_the_holder_is_not_who_passed_it_on(struct script *script)
{
	begin(script);
	wait_for(script, 100, mutex(WORKER, LOCK_A, 0));
	wait_for(script, 101, mutex(WORKER_2, LOCK_A, 0));
	wait_for(script, 102, mutex(WORKER_3, LOCK_A, 0));
	release(script, 600, RELOADER, WORKER);
	release(script, 610, WORKER, WORKER_2);
	release(script, 620, WORKER_2, WORKER_3);

	const struct snapshot *snapshot = end(script, 1000);
	const struct lock_record *lock = only_lock(snapshot);

	assert_says(
		snapshot, "contended-lock",
		"worker-3 (14) and 2 other threads waited 518 ms for a mutex, held by reloader (11)");
	g_assert_cmphex(lock->address, ==, LOCK_A);
	g_assert_cmpint(lock->holder.tid, ==, RELOADER);
	g_assert_cmpuint(lock->waits, ==, 3);
	assert_ms(lock->total_ns, 500 + 509 + 518);
	assert_ms(lock->max_ns, 518);
}

static void test_a_wait_is_shared_out_among_intervals(struct script *script)
{
	begin(script);
	wait_for(script, 700, mutex(WORKER, LOCK_A, RELOADER));

	const struct snapshot *first = end(script, 1000), *second = end(script, 2000);

	release(script, 2100, RELOADER, WORKER);

	const struct lock_record *last = only_lock(end(script, 3000));
	const struct lock_record *total = only_lock(script_totals(script));

	assert_says(first, "contended-lock", "has waited 300 ms for a mutex, held by reloader");
	assert_ms(only_lock(first)->total_ns, 300);
	assert_ms(only_lock(second)->total_ns, 1000);
	g_assert_cmpuint(only_lock(second)->waiting, ==, 1);
	assert_ms(last->total_ns, 100);
	assert_ms(last->max_ns, 1400);
	assert_ms(total->total_ns, 1400);
	g_assert_cmpuint(total->waits, ==, 1);
	g_assert_cmpuint(total->waiting, ==, 0);
	g_assert_cmpint(total->holder.tid, ==, RELOADER);
	g_assert_null(end(script, 4000)->locks);
}

static const struct snapshot *wait_often(struct script *script, uint64_t from_ms, uint64_t each_ms)
{
	for (uint64_t ms = from_ms; ms < from_ms + 1000; ms += 10) {
		wait_for(script, ms, mutex(WORKER, LOCK_A, RELOADER));
		release(script, ms + each_ms, RELOADER, WORKER);
	}
	return end(script, from_ms + 1000);
}

static void test_short_waits_add_up(struct script *script)
{
	begin(script);
	assert_silent(wait_often(script, 0, 1));

	const struct snapshot *snapshot = wait_often(script, 1000, 8);

	assert_says(
		snapshot, "contended-lock",
		"worker-1 (12) spent 80% of the time waiting 100 times for a mutex, held by reloader (11)");
	assert_ms(record_named(snapshot, "worker-1")->stats.counters.held_up_ns, 800);
}

static void time_out(struct script *script, uint64_t ms, int32_t tid)
{
	script_at(script, ms * 1000, 0);
	script_irq_enter(script, IRQ_VECTOR, 236);
	script_wake(script, tid, 0);
	script_irq_exit(script, IRQ_VECTOR, 236);
}

static void test_a_wait_goes_on_through_its_timeouts(struct script *script)
{
	struct lock_wait_event wait = with(mutex(WORKER, LOCK_A, RELOADER), LOCK_KIND_GIL, 0);

	begin(script);
	for (uint64_t ms = 100; ms < 500; ms += 5) {
		wait_for(script, ms, wait);
		time_out(script, ms + 5, WORKER);
	}
	/* It got the lock without another sleep, and so the next wait is a new one. */
	run(script, 500, WORKER);
	wait_for(script, 600, wait);
	release(script, 602, RELOADER, WORKER);

	const struct snapshot *snapshot = end(script, 1000);

	assert_says(snapshot, "contended-lock", "waited 400 ms for Python's GIL, held by reloader");
	g_assert_cmpuint(only_lock(snapshot)->waits, ==, 2);
	assert_ms(only_lock(snapshot)->total_ns, 402);
}

static void test_a_deadlock_lasts_from_its_last_wait(struct script *script)
{
	begin(script);
	wait_for(script, 100, mutex(WORKER, LOCK_A, RELOADER));
	wait_for(script, 900, mutex(RELOADER, LOCK_B, WORKER));
	g_assert_null(finding_text(end(script, 1000), "deadlock"));
	assert_says(
		end(script, 2000), "deadlock",
		"Deadlock for 1.1 s: worker-1 (12) waits for a mutex held by reloader (11), which waits for a mutex held by worker-1 (12)");
	release(script, 2100, MAIN, RELOADER);
	g_assert_null(finding_text(end(script, 3000), "deadlock"));
}

static void test_a_deadlock_that_a_timeout_ends_stays_one_finding(struct script *script)
{
	begin(script);
	wait_for(script, 100, mutex(WORKER, LOCK_A, RELOADER));
	wait_for(script, 200, mutex(RELOADER, LOCK_B, WORKER));
	end(script, 1000);
	time_out(script, 1800, RELOADER);
	run(script, 1800, RELOADER);
	release(script, 1810, RELOADER, WORKER);
	park(script, 1811, WORKER);
	assert_says(
		end(script, 2000), "deadlock",
		"Deadlock for 1.6 s: worker-1 (12) waited for a mutex held by reloader (11), which waited for");

	const struct snapshot *totals = script_totals(script);

	g_assert_cmpuint(totals->finding_count, ==, 1);
	g_assert_cmpstr(totals->findings->kind, ==, "deadlock");
	g_assert_cmpuint(totals->findings->victims, ==, 2);
	g_assert_false(totals->findings->ongoing);
}

static const struct stall *lock_stall(const struct snapshot *snapshot, int32_t tid)
{
	for (uint32_t i = 0; i < snapshot->stall_count; i++)
		if (snapshot->stalls[i]->kind == STALL_LOCK &&
		    snapshot->stalls[i]->victim.tid == tid)
			return snapshot->stalls[i];
	g_assert_not_reached();
}

/* Of waits without a timeout, the scheduler's tracker makes the stalls and names the waker. */
static void test_the_signal_that_ends_a_deadlock_is_no_culprit(struct script *script)
{
	begin(script);
	run(script, 100, WORKER);
	sleep_in(script, "futex", FUTEX_WAIT_PRIVATE, 2);
	report(script, mutex(WORKER, LOCK_A, RELOADER));
	run(script, 200, RELOADER);
	sleep_in(script, "futex", FUTEX_WAIT_PRIVATE, 2);
	report(script, mutex(RELOADER, LOCK_B, WORKER));
	end(script, 1000);
	run(script, 1800, OTHER_PROCESS);
	for (int32_t tid = RELOADER; tid <= WORKER; tid++) {
		script_emit(script, (struct event){ .type = EVENT_SIGNALLED, .task.tid = tid });
		script_wake(script, tid, 0);
	}
	for (int32_t tid = RELOADER; tid <= WORKER; tid++) {
		run(script, 1801, tid);
		script_switch(script, TASK_DEAD, 0);
	}

	const struct snapshot *snapshot = end(script, 2000);

	assert_says(snapshot, "deadlock", "Deadlock for 1.6 s");
	g_assert_cmpint(lock_stall(snapshot, WORKER)->culprits->by.tid, ==, RELOADER);
	g_assert_cmpint(lock_stall(snapshot, RELOADER)->culprits->by.tid, ==, WORKER);
	g_assert_cmpuint(lock_stall(snapshot, WORKER)->chain->kind, ==, ACTOR_SIGNAL);
}

static void test_an_ended_wait_for_a_file_keeps_its_path(struct script *script)
{
	begin(script);
	run(script, 100, WORKER);
	sleep_in(script, "flock", 0, 0);
	report(script, with(mutex(WORKER, 7, OTHER_PROCESS), LOCK_KIND_FILE, LOCK_WAIT_SHARED));
	script_emit(script, (struct event){ .type = EVENT_LOCKED_FILE,
					    .locked_file = { WORKER, "/run/db.lock" } });
	release(script, 600, OTHER_PROCESS, WORKER);
	assert_says(end(script, 1000), "long-lock", "on a lock on /run/db.lock, held by backup");
}

static void test_a_thread_can_wait_for_itself_from_before_the_capture(struct script *script)
{
	begin(script);
	report(script, mutex(WORKER, LOCK_A, WORKER));
	assert_says(end(script, 1000), "deadlock",
		    "Deadlock for at least 1 s: worker-1 (12) waits for a mutex held by itself");
}

static void test_an_owner_must_be_a_thread_of_the_process(struct script *script)
{
	begin(script);
	wait_for(script, 100, mutex(WORKER, LOCK_A, OTHER_PROCESS));
	assert_silent(end(script, 1000));

	const struct snapshot *snapshot = end(script, 2000);

	assert_says(snapshot, "contended-lock", "for a mutex, whose holder is not known");
	g_assert_cmpint(only_lock(snapshot)->holder.kind, ==, ACTOR_NONE);
}

static void test_a_bare_word_is_a_lock_from_its_second_wait(struct script *script)
{
	struct lock_wait_event wait =
		with(mutex(WORKER, LOCK_A, 0), LOCK_KIND_MUTEX, LOCK_WAIT_UNCONFIRMED);

	begin(script);
	wait_for(script, 100, wait);
	assert_silent(end(script, 2000));
	report(script, wait);
	release(script, 2500, RELOADER, WORKER);
	g_assert_null(end(script, 3000)->locks);
	wait_for(script, 3100, wait);
	release(script, 3600, RELOADER, WORKER);
	assert_says(end(script, 4000), "contended-lock", "500 ms for a mutex, held by reloader");
}

static void test_a_parked_thread_counts_only_at_a_known_lock(struct script *script)
{
	begin(script);
	wait_for(script, 100, with(mutex(WORKER, LOCK_A, 0), LOCK_KIND_RWLOCK, 0));
	wait_for(script, 100,
		 with(mutex(WORKER_2, LOCK_A, 0), LOCK_KIND_RWLOCK, LOCK_WAIT_IF_KNOWN));
	wait_for(script, 100,
		 with(mutex(WORKER_3, LOCK_B, 0), LOCK_KIND_RWLOCK, LOCK_WAIT_IF_KNOWN));
	g_assert_cmpuint(only_lock(end(script, 1000))->waiting, ==, 2);
}

static void test_workers_behind_an_idle_leader_are_idle(struct script *script)
{
	begin(script);
	run(script, 50, WORKER);
	sleep_in(script, "accept4", 0, 0);
	run(script, 100, WORKER_2);
	sleep_in(script, "futex", FUTEX_WAIT_PRIVATE, 2);
	report(script, mutex(WORKER_2, LOCK_A, WORKER));
	assert_silent(end(script, 2000));
	release(script, 2900, WORKER, WORKER_2);

	const struct snapshot *snapshot = end(script, 3000);

	assert_silent(snapshot);
	g_assert_null(snapshot->locks);
}

static void test_idle_workers_stay_idle_when_their_lock_is_confirmed(struct script *script)
{
	struct lock_wait_event wait =
		with(mutex(WORKER_2, LOCK_A, 0), LOCK_KIND_MUTEX, LOCK_WAIT_UNCONFIRMED);

	begin(script);
	park(script, 1, WORKER);
	wait_for(script, 2, wait);
	wait.tid = WORKER_3;
	wait_for(script, 3, wait);
	run(script, 450, MAIN);
	script_wake(script, WORKER, 0);
	release(script, 450, WORKER, WORKER_2);
	park(script, 451, WORKER_2);
	wait.tid = WORKER;
	wait_for(script, 452, wait);
	run(script, 480, MAIN);
	script_wake(script, WORKER_2, 0);
	release(script, 480, WORKER_2, WORKER_3);
	park(script, 481, WORKER_3);
	assert_silent(end(script, 1000));
}

static void test_idle_workers_stay_idle_when_their_program_exits(struct script *script)
{
	begin(script);
	park(script, 1, WORKER);
	wait_for(script, 2, mutex(WORKER_2, LOCK_A, 0));
	assert_silent(end(script, 2000));
	run(script, 2500, MAIN);
	script_emit(script, (struct event){ .type = EVENT_SIGNALLED, .task.tid = WORKER_2 });
	script_wake(script, WORKER_2, 0);
	run(script, 2501, WORKER_2);
	assert_silent(end(script, 3000));
}

static void test_a_worker_that_reads_a_reply_holds_the_others_up(struct script *script)
{
	begin(script);
	run(script, 50, WORKER);
	sleep_in(script, "poll", 0, 0);
	wait_for(script, 100, mutex(WORKER_2, LOCK_A, WORKER));
	assert_says(end(script, 1000), "contended-lock", "held by worker-1 (12)");
}

static void test_a_semaphore_is_a_lock_if_its_taker_gives_it_back(struct script *script)
{
	struct lock_wait_event wait = with(mutex(WORKER, 7, OTHER_PROCESS), LOCK_KIND_SEMAPHORE,
					   LOCK_WAIT_SHARED | LOCK_WAIT_UNCONFIRMED);

	begin(script);
	wait_for(script, 100, wait);
	assert_silent(end(script, 2000));
	release(script, 2500, RELOADER, WORKER);
	assert_silent(end(script, 3000));
	wait_for(script, 3100, wait);
	release(script, 3600, OTHER_PROCESS, WORKER);
	assert_says(end(script, 4000), "contended-lock",
		    "a System V semaphore, held by backup (20)");
}

static void test_consumers_of_one_semaphore_are_no_deadlock(struct script *script)
{
	const uint8_t flags = LOCK_WAIT_SHARED | LOCK_WAIT_UNCONFIRMED;

	begin(script);
	wait_for(script, 100, with(mutex(OTHER_PROCESS, 7, 0), LOCK_KIND_SEMAPHORE, flags));
	wait_for(script, 101, with(mutex(WORKER, 7, OTHER_PROCESS), LOCK_KIND_SEMAPHORE, flags));
	assert_silent(end(script, 2000));
}

static void test_two_parts_of_a_file_can_deadlock(struct script *script)
{
	begin(script);
	wait_for(script, 100,
		 with(mutex(OTHER_PROCESS, 7, MAIN), LOCK_KIND_FILE, LOCK_WAIT_SHARED));
	wait_for(script, 100,
		 with(mutex(MAIN, 7, OTHER_PROCESS), LOCK_KIND_FILE, LOCK_WAIT_SHARED));
	script_emit(script,
		    (struct event){ .type = EVENT_LOCKED_FILE, .locked_file = { MAIN, "/db" } });

	const struct snapshot *snapshot = end(script, 1000);

	assert_says(snapshot, "deadlock", "a lock on /db held by backup (20)");
	assert_says(snapshot, "deadlock", "a lock on /db held by shop (10)");
}

static void test_the_memory_map_is_a_kernel_lock(struct script *script)
{
	begin(script);
	wait_for(script, 100, with(mutex(WORKER, 1, 0), LOCK_KIND_MEMORY_MAP, LOCK_WAIT_SHARED));
	release(script, 900, RELOADER, WORKER);
	assert_says(
		end(script, 1000), "kernel-lock",
		"worker-1 (12) waited 800 ms for the process's memory map, held by reloader (11)");
}

static void test_lost_events_end_what_is_known_of_a_wait(struct script *script)
{
	begin(script);
	wait_for(script, 100, mutex(WORKER, LOCK_A, RELOADER));
	wait_for(script, 100, mutex(RELOADER, LOCK_B, WORKER));
	script_emit(script, (struct event){ .type = EVENT_LOSS_BEGIN });
	script_emit(script, (struct event){ .type = EVENT_LOSS_END, .value = 5 });
	assert_silent(end(script, 2000));
}

static void test_a_kind_of_a_later_release_is_ignored(struct script *script)
{
	begin(script);
	wait_for(script, 100, with(mutex(WORKER, LOCK_A, RELOADER), LOCK_KIND_COUNT, 0));
	g_assert_null(end(script, 1000)->locks);
}

static void test_other_sources_give_the_holder_by_its_wake_up(struct script *script)
{
	script_thread(script, RELOADER, MAIN, "reloader");
	script_thread(script, WORKER, MAIN, "worker-1");
	script_thread(script, WORKER_2, MAIN, "worker-2");
	for (int32_t tid = WORKER, ms = 100; tid <= WORKER_2; tid++, ms += 300) {
		run(script, ms, tid);
		script_enter(script, "futex", 0x1000, FUTEX_WAIT_PRIVATE, 2);
		sleep_in(script, "futex", FUTEX_WAIT_PRIVATE, 2);
		release(script, ms + 250, RELOADER, tid);
	}
	g_assert_cmpint(only_lock(end(script, 1000))->holder.tid, ==, RELOADER);
}

static void test_the_number_of_locks_is_bounded(struct script *script)
{
	const uint32_t extra = 10;

	begin(script);
	for (uint32_t i = 0; i < KNOWN_LOCK_LIMIT + extra; i++) {
		wait_for(script, i, mutex(WORKER, LOCK_A + i * UINT64_C(8), RELOADER));
		release(script, i + 1, RELOADER, WORKER);
	}

	uint64_t ms = KNOWN_LOCK_LIMIT + 1000;
	const struct snapshot *full = end(script, ms);

	g_assert_cmpuint(full->locks->count, <, 1000);
	g_assert_cmpuint(full->locks->count + full->left_out[LEFT_OUT_LOCKS], ==,
			 KNOWN_LOCK_LIMIT + extra);
	/* The next interval has room again. */
	wait_for(script, ms, mutex(WORKER, 8, RELOADER));
	assert_says(end(script, ms + 1000), "contended-lock", "held by reloader");
}

/* The workers park at 1 s, and the releaser wakes them at 1.6 s. It runs from `busy_from_ms`. */
static const struct snapshot *play_pause(struct script *script, uint64_t busy_from_ms)
{
	for (int32_t tid = WORKER; tid <= WORKER_3; tid++)
		park(script, 1000, tid);
	run(script, busy_from_ms, RELOADER);
	script_at(script, 1600000, 0);
	for (int32_t tid = WORKER; tid <= WORKER_3; tid++)
		script_wake(script, tid, 1);
	return end(script, 1601);
}

static void test_active_threads_that_park_at_once_are_paused(struct script *script)
{
	begin(script);
	assert_says(
		play_pause(script, 1000), "paused",
		"3 threads of shop (10) were paused for 600 ms, until reloader (11) released them");
}

static void test_a_pool_whose_feeder_slept_is_not_paused(struct script *script)
{
	begin(script);
	assert_silent(play_pause(script, 1599));
}

static void test_helpers_that_seldom_work_are_not_paused(struct script *script)
{
	begin(script);
	for (int32_t tid = WORKER; tid <= WORKER_3; tid++)
		park(script, 10, tid);
	for (int32_t tid = WORKER; tid <= WORKER_3; tid++)
		release(script, 990, RELOADER, tid);
	assert_silent(play_pause(script, 1000));
}

static void test_a_safepoint_is_a_pause_while_it_lasts(struct script *script)
{
	begin(script);
	script_thread(script, 15, MAIN, "VM Thread");
	for (int32_t tid = WORKER; tid <= WORKER_2; tid++)
		wait_for(script, 500, with(mutex(tid, LOCK_A, 0), LOCK_KIND_SAFEPOINT, 0));

	const struct snapshot *snapshot = end(script, 1000);

	assert_says(
		snapshot, "paused",
		"2 threads of shop (10) have been paused for 500 ms at a safepoint by VM Thread (15)");
	g_assert_null(snapshot->locks);
}

#define ADD(name) script_add_test("/locks/" #name, test_##name)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(the_holder_is_not_who_passed_it_on);
	ADD(a_wait_is_shared_out_among_intervals);
	ADD(short_waits_add_up);
	ADD(a_wait_goes_on_through_its_timeouts);
	ADD(a_deadlock_lasts_from_its_last_wait);
	ADD(a_deadlock_that_a_timeout_ends_stays_one_finding);
	ADD(the_signal_that_ends_a_deadlock_is_no_culprit);
	ADD(an_ended_wait_for_a_file_keeps_its_path);
	ADD(a_thread_can_wait_for_itself_from_before_the_capture);
	ADD(an_owner_must_be_a_thread_of_the_process);
	ADD(a_bare_word_is_a_lock_from_its_second_wait);
	ADD(a_parked_thread_counts_only_at_a_known_lock);
	ADD(workers_behind_an_idle_leader_are_idle);
	ADD(idle_workers_stay_idle_when_their_lock_is_confirmed);
	ADD(idle_workers_stay_idle_when_their_program_exits);
	ADD(a_worker_that_reads_a_reply_holds_the_others_up);
	ADD(a_semaphore_is_a_lock_if_its_taker_gives_it_back);
	ADD(consumers_of_one_semaphore_are_no_deadlock);
	ADD(two_parts_of_a_file_can_deadlock);
	ADD(the_memory_map_is_a_kernel_lock);
	ADD(lost_events_end_what_is_known_of_a_wait);
	ADD(a_kind_of_a_later_release_is_ignored);
	ADD(other_sources_give_the_holder_by_its_wake_up);
	ADD(the_number_of_locks_is_bounded);
	ADD(active_threads_that_park_at_once_are_paused);
	ADD(a_pool_whose_feeder_slept_is_not_paused);
	ADD(helpers_that_seldom_work_are_not_paused);
	ADD(a_safepoint_is_a_pause_while_it_lasts);
	return g_test_run();
}

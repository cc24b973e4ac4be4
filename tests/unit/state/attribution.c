/* SPDX-License-Identifier: MIT */
/* Whose work it was: across execve, without a leader, in which mode, and among very many exits. */
#include "unit/lib/script.h"

#include "state/model/model.h"

/* The kernel renames the thread first. */
static void exec(struct script *s, int32_t tid, int32_t old_tid, const char *name)
{
	char comm[COMM_SIZE] = "";

	g_strlcpy(comm, name, sizeof(comm));
	script_emit(
		s, (struct event){ .type = EVENT_RENAME, .task = { old_tid, EVENT_NO_CPU, comm } });
	script_emit(s, (struct event){ .type = EVENT_EXEC, .exec = { tid, old_tid, comm } });
}

static uint64_t run_ns(const struct snapshot *snapshot, const char *comm)
{
	return thread_counters_run_ns(&record_named(snapshot, comm)->stats.counters);
}

static void test_work_before_exec(struct script *s)
{
	script_thread(s, 1, 1, "wrapper");
	script_run(s, 1);

	uint32_t id = record_named(script_end_interval(s, 100000), "wrapper")->identity.process_id;

	script_at(s, 150000, 0);
	exec(s, 1, 1, "env");
	script_at(s, 150500, 0);
	exec(s, 1, 1, "true");

	const struct snapshot *snapshot = script_end_interval(s, 151000),
			      *totals = script_totals(s);
	const struct thread_record *old = record_named(totals, "wrapper");
	const struct thread_record *now = record_named(totals, "true");

	assert_us(run_ns(snapshot, "wrapper"), 50000);
	assert_us(run_ns(totals, "wrapper"), 150000);
	/* env did too little for a row of its own. */
	assert_us(run_ns(totals, "true"), 1000);
	g_assert_cmpuint(totals->record_count, ==, 2);
	g_assert_true(old->state == STATE_EXITED && now->state == STATE_RUNNING);
	g_assert_true(old->identity.pid == 1 && now->identity.pid == 1 &&
		      old->identity.self.tid == 1);
	g_assert_true(old->identity.process_id == id && now->identity.process_id != id);
	g_assert_cmpstr(old->identity.process_comm, ==, "wrapper");
}

static void test_threads_that_exec_kills(struct script *s)
{
	script_thread(s, 1, 1, "server");
	script_thread(s, 2, 1, "worker");
	script_run(s, 2);
	script_wake(s, 1, 0);
	script_at(s, 50000, 0);
	script_switch(s, TASK_DEAD, 1);
	exec(s, 1, 1, "next");

	const struct snapshot *snapshot = script_end_interval(s, 51000);
	const struct thread_identity *worker = &record_named(snapshot, "worker")->identity;

	g_assert_cmpstr(worker->process_comm, ==, "server");
	g_assert_cmpuint(worker->process_id, ==,
			 record_named(snapshot, "server")->identity.process_id);
	g_assert_cmpuint(worker->process_id, !=,
			 record_named(snapshot, "next")->identity.process_id);
}

static void test_comm_selects_only_its_program(void)
{
	struct script *s =
		script_new(1, &(struct state_config){ .comms = (char *[]){ "date", NULL } });

	script_thread(s, 1, 1, "bash");
	script_run(s, 1);
	script_at(s, 50000, 0);
	exec(s, 1, 1, "date");

	const struct snapshot *snapshot = script_end_interval(s, 51000);

	g_assert_false(record_named(snapshot, "bash")->identity.selected);
	g_assert_true(record_named(snapshot, "date")->identity.selected);
	script_free(s);
}

static void test_zombie_leader(void)
{
	struct script *s =
		script_new(1, &(struct state_config){ .comms = (char *[]){ "headless", NULL } });
	struct task_info worker = script_task_info(2, 1, "worker-1");

	g_strlcpy(worker.process_comm, "headless", COMM_SIZE);
	script_emit(s, (struct event){ .type = EVENT_THREAD, .thread = &worker });

	const struct snapshot *snapshot = script_end_interval(s, 1000);

	g_assert_cmpuint(snapshot->record_count, ==, 1);
	g_assert_cmpstr(snapshot->records[0]->identity.process_comm, ==, "headless");
	g_assert_true(snapshot->records[0]->identity.selected);
	script_free(s);
}

static void usage(struct script *s, uint64_t at_us, int32_t tid, uint64_t user_us,
		  uint64_t system_us)
{
	const struct task_usage sample = { .tid = tid,
					   .known = USAGE_TIMES,
					   .user_ns = user_us * NS_PER_US,
					   .system_ns = system_us * NS_PER_US };

	script_at(s, at_us, 0);
	script_emit(s, (struct event){ .type = EVENT_USAGE, .usage = &sample });
}

static void assert_modes(const struct snapshot *snapshot, const char *comm, uint64_t user_us,
			 uint64_t system_us)
{
	assert_us(record_named(snapshot, comm)->stats.counters.user_ns, user_us);
	assert_us(record_named(snapshot, comm)->stats.counters.system_ns, system_us);
}

static void test_time_in_faults(struct script *s)
{
	script_thread(s, 1, 1, "faulter");
	script_run(s, 1);
	usage(s, 0, 1, 9000000, 0);
	usage(s, 80000, 1, 9020000, 60000);

	const struct snapshot *snapshot = script_end_interval(s, 100000);

	assert_modes(snapshot, "faulter", 25000, 75000);
	assert_us(snapshot->cpus[0].system_ns, 75000);
	assert_us(snapshot->cpus[0].user_ns, 25000);
	usage(s, 200000, 1, 9100000, 100000);
	assert_modes(script_end_interval(s, 200000), "faulter", 75000, 25000);
	assert_modes(script_totals(s), "faulter", 100000, 100000);
}

static void test_few_samples_and_late_ones(struct script *s)
{
	script_thread(s, 1, 1, "parent");
	script_run(s, 1);
	script_fork(s, 2, 2, "child");
	script_switch(s, TASK_SLEEPING, 2);
	usage(s, 8000, 2, 0, 8000);
	assert_modes(script_end_interval(s, 10000), "child", 10000, 0);
	/* The first interval cannot be corrected, so the second makes up for it. */
	usage(s, 100000, 2, 50000, 50000);
	assert_modes(script_end_interval(s, 100000), "child", 40000, 50000);
}

/* The current thread forks a process that runs for this long and exits. */
static void run_child(struct script *s, int32_t pid, const char *comm, uint64_t run_us)
{
	int32_t parent = s->current[0];

	script_fork(s, pid, pid, comm);
	script_switch(s, TASK_RUNNABLE, pid);
	s->now_ns += run_us * NS_PER_US;
	script_switch(s, TASK_DEAD, parent);
}

static void test_common_ancestor(struct script *s)
{
	script_thread(s, 1, 1, "init");
	script_run(s, 1);
	script_fork(s, 2, 2, "make");
	script_switch(s, TASK_SLEEPING, 2);
	for (int32_t gcc = 100; gcc < 170; gcc += 2) {
		script_fork(s, gcc, gcc, "gcc");
		script_switch(s, TASK_RUNNABLE, gcc);
		run_child(s, gcc + 1, "cc1", 1000);
		script_switch(s, TASK_DEAD, 2);
	}

	const struct snapshot *snapshot = script_end_interval(s, 100000);
	const struct short_lived_command *cc1 = &snapshot->short_lived[0], *gcc = cc1 + 1;

	g_assert_cmpuint(snapshot->short_lived_count, ==, 2);
	g_assert_cmpstr(cc1->command, ==, "cc1");
	g_assert_cmpuint(cc1->processes, ==, 35);
	assert_us(cc1->run_ns, 35000);
	g_assert_cmpstr(cc1->ancestor.name, ==, "make");
	g_assert_true(cc1->ancestor.tid == 2 && !cc1->parent);
	g_assert_true(gcc->ancestor.tid == 2 && gcc->parent);
}

static void check_all_counted(const struct snapshot *snapshot, uint32_t children)
{
	uint64_t threads = 0, total_ns = 0;

	for (uint32_t i = 0; i < snapshot->record_count; i++) {
		threads += snapshot->records[i]->threads;
		total_ns += thread_counters_run_ns(&snapshot->records[i]->stats.counters);
	}
	g_assert_cmpuint(snapshot->record_count, <, 23000);
	g_assert_cmpuint(threads, ==, children + 1);
	assert_us(total_ns, children);
}

static void test_many_exits_in_one_interval(struct script *s)
{
	script_thread(s, 1, 1, "parent");
	script_run(s, 1);
	for (int32_t pid = 2; pid < 50002; pid++)
		run_child(s, pid, "child", 1);
	g_assert_null(state_thread(s->state, 40000));

	const struct snapshot *snapshot = script_end_interval(s, 50000);

	check_all_counted(snapshot, 50000);
	check_all_counted(script_totals(s), 50000);
	g_assert_cmpuint(snapshot->short_lived->processes, ==, 50000);
}

static void test_exits_before_the_start(struct script *s)
{
	script_thread(s, 1, 1, "parent");
	script_run(s, 1);
	for (int32_t pid = 2; pid < 5002; pid++)
		run_child(s, pid, "child", 1);
	script_emit(s, (struct event){ .type = EVENT_BEGIN });
	g_assert_cmpuint(script_end_interval(s, 6000)->record_count, ==, 1);
	g_assert_cmpuint(script_totals(s)->record_count, ==, 1);
}

/* The first threads have the serials that would come next, had nothing kept those. */
static void test_serials_wrap(void)
{
	struct script *s = script_new(1, NULL);
	/* The model is the first member of the state. */
	struct model *model = (struct model *)s->state;
	g_autoptr(GHashTable) serials = g_hash_table_new(NULL, NULL);

	script_thread(s, 1, 1, "parent");
	script_run(s, 1);
	run_child(s, 2, "old", 1);
	script_end_interval(s, 10);
	model->last_serial = SERIAL_WRAP_AT - 5;
	for (int32_t pid = 3; pid < 13; pid++)
		run_child(s, pid, "new", 1);
	script_end_interval(s, 100);
	g_assert_cmpuint(model->last_serial, <, 100);

	const struct snapshot *totals = script_totals(s);

	g_assert_cmpuint(totals->record_count, ==, 12);
	for (uint32_t i = 0; i < totals->record_count; i++) {
		const struct thread_identity *identity = &totals->records[i]->identity;

		g_assert_true(g_hash_table_add(serials, GUINT_TO_POINTER(identity->self.id)));
		g_assert_true(g_hash_table_add(serials, GUINT_TO_POINTER(identity->process_id)));
	}
	script_free(s);
}

static void test_interrupts_left_out(struct script *s)
{
	for (uint32_t number = 0; number < 65536 + 3; number++) {
		script_irq_enter(s, IRQ_HARD, number);
		script_irq_exit(s, IRQ_HARD, number);
	}
	g_assert_cmpuint(script_end_interval(s, 1)->left_out[LEFT_OUT_INTERRUPTS], ==, 3);
	g_assert_cmpuint(script_end_interval(s, 2)->left_out[LEFT_OUT_INTERRUPTS], ==, 0);
	g_assert_cmpuint(script_totals(s)->left_out[LEFT_OUT_INTERRUPTS], ==, 3);
}

static void test_counters_missed(struct script *s)
{
	for (uint64_t i = 1; i <= 2; i++) {
		script_emit(s, (struct event){ .type = EVENT_COUNTERS_MISSED, .value = 7 });
		g_assert_cmpuint(script_end_interval(s, i)->apps->counters_left_out, ==, 7);
	}
	g_assert_cmpuint(script_totals(s)->apps->counters_left_out, ==, 14);
}

static void test_counter_read_after_its_process_is_gone(void)
{
	struct script *s =
		script_new(1, &(struct state_config){ .pids = (int32_t[]){ 1 }, .pid_count = 1 });

	script_thread(s, 1, 1, "parent");
	script_thread(s, 5, 5, "unrelated");
	script_run(s, 1);
	run_child(s, 2, "child", 1);
	script_run(s, 5);
	run_child(s, 3, "child", 1);
	script_end_interval(s, 1000);
	script_end_interval(s, 2000);
	for (int32_t pid = 2; pid <= 3; pid++) {
		const struct counter_sample sample = {
			.id = pid, .local_pid = pid, .gone = true, .comm = "child"
		};

		script_emit(s, (struct event){ .type = EVENT_COUNTER, .counter = &sample });
	}

	const struct counter_record *counters = script_end_interval(s, 3000)->apps->counters;

	g_assert_true(counters[0].owner.selected && !counters[1].owner.selected);
	script_free(s);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/exec/work-before-it", test_work_before_exec);
	script_add_test("/exec/threads-that-it-kills", test_threads_that_exec_kills);
	g_test_add_func("/exec/comm-selects-only-its-program", test_comm_selects_only_its_program);
	g_test_add_func("/identity/zombie-leader", test_zombie_leader);
	g_test_add_func("/identity/serials-wrap", test_serials_wrap);
	g_test_add_func("/identity/counter-read-after-its-process-is-gone",
			test_counter_read_after_its_process_is_gone);
	script_add_test("/modes/time-in-faults", test_time_in_faults);
	script_add_test("/modes/few-samples-and-late-ones", test_few_samples_and_late_ones);
	script_add_test("/short-lived/common-ancestor", test_common_ancestor);
	script_add_test("/limits/many-exits-in-one-interval", test_many_exits_in_one_interval);
	script_add_test("/limits/exits-before-the-start", test_exits_before_the_start);
	script_add_test("/limits/interrupts", test_interrupts_left_out);
	script_add_test("/limits/counters-missed", test_counters_missed);
	return g_test_run();
}

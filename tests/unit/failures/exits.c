/* SPDX-License-Identifier: MIT */
/* Failed calls, exits and the findings about them, from synthetic events. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "state/exits/exit_list.h"
#include "unit/lib/script.h"

#define SECOND_US UINT64_C(1000000)
#define SUPERVISOR 5

static void fail(struct script *s, const char *syscall, int error, const char *path)
{
	static const uint64_t values[6];
	const struct syscall_arguments arguments = {
		.values = values,
		.count = G_N_ELEMENTS(values),
		.id = script_syscall_id(s, syscall),
		.error = error,
		.open_file_limit = error == EMFILE ? 1024 : 0,
		.first = path,
	};

	script_enter(s, syscall, -1, 0, 0);
	script_emit(s, (struct event){ .type = EVENT_ARGUMENTS, .arguments = &arguments });
	script_exit(s, -error);
}

/* The supervisor starts a worker, which is then running. */
static void start_worker(struct script *s, int32_t pid, uint64_t at_us, const char *cmdline)
{
	const struct process_sample sample = { .tid = pid, .cmdline = cmdline };

	script_at(s, at_us, 0);
	script_run(s, SUPERVISOR);
	script_fork(s, pid, pid, "worker");
	script_switch(s, TASK_SLEEPING, pid);
	script_emit(s, (struct event){ .type = EVENT_PROCESS, .process = &sample });
}

static void end_worker(struct script *s, int32_t pid, uint64_t at_us, int status)
{
	script_at(s, at_us, 0);
	script_emit(s, (struct event){ .type = EVENT_EXIT_STATUS, .value = status });
	script_emit(s, (struct event){ .type = EVENT_EXIT, .task = { pid, EVENT_NO_CPU, NULL } });
	script_switch(s, TASK_DEAD, 0);
}

/* Runs a worker each second, with these statuses, and returns the last second's finding. */
static const char *crash_loop_after(struct script *s, const int *statuses, int count)
{
	const char *text = NULL;

	script_thread(s, SUPERVISOR, SUPERVISOR, "runsv");
	for (int i = 0; i < count; i++) {
		start_worker(s, 100 + i, i * SECOND_US, "worker --serve");
		fail(s, "openat", EACCES, "/etc/worker.conf");
		fail(s, "openat", ENOENT, "/usr/share/locale/de/LC_MESSAGES/libc.mo");
		fail(s, "read", EAGAIN, NULL);
		end_worker(s, 100 + i, i * SECOND_US + SECOND_US / 2, statuses[i]);
		text = finding_text(script_end_interval(s, (i + 1) * SECOND_US), "crash-loop");
	}
	return text;
}

static void a_crash_loop_names_the_call_that_matters(struct script *s)
{
	const int two = W_EXITCODE(2, 0), statuses[] = { two, two, two, two };

	g_assert_cmpstr(
		crash_loop_after(s, statuses, G_N_ELEMENTS(statuses)), ==,
		"worker was started 4 times in 3.5 s by runsv (5) and exited with status 2 each time; its last failed call was openat on /etc/worker.conf, with EACCES");
}

static void a_success_ends_a_crash_loop(struct script *s)
{
	const int statuses[] = { SIGSEGV, SIGSEGV, SIGSEGV, 0, SIGSEGV, SIGSEGV, SIGSEGV };

	g_assert_null(crash_loop_after(s, statuses, G_N_ELEMENTS(statuses)));
}

static void a_requested_stop_is_no_crash(struct script *s)
{
	const int statuses[] = { SIGTERM, SIGTERM, SIGTERM, SIGTERM, SIGTERM };

	g_assert_null(crash_loop_after(s, statuses, G_N_ELEMENTS(statuses)));
}

static void a_parent_that_gets_on_is_no_supervisor(struct script *s)
{
	script_thread(s, SUPERVISOR, SUPERVISOR, "configure");
	for (int i = 0; i < 60; i++) {
		start_worker(s, 100 + i, i * UINT64_C(1000),
			     i % 6 ? "rm conftest" : "cc conftest.c");
		end_worker(s, 100 + i, i * UINT64_C(1000) + 500, i % 6 ? 0 : W_EXITCODE(2, 0));
	}

	const struct snapshot *snapshot = script_end_interval(s, SECOND_US);

	g_assert_cmpuint(snapshot->exits->records->len, ==, 60);
	g_assert_null(finding_text(snapshot, "crash-loop"));
}

static void an_exit_is_listed_once_even_before_its_last_switch(struct script *s)
{
	script_thread(s, SUPERVISOR, SUPERVISOR, "runsv");
	start_worker(s, 100, 0, "worker");
	script_emit(s, (struct event){ .type = EVENT_EXIT_STATUS, .value = SIGSEGV });
	script_emit(s, (struct event){ .type = EVENT_EXIT, .task = { 100, EVENT_NO_CPU, NULL } });
	g_assert_cmpuint(script_end_interval(s, 1000)->exits->records->len, ==, 1);
	script_switch(s, TASK_DEAD, 0);
	g_assert_null(script_end_interval(s, 2000)->exits);
}

static void exhaustion_is_counted_over_threads(struct script *s)
{
	script_thread(s, 10, 10, "web");
	script_thread(s, 11, 10, "web");
	script_at(s, 100, 0);
	for (int32_t tid = 10; tid <= 11; tid++) {
		script_run(s, tid);
		for (int i = 0; i < 600; i++)
			fail(s, "accept4", EMFILE, NULL);
		fail(s, "openat", EMFILE, "/etc/hosts");
		script_switch(s, TASK_SLEEPING, 0);
	}
	g_assert_cmpstr(
		finding_text(script_end_interval(s, SECOND_US), "failing-calls"), ==,
		"accept4 failed 1,200 times with EMFILE in web (10), whose limit is 1,024 open files");
	g_assert_null(finding_text(script_end_interval(s, 2 * SECOND_US), "failing-calls"));
}

static const char *after_refusals(struct script *s, const char *address, uint64_t period_us)
{
	const char *text = NULL;

	script_thread(s, 10, 10, "web");
	for (int i = 0; i < 5; i++) {
		g_assert_null(text);
		script_at(s, i * period_us + 1, 0);
		script_run(s, 10);
		fail(s, "connect", ECONNREFUSED, address);
		script_switch(s, TASK_SLEEPING, 0);
		text = finding_text(script_end_interval(s, (i + 1) * period_us), "failing-calls");
	}
	return text;
}

static void refusals_add_up_over_intervals(struct script *s)
{
	g_assert_cmpstr(after_refusals(s, "192.0.2.7:5432", 2 * SECOND_US), ==,
			"connect to 192.0.2.7:5432 failed 5 times with ECONNREFUSED in web (10)");
}

static void rare_refusals_do_not(struct script *s)
{
	g_assert_null(after_refusals(s, "192.0.2.7:5432", 60 * SECOND_US));
}

static void refused_offers_of_counters_do_not(struct script *s)
{
	g_assert_null(after_refusals(s, "@tracetop-counters/f", 2 * SECOND_US));
}

static void a_full_list_keeps_the_failed_the_longest_and_the_newest(void)
{
	static const uint32_t kept[] = { 3, 1000, 7 };
	struct snapshot snapshot = { 0 };
	struct exit_list list;

	exit_list_init(&list, 1);
	for (uint32_t id = 1; id <= 1000; id++) {
		struct exit_record *record = exit_record_new();

		*record = (struct exit_record){ .process.id = id,
						.selected = true,
						.has_status = true,
						.status = id == 3 ? SIGSEGV : 0,
						.start_ns = id == 7 ? 1 : 100 * id,
						.end_ns = 100 * id + 10 };
		exit_list_add(&list, record);
		exit_record_unref(record);
	}
	exit_list_report(&list, &snapshot);
	g_assert_cmpuint(snapshot.exits->records->len, ==, G_N_ELEMENTS(kept));
	for (guint i = 0; i < G_N_ELEMENTS(kept); i++)
		g_assert_cmpuint(
			((struct exit_record *)snapshot.exits->records->pdata[i])->process.id, ==,
			kept[i]);
	g_assert_cmpuint(snapshot.left_out[LEFT_OUT_EXITS], ==, 997);
	exit_report_free(snapshot.exits);
	exit_list_clear(&list);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/exits/crash-loop", a_crash_loop_names_the_call_that_matters);
	script_add_test("/exits/a-success-ends-it", a_success_ends_a_crash_loop);
	script_add_test("/exits/a-requested-stop", a_requested_stop_is_no_crash);
	script_add_test("/exits/configure", a_parent_that_gets_on_is_no_supervisor);
	script_add_test("/exits/listed-once", an_exit_is_listed_once_even_before_its_last_switch);
	script_add_test("/errors/exhaustion", exhaustion_is_counted_over_threads);
	script_add_test("/errors/refusals-add-up", refusals_add_up_over_intervals);
	script_add_test("/errors/rare-refusals", rare_refusals_do_not);
	script_add_test("/errors/counter-offers", refused_offers_of_counters_do_not);
	g_test_add_func("/exits/a-full-list",
			a_full_list_keeps_the_failed_the_longest_and_the_newest);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/* What the findings say of a busy thread, and when they keep quiet. */
#include "unit/lib/stack_script.h"

#define MS UINT64_C(1000)
#define S UINT64_C(1000000)
#define APP 10

#define IN_EPOLL "do_epoll_wait@kernel __x64_sys_epoll_wait@kernel epoll_wait@libc.so.6 pump main"
#define IN_RECV "tcp_recvmsg@kernel __x64_sys_recvfrom@kernel recv@libc.so.6 pump main"

static void start_app(struct script *s)
{
	script_emit(s, (struct event){ .type = EVENT_CAPTURE,
				       .capture.capabilities =
					       SCRIPT_CAPABILITIES | CAPABILITY_SAMPLES });
	script_thread(s, APP, APP, "app");
	script_run(s, APP);
}

static void test_hot_code(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 61, "tokenize add_document main");
	script_cpu_samples(s, APP, 10, "memcpy@libc.so.6 tokenize add_document main");
	script_cpu_samples(s, APP, 29, "merge main");

	const struct snapshot *snapshot = script_end_interval(s, S);

	g_assert_cmpstr(
		finding_text(snapshot, "hot-code"), ==,
		"app (10) used 100% of a CPU, 71% of it in tokenize, called from add_document");
	g_assert_cmpuint(snapshot->finding_count, ==, 1);
	g_assert_cmpstr(snapshot->findings->function, ==, "tokenize");
	g_assert_cmpint(snapshot->findings->cause_pid, ==, APP);
}

static void test_no_caller_is_named_unless_it_has_most(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 55, "hash insert main");
	script_cpu_samples(s, APP, 45, "hash lookup main");
	g_assert_cmpstr(finding_text(script_end_interval(s, S), "hot-code"), ==,
			"app (10) used 100% of a CPU, 100% of it in hash");
}

static void test_a_comprehension_counts_for_its_function(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 60, "<genexpr>@a.py encode@a.py serve@a.py <module>@a.py");
	script_cpu_samples(s, APP, 20, "encode@a.py serve@a.py <module>@a.py");
	script_cpu_samples(s, APP, 20, "<lambda>@a.py <module>@a.py");
	g_assert_cmpstr(finding_text(script_end_interval(s, S), "hot-code"), ==,
			"app (10) used 100% of a CPU, 80% of it in encode, called from serve");
}

static void test_a_half_busy_thread_is_no_finding(struct script *s)
{
	start_app(s);
	script_at(s, 500 * MS, 0);
	script_cpu_samples(s, APP, 50, "work main");
	script_switch(s, TASK_SLEEPING, 0);
	g_assert_cmpuint(script_end_interval(s, S)->finding_count, ==, 0);
}

static void test_two_samples_name_nothing(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 2, "work main");
	g_assert_null(finding_text(script_end_interval(s, S), "hot-code"));
}

static void test_busy_poll(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 60, IN_EPOLL);
	script_cpu_samples(s, APP, 37, "epoll_wait@libc.so.6 pump main");
	script_cpu_samples(s, APP, 3, "pump main");

	const struct snapshot *snapshot = script_end_interval(s, S);

	g_assert_cmpstr(
		finding_text(snapshot, "busy-poll"), ==,
		"app (10) spent 97% of a CPU in epoll_wait calls that found nothing, made by pump");
	g_assert_cmpuint(snapshot->finding_count, ==, 1);
}

static void test_calls_that_get_data_are_no_busy_poll(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 90, IN_RECV);
	script_cpu_samples(s, APP, 10, "skb_copy_datagram_iter@kernel " IN_RECV);

	const struct snapshot *snapshot = script_end_interval(s, S);

	g_assert_null(finding_text(snapshot, "busy-poll"));
	g_assert_nonnull(finding_text(snapshot, "hot-code"));
}

static void test_a_server_that_replies_is_no_busy_poll(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 60, IN_EPOLL);
	script_cpu_samples(s, APP, 40, "__sys_sendto@kernel send@libc.so.6 reply main");
	g_assert_null(finding_text(script_end_interval(s, S), "busy-poll"));
}

static void test_few_samples_in_recv_prove_nothing(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 8, IN_RECV);
	g_assert_null(finding_text(script_end_interval(s, 100 * MS), "busy-poll"));
	script_cpu_samples(s, APP, 90, IN_RECV);
	g_assert_nonnull(finding_text(script_end_interval(s, S), "busy-poll"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/code/hot", test_hot_code);
	script_add_test("/code/callers", test_no_caller_is_named_unless_it_has_most);
	script_add_test("/code/comprehension", test_a_comprehension_counts_for_its_function);
	script_add_test("/code/half-busy", test_a_half_busy_thread_is_no_finding);
	script_add_test("/code/two-samples", test_two_samples_name_nothing);
	script_add_test("/code/busy-poll", test_busy_poll);
	script_add_test("/code/data", test_calls_that_get_data_are_no_busy_poll);
	script_add_test("/code/server", test_a_server_that_replies_is_no_busy_poll);
	script_add_test("/code/few-receives", test_few_samples_in_recv_prove_nothing);
	return g_test_run();
}

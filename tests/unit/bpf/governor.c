/* SPDX-License-Identifier: MIT */
/* The governor's decisions under known loads, on a made-up clock. */
#include "core/governor.h"

#include <string.h>

#include "base/clock.h"

#define CPUS 4
#define POLL_NS (10 * NS_PER_MS)
#define SYSCALL_COST_NS 200
#define NEVER UINT64_MAX

struct fixture {
	struct source_host host;
	struct source_config config;
	struct source_load *load;
	struct governor *governor;
	uint64_t now_ns;
	uint64_t own_cpu_ns;
	double own_share; /* of a CPU, that tracetop's threads take */
	bool traced;
	char *notice;
	int notices;
	/* The share of each CPU that the probes take while they are attached. */
	double syscall_share[CPUS];
	double other_share[CPUS];
};

static void take_notice(struct source_host *host, const char *topic, const char *text)
{
	struct fixture *fixture = (struct fixture *)host;

	g_assert_cmpstr(topic, ==, "overhead");
	g_free(fixture->notice);
	fixture->notice = g_strdup(text);
	fixture->notices += text != NULL;
}

static void set_up(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	fixture->config.max_overhead = 0.1;
	fixture->host = (struct source_host){ .config = &fixture->config, .notify = take_notice };
	fixture->load = source_load_new(CPUS, 0);
	fixture->load->syscall_cost_ns = SYSCALL_COST_NS;
	fixture->governor = governor_new(&fixture->host, fixture->load);
	fixture->now_ns = NS_PER_S;
	fixture->traced = governor_decide(fixture->governor, fixture->now_ns, fixture->own_cpu_ns);
}

static void tear_down(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	governor_free(fixture->governor);
	g_free(fixture->load);
	g_free(fixture->notice);
}

/* Polls until the decision changes, and returns after how many milliseconds that was. */
static uint64_t run_ms(struct fixture *fixture, uint64_t limit_ms)
{
	const double event_ns = SYSCALL_COST_NS / 2.0;
	bool was_traced = fixture->traced;

	for (uint64_t ns = POLL_NS; ns <= limit_ms * NS_PER_MS; ns += POLL_NS) {
		for (int cpu = 0; cpu < CPUS; cpu++) {
			struct cpu_load *load = &fixture->load->cpus[cpu];

			if (fixture->traced)
				load->syscall_events +=
					(uint64_t)(fixture->syscall_share[cpu] * POLL_NS /
						   (SYSCALL_EVENT_FACTOR * event_ns));
			load->other_events += (uint64_t)(fixture->other_share[cpu] * POLL_NS /
							 (OTHER_EVENT_FACTOR * event_ns));
		}
		fixture->now_ns += POLL_NS;
		fixture->own_cpu_ns += (uint64_t)(fixture->own_share * POLL_NS);
		fixture->traced =
			governor_decide(fixture->governor, fixture->now_ns, fixture->own_cpu_ns);
		if (fixture->traced != was_traced)
			return ns / NS_PER_MS;
	}
	return NEVER;
}

static void test_budget_is_per_cpu(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	for (int cpu = 0; cpu < CPUS; cpu++)
		fixture->syscall_share[cpu] = 0.09;
	g_assert_cmpuint(run_ms(fixture, 60000), ==, NEVER);
	g_assert_null(fixture->notice);
}

static void test_storm(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	/* 40 points over the budget fill a bucket of 70 ms in 175 ms. */
	fixture->syscall_share[2] = 0.5;
	g_assert_cmpuint(run_ms(fixture, 1000), ==, 180);
	g_assert_false(fixture->traced);
	g_assert_nonnull(strstr(fixture->notice, "CPU 2 more than the 10%"));
}

static void test_bursts_pass(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	for (int burst = 0; burst < 20; burst++) {
		fixture->syscall_share[0] = 0.5;
		g_assert_cmpuint(run_ms(fixture, 150), ==, NEVER);
		fixture->syscall_share[0] = 0;
		g_assert_cmpuint(run_ms(fixture, 600), ==, NEVER);
	}
}

static void test_other_events(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	/* Shedding would save next to nothing. */
	fixture->other_share[1] = 0.3;
	fixture->syscall_share[1] = 0.02;
	g_assert_cmpuint(run_ms(fixture, 60000), ==, NEVER);
	/* Neither kind is over the budget alone. */
	fixture->other_share[1] = fixture->syscall_share[1] = 0.08;
	g_assert_cmpuint(run_ms(fixture, 2000), ==, 1170);
}

static void test_trials_back_off(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	static const uint64_t pauses_ms[] = { 2000, 4000, 8000, 16000, 32000, 32000 };

	fixture->syscall_share[0] = 0.5;
	run_ms(fixture, 1000);
	for (size_t i = 0; i < G_N_ELEMENTS(pauses_ms); i++) {
		g_assert_cmpuint(run_ms(fixture, 60000), ==, pauses_ms[i]);
		g_assert_cmpuint(run_ms(fixture, 1000), ==, 20);
	}
	g_assert_cmpint(fixture->notices, ==, 1);
}

static void test_recovery(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	for (int storm = 1; storm <= 2; storm++) {
		fixture->syscall_share[0] = 0.5;
		g_assert_cmpuint(run_ms(fixture, 1000), ==, 180);
		fixture->syscall_share[0] = 0.01;
		g_assert_cmpuint(run_ms(fixture, 60000), ==, 2000);
		g_assert_cmpuint(run_ms(fixture, 990), ==, NEVER);
		g_assert_nonnull(fixture->notice);
		g_assert_cmpuint(run_ms(fixture, 20), ==, NEVER);
		g_assert_null(fixture->notice);
		g_assert_cmpint(fixture->notices, ==, storm);
	}
}

static void test_retry(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	fixture->syscall_share[0] = 0.5;
	governor_retry(fixture->governor);
	g_assert_cmpuint(run_ms(fixture, 1000), ==, 180);
	governor_retry(fixture->governor);
	g_assert_cmpuint(run_ms(fixture, 1000), ==, 10);
	g_assert_true(fixture->traced);
}

static void test_no_limit(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	fixture->config.max_overhead = 1;
	fixture->syscall_share[0] = 2;
	g_assert_cmpuint(run_ms(fixture, 60000), ==, NEVER);
}

static void test_default_budgets(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	fixture->config.max_overhead = -1;
	fixture->syscall_share[0] = 0.029;
	g_assert_cmpuint(run_ms(fixture, 60000), ==, NEVER);
	fixture->syscall_share[0] = 0.09;
	g_assert_cmpuint(run_ms(fixture, 1000), <=, 360);
	g_assert_nonnull(strstr(fixture->notice, "the 3%"));

	governor_set_detail(fixture->governor, true);
	g_assert_cmpuint(run_ms(fixture, 1000), ==, 10);
	g_assert_cmpuint(run_ms(fixture, 60000), ==, NEVER);
	governor_set_detail(fixture->governor, false);
	fixture->config.wants_detail = true;
	g_assert_cmpuint(run_ms(fixture, 60000), ==, NEVER);
	fixture->config.max_overhead = 0.05;
	g_assert_cmpuint(run_ms(fixture, 1000), <, 1000);
}

static void test_own_time(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	/* A costly report is no reason to shed a few syscalls. */
	fixture->own_share = 0.2;
	fixture->syscall_share[0] = 0.005;
	g_assert_cmpuint(run_ms(fixture, 60000), ==, NEVER);
	/* The probes alone are within the budget on each CPU, but not with their reader. */
	fixture->own_share = 0.06;
	for (int cpu = 0; cpu < CPUS; cpu++)
		fixture->syscall_share[cpu] = 0.08;
	g_assert_cmpuint(run_ms(fixture, 2000), <, 2000);
}

static void test_trials_fit(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	fixture->config.max_overhead = 0.01;
	fixture->syscall_share[0] = 0.9;
	run_ms(fixture, 1000);
	g_assert_cmpuint(governor_poll_in_ns(fixture->governor), ==, UINT64_MAX);
	run_ms(fixture, 60000);
	for (int trial = 0; trial < 5; trial++) {
		g_assert_cmpuint(governor_poll_in_ns(fixture->governor), <, POLL_NS);

		double cost_ms = 0.9 * (double)run_ms(fixture, 1000);

		g_assert_cmpfloat(cost_ms / (double)run_ms(fixture, 60000), <, 0.0011);
	}
}

static void test_modes(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	fixture->config.syscalls = SYSCALLS_ON;
	fixture->syscall_share[0] = 0.9;
	g_assert_cmpuint(run_ms(fixture, 60000), ==, NEVER);
	fixture->config.syscalls = SYSCALLS_OFF;
	g_assert_cmpuint(run_ms(fixture, 1000), ==, 10);
	governor_set_detail(fixture->governor, true);
	g_assert_cmpuint(run_ms(fixture, 60000), ==, NEVER);
	g_assert_null(fixture->notice);
}

static void test_overhead(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	g_assert_cmpfloat(governor_overhead(fixture->governor, fixture->now_ns, NS_PER_S), <, 0);
	fixture->syscall_share[0] = 0.02;
	fixture->syscall_share[3] = 0.04;
	fixture->other_share[3] = 0.03;
	run_ms(fixture, 1000);
	g_assert_cmpfloat_with_epsilon(
		governor_overhead(fixture->governor, fixture->now_ns, NS_PER_S + 10 * NS_PER_MS),
		0.08, 1e-4);
	fixture->syscall_share[3] = fixture->other_share[3] = 0;
	run_ms(fixture, 500);
	g_assert_cmpfloat_with_epsilon(
		governor_overhead(fixture->governor, fixture->now_ns, NS_PER_S + 10 * NS_PER_MS),
		0.02, 1e-4);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
#define ADD(name, test) g_test_add("/governor/" name, struct fixture, NULL, set_up, test, tear_down)
	ADD("budget-is-per-cpu", test_budget_is_per_cpu);
	ADD("storm-is-shed", test_storm);
	ADD("bursts-pass", test_bursts_pass);
	ADD("other-events", test_other_events);
	ADD("trials-back-off", test_trials_back_off);
	ADD("recovery", test_recovery);
	ADD("retry", test_retry);
	ADD("no-limit", test_no_limit);
	ADD("default-budgets", test_default_budgets);
	ADD("own-time-counts", test_own_time);
	ADD("trials-fit-the-budget", test_trials_fit);
	ADD("on-and-off", test_modes);
	ADD("overhead", test_overhead);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/* Which socket probes stay attached under a given load. */
#include "ingest/net/probe_budget.h"

#include <glib.h>

#include "base/clock.h"

#define STEP_NS (100 * NS_PER_MS)

/* What the probes of each coverage would cost, in thousandths of a CPU. */
struct traffic {
	uint64_t permille[COVERAGE_COUNT];
};

static const struct traffic quiet = { { 0, 0, 1, 1 } };
static const struct traffic saturated = { { 0, 0, 25, 40 } };

/* Returns the thousandths of a CPU that the probes took. */
static double run(struct probe_budget *budget, const struct traffic *traffic, int steps)
{
	uint64_t spent_ns = 0;

	for (int step = 0; step < steps; step++) {
		uint64_t cost_ns[COVERAGE_COUNT] = { 0 };

		for (enum socket_coverage each = 0; each <= budget->coverage; each++) {
			cost_ns[each] = traffic->permille[each] * STEP_NS / 1000;
			spent_ns += cost_ns[each];
		}
		probe_budget_charge(budget, cost_ns, budget->charged_ns + STEP_NS);
	}
	return 1000.0 * (double)spent_ns / (double)(steps * STEP_NS);
}

static void test_a_burst_keeps_all_probes(void)
{
	struct probe_budget budget;

	probe_budget_init(&budget, NS_PER_S);
	run(&budget, &quiet, 100);
	run(&budget, &saturated, 3);
	g_assert_cmpint(budget.coverage, ==, COVERAGE_PACKETS);
}

static void test_only_what_is_too_dear_is_detached(void)
{
	static const struct {
		struct traffic traffic;
		enum socket_coverage kept;
	} cases[] = {
		{ { { 0, 0, 3, 30 } }, COVERAGE_READS },
		{ { { 0, 1, 25, 40 } }, COVERAGE_CONNECTIONS },
		{ { { 0, 30, 10, 20 } }, COVERAGE_SWEEPS },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct probe_budget budget;

		probe_budget_init(&budget, NS_PER_S);
		run(&budget, &cases[i].traffic, 20);
		g_assert_cmpint(budget.coverage, ==, cases[i].kept);
		g_assert_cmpfloat(run(&budget, &cases[i].traffic, 600), <, 4);
	}
}

static void test_probes_come_back(void)
{
	struct probe_budget budget;

	probe_budget_init(&budget, NS_PER_S);
	run(&budget, &saturated, 10);
	probe_budget_note_traffic(&budget, 200000);
	run(&budget, &quiet, 1);
	g_assert_cmpint(budget.coverage, ==, COVERAGE_CONNECTIONS);

	probe_budget_note_traffic(&budget, 100);
	run(&budget, &quiet, 2);
	g_assert_cmpint(budget.coverage, ==, COVERAGE_PACKETS);

	/* Sweeps do not count the traffic of Unix sockets, so only time brings them back then. */
	run(&budget, &saturated, 10);
	g_assert_cmpint(budget.coverage, ==, COVERAGE_CONNECTIONS);
	run(&budget, &quiet, 50);
	g_assert_cmpint(budget.coverage, ==, COVERAGE_PACKETS);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/probe-budget/a-burst-keeps-all-probes", test_a_burst_keeps_all_probes);
	g_test_add_func("/probe-budget/only-what-is-too-dear-is-detached",
			test_only_what_is_too_dear_is_detached);
	g_test_add_func("/probe-budget/probes-come-back", test_probes_come_back);
	return g_test_run();
}

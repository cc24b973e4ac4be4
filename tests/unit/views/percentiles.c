/* SPDX-License-Identifier: MIT */
/* The error of percentiles that the manual states is the true one: never exceeded, and reached. */
#include <math.h>
#include <string.h>

#include "views/builder.h"

static double stated_percent(void)
{
	static const char claim[] = "Percentiles are within ";
	g_autofree char *path = g_test_build_filename(G_TEST_DIST, "man", "tracetop.1.in", NULL);
	g_autofree char *manual = NULL;

	g_assert_true(g_file_get_contents(path, &manual, NULL, NULL));
	g_assert_nonnull(strstr(manual, claim));
	return g_ascii_strtod(strstr(manual, claim) + strlen(claim), NULL);
}

/* The median of `ns` and a far longer sample is `ns`. */
static double error_percent(uint64_t ns)
{
	struct hist hist = { 0 };

	hist_add(&hist, ns);
	hist_add(&hist, 4 * ns);

	double median = value_number(value_percentile(&hist, 50));

	g_assert_cmpuint(value_percentile(&hist, 100).as_unsigned, ==, 4 * ns);
	hist_clear(&hist);
	return 100 * fabs(median - (double)ns) / (double)ns;
}

static void test_bound(void)
{
	double worst = 0;

	/* Both sides of 256 points in each octave, from 1 ns to weeks. */
	for (unsigned int shift = 0; shift < 44; shift++)
		for (uint64_t step = 2; step < 512; step++)
			worst = fmax(worst, fmax(error_percent(step << shift),
						 error_percent((step << shift) - 1)));
	g_assert_cmpfloat(worst, <=, stated_percent());
	g_assert_cmpfloat(worst, >, stated_percent() - 0.1);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/percentiles/bound", test_bound);
	return g_test_run();
}

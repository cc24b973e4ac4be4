/* SPDX-License-Identifier: MIT */
/* The histogram, the integer map and the units, against plain sorting, GHashTable and literals. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/hist.h"
#include "base/intmap.h"
#include "base/patterns.h"
#include "base/units.h"

#define SAMPLE_LIMIT 1000

static int ascending(const void *a, const void *b)
{
	return *(const uint64_t *)a < *(const uint64_t *)b
		       ? -1
		       : *(const uint64_t *)a > *(const uint64_t *)b;
}

static void test_percentiles(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 60; round++) {
		struct hist halves[2] = { 0 };
		uint64_t samples[SAMPLE_LIMIT], total = 0;
		/* Few samples never reach the cells. */
		int count = round % 2 ? SAMPLE_LIMIT : 4 * (1 + round / 4);

		for (int i = 0; i < count; i++) {
			samples[i] = ((uint64_t)g_rand_int(random) << 20) >>
				     g_rand_int_range(random, round / 2, 53);
			total += samples[i];
			hist_add(&halves[i % 2], samples[i]);
		}
		hist_merge(&halves[0], &halves[1]);
		qsort(samples, count, sizeof(*samples), ascending);
		g_assert_cmpuint(halves[0].max_ns, ==, samples[count - 1]);
		g_assert_cmpuint(halves[0].total_ns, ==, total);
		for (int percent = 25; percent <= 100; percent += 25) {
			int rank = percent * count / 100;
			double truth = (double)samples[rank - 1];

			g_assert_cmpfloat_with_epsilon(hist_percentile(&halves[0], percent / 100.0),
						       truth, 0.032 * truth + 0.01);
		}
		hist_clear(&halves[0]);
		hist_clear(&halves[1]);
	}
}

static void test_intmap(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	g_autoptr(GHashTable) truth = g_hash_table_new(NULL, NULL);
	struct intmap map = { 0 };

	for (int i = 1; i < 200000; i++) {
		int key = g_rand_int_range(random, 0, 3000);
		void *before = g_hash_table_lookup(truth, GINT_TO_POINTER(key));

		g_assert_true(intmap_get(&map, key) == before);
		if (g_rand_boolean(random)) {
			g_assert_true(intmap_put(&map, key, GINT_TO_POINTER(i)) == before);
			g_hash_table_insert(truth, GINT_TO_POINTER(key), GINT_TO_POINTER(i));
		} else {
			g_assert_true(intmap_remove(&map, key) == before);
			g_hash_table_remove(truth, GINT_TO_POINTER(key));
		}
		g_assert_cmpuint(map.count, ==, g_hash_table_size(truth));
	}
	intmap_clear(&map, NULL);
}

static void test_units(void)
{
	static const char *const wrong[] = { "",    "ms",	 "-1",		 "1.2.3",
					     "1e3", "5 parsecs", "99999999999h", "nan" };
	uint64_t value;

	g_assert_true(units_parse_time("0.5", &value) && value == 500000000);
	g_assert_true(units_parse_time("250ms", &value) && value == 250000000);
	g_assert_true(units_parse_time("1m", &value) && value == 60000000000);
	g_assert_true(units_parse_size("64k", &value) && value == 65536);
	g_assert_true(units_parse_size("1.5 MiB", &value) && value == 1572864);
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		g_assert_false(units_parse_time(wrong[i], &value));
	g_assert_cmpstr(units_time(59800000).text, ==, "59.8 ms");
	g_assert_cmpstr(units_time(999900).text, ==, "1 ms");
	g_assert_cmpstr(units_time(4000000000000).text, ==, "4000 s");
}

static void test_patterns(void)
{
	char *const patterns[] = { "app:req_[be]*", "!*:req_body", "lib:?", NULL };

	g_assert_true(patterns_choose(patterns, "app:req_begin"));
	g_assert_true(patterns_choose(patterns, "lib:x"));
	g_assert_false(patterns_choose(patterns, "app:req_body"));
	g_assert_false(patterns_choose(patterns, "app:req_sent"));
	g_assert_false(patterns_choose(NULL, "lib:x"));
}

/* Logs hold these hashes. The first two are FNV-1a's published values. */
static void test_hashes(void)
{
	g_assert_cmphex(hash_text(NULL), ==, 0xcbf29ce484222325);
	g_assert_cmphex(hash_text("foobar"), ==, 0x85944171f73967e8);
	g_assert_cmphex(hash_mix(1, 2), ==, 0x863a56048e49d5a4);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/base/percentiles", test_percentiles);
	g_test_add_func("/base/intmap", test_intmap);
	g_test_add_func("/base/hashes", test_hashes);
	g_test_add_func("/base/units", test_units);
	g_test_add_func("/base/patterns", test_patterns);
	return g_test_run();
}

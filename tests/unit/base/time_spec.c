/* SPDX-License-Identifier: MIT */
/* The spellings of a time, in a zone that has summer time. */
#include "base/time_spec.h"

#include "base/clock.h"

#define HOUR_NS (3600 * NS_PER_S)
/* 2026-03-28 12:00 in Berlin. That night, 02:00 became 03:00. */
#define NOON_NS (INT64_C(1774695600) * (int64_t)NS_PER_S)
#define START_NS (100 * HOUR_NS)

static struct time_extent hours_from_noon(uint64_t hours)
{
	return (struct time_extent){ START_NS, START_NS + hours * HOUR_NS,
				     NOON_NS - (int64_t)START_NS };
}

static int64_t minutes_after_start(const char *text, uint64_t hours)
{
	const struct time_extent extent = hours_from_noon(hours);
	struct time_spec spec;
	uint64_t ns;

	g_assert_true(time_spec_parse(text, &spec));
	g_assert_true(time_spec_resolve(&spec, &extent, &ns));
	return (int64_t)(ns - START_NS) / (int64_t)(60 * NS_PER_S);
}

static void test_spellings(void)
{
	g_assert_cmpint(minutes_after_start("120s", 10), ==, 2);
	g_assert_cmpint(minutes_after_start("-1h", 10), ==, 540);
	g_assert_cmpint(minutes_after_start("25%", 10), ==, 150);
	g_assert_cmpint(minutes_after_start("12:30:59.5", 10), ==, 30);
	g_assert_cmpint(minutes_after_start("2026-03-29", 10), ==, 720);
	g_assert_cmpint(minutes_after_start("2026-03-28T13:00", 10), ==, 60);
	g_assert_cmpint(minutes_after_start("2026-03-28 11:00", 10), ==, -60);
}

static void test_time_of_day_is_the_last_or_the_nearest(void)
{
	g_assert_cmpint(minutes_after_start("03:00", 20), ==, 840);
	g_assert_cmpint(minutes_after_start("13:00", 30), ==, 1440);
	g_assert_cmpint(minutes_after_start("11:00", 2), ==, -60);
	g_assert_cmpint(minutes_after_start("15:00", 2), ==, 180);
}

static void test_to_follows_from(void)
{
	struct time_extent part = hours_from_noon(26);
	struct time_spec from, to;

	g_assert_true(time_spec_parse("2026-03-28 12:30", &from) && time_spec_parse("13:00", &to));
	g_assert_true(time_spec_choose_part(&from, &to, &part, NULL));
	g_assert_cmpuint(part.end_ns - part.start_ns, ==, HOUR_NS / 2);
}

static void test_what_is_no_time(void)
{
	static const char *const texts[] = {
		"",    ":",    "24:00",	     "3:60",	"3:00:99",	   "3:",	 "101%",
		"-5%", "soon", "2026-02-30", "2026-03", "2026-03-28x3:00", "2026-03-28 "
	};
	struct time_spec spec;

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		if (time_spec_parse(texts[i], &spec))
			g_error("'%s' was taken for a time", texts[i]);
}

int main(int argc, char **argv)
{
	g_setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	tzset();
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/time-spec/spellings", test_spellings);
	g_test_add_func("/time-spec/time-of-day", test_time_of_day_is_the_last_or_the_nearest);
	g_test_add_func("/time-spec/to-follows-from", test_to_follows_from);
	g_test_add_func("/time-spec/what-is-no-time", test_what_is_no_time);
	return g_test_run();
}

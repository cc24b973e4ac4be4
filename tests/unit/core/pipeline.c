/* SPDX-License-Identifier: MIT */
/* The pipeline, on a source whose events and progress the test decides. */
#include "core/pipeline.h"

#include "base/clock.h"
#include "event/event_queue.h"

#define START_NS (100 * NS_PER_S)
#define STEP_LIMIT 100000

struct fake_source {
	struct source source;
	struct event_queue *queue;
	struct source_progress progress;
	bool fails;
	unsigned int stops;
	GArray *sample_times;
};

struct fixture {
	struct source_config sources;
	struct pipeline_config config;
	struct snapshot_queue *snapshots;
	struct pipeline *pipeline;
	struct fake_source *fake;
};

static bool fake_poll(struct source *source, uint64_t now_ns G_GNUC_UNUSED,
		      struct source_progress *progress, GError **error)
{
	const struct fake_source *fake = (struct fake_source *)source;

	*progress = fake->progress;
	return !fake->fails || error_set(error, ERROR_FAILED, "the disk has gone");
}

static void fake_sample(struct source *source, uint64_t time_ns)
{
	g_array_append_val(((struct fake_source *)source)->sample_times, time_ns);
}

static void fake_stop(struct source *source)
{
	((struct fake_source *)source)->stops++;
}

static void fake_close(struct source *source)
{
	struct fake_source *fake = (struct fake_source *)source;

	event_queue_free(fake->queue);
	g_array_unref(fake->sample_times);
	g_free(fake);
}

static struct source *open_fake(struct source_host *host, GError **error G_GNUC_UNUSED)
{
	static const struct source_ops ops[] = {
		{ .name = "live",
		  .poll = fake_poll,
		  .sample = fake_sample,
		  .stop = fake_stop,
		  .close = fake_close },
		{ .name = "trace",
		  .recorded = true,
		  .seekable = true,
		  .poll = fake_poll,
		  .stop = fake_stop,
		  .close = fake_close },
	};
	struct fake_source *fake = g_new0(struct fake_source, 1);

	fake->source = (struct source){ &ops[host->config->input != NULL], host };
	fake->queue = event_queue_new(host->merge, RANK_KERNEL(0));
	fake->sample_times = g_array_new(false, false, sizeof(uint64_t));
	return &fake->source;
}

/* A live source's times are far behind the clock, so that only its own progress holds it back. */
static void fixture_open(struct fixture *fixture, bool live)
{
	fixture->sources.input = live ? NULL : "trace";
	fixture->config.sources =
		(struct source_set_config){ .sources = &fixture->sources, .open_only = open_fake };
	fixture->config.interval_ns = fixture->config.interval_ns ?: NS_PER_S;
	fixture->config.state.keep_totals = true;
	fixture->snapshots =
		snapshot_queue_new(&(struct snapshot_queue_config){ 100, SIZE_MAX, true });
	fixture->pipeline = pipeline_open(&fixture->config, fixture->snapshots, false, NULL);
	fixture->fake = fixture->pipeline->sources->list->pdata[0];
	fixture->fake->progress = (struct source_progress){ .ready_ns = live ? 0 : UINT64_MAX,
							    .ended = !live,
							    .has_begin = live };
}

static void fixture_close(struct fixture *fixture)
{
	pipeline_close(fixture->pipeline);
	snapshot_queue_free(fixture->snapshots);
}

static void push(struct fixture *fixture, uint64_t time_ns)
{
	event_queue_push(fixture->fake->queue, EVENT_OTHER, time_ns)->flags = 0;
}

static void push_ms(struct fixture *fixture, const uint64_t *times_ms, size_t count)
{
	for (size_t i = 0; i < count; i++)
		push(fixture, START_NS + times_ms[i] * NS_PER_MS);
}

#define PUSH_MS(fixture, ...)                               \
	push_ms(fixture, (const uint64_t[]){ __VA_ARGS__ }, \
		G_N_ELEMENTS(((const uint64_t[]){ __VA_ARGS__ })))

/* Steps until the pipeline has ended or asks to rest. */
static void run(struct fixture *fixture)
{
	uint64_t rest_ns = 0;

	for (int steps = 0; !rest_ns && !fixture->pipeline->ended; steps++) {
		g_assert_cmpint(steps, <, STEP_LIMIT);
		g_assert_true(pipeline_step(fixture->pipeline, &rest_ns, NULL));
	}
}

/* `expected` has "START-END:EVENTS " for each new interval, in ms after `origin_ns`. */
static void assert_intervals(struct fixture *fixture, uint64_t origin_ns, const char *expected)
{
	g_autoptr(GString) seen = g_string_new(NULL);

	for (struct snapshot *snapshot; (snapshot = snapshot_queue_next(fixture->snapshots));
	     snapshot_unref(snapshot))
		g_string_append_printf(seen, "%" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT ":%u ",
				       (snapshot->start_ns - origin_ns) / NS_PER_MS,
				       (snapshot->end_ns - origin_ns) / NS_PER_MS,
				       (unsigned int)snapshot->events);
	g_assert_cmpstr(seen->str, ==, expected);
}

static void assert_total_events(struct fixture *fixture, uint64_t expected)
{
	struct snapshot *totals = snapshot_queue_totals(fixture->snapshots);

	g_assert_cmpuint(totals->events, ==, expected);
	snapshot_unref(totals);
}

static void test_trace_is_divided_into_intervals(void)
{
	struct fixture fixture = { 0 };

	fixture_open(&fixture, false);
	PUSH_MS(&fixture, 0, 999, 1000, 3200, 3500);
	run(&fixture);
	g_assert_true(fixture.pipeline->ended);
	assert_intervals(&fixture, START_NS, "0-1000:2 1000-2000:1 2000-3000:0 3000-3500:2 ");
	assert_total_events(&fixture, 5);
	g_assert_cmpuint(fixture.fake->stops, ==, 1);
	fixture_close(&fixture);
}

static void test_long_gap_is_one_interval(void)
{
	struct fixture fixture = { 0 };

	fixture_open(&fixture, false);
	PUSH_MS(&fixture, 0, 50000500);
	run(&fixture);
	assert_intervals(&fixture, START_NS, "0-1000:1 1000-50000000:0 50000000-50000500:1 ");
	fixture_close(&fixture);
}

static void test_iterations_end_the_pass(void)
{
	struct fixture fixture = { .config.iterations = 2 };

	fixture_open(&fixture, false);
	PUSH_MS(&fixture, 0, 1500, 2500, 3500);
	run(&fixture);
	g_assert_true(fixture.pipeline->ended);
	assert_intervals(&fixture, START_NS, "0-1000:1 1000-2000:1 ");
	assert_total_events(&fixture, 2);
	fixture_close(&fixture);
}

static void test_summary_publishes_only_totals(void)
{
	struct fixture fixture = { .config.summary = true };

	fixture_open(&fixture, false);
	PUSH_MS(&fixture, 0, 1500, 2500);
	run(&fixture);
	assert_intervals(&fixture, START_NS, "");
	assert_total_events(&fixture, 3);
	fixture_close(&fixture);
}

static void test_seek_skips_earlier_intervals(void)
{
	struct fixture fixture = { 0 };

	fixture_open(&fixture, false);
	fixture.pipeline->publish_from = 2;
	fixture.pipeline->interval_limit = 3;
	PUSH_MS(&fixture, 0, 1500, 2500, 2600, 3500);
	run(&fixture);
	assert_intervals(&fixture, START_NS, "2000-3000:2 ");
	fixture_close(&fixture);
}

static void test_failure_of_a_source_is_passed_on(void)
{
	struct fixture fixture = { 0 };
	g_autoptr(GError) error = NULL;
	uint64_t rest_ns;

	fixture_open(&fixture, false);
	fixture.fake->fails = true;
	g_assert_false(pipeline_step(fixture.pipeline, &rest_ns, &error));
	g_assert_cmpstr(error->message, ==, "the disk has gone");
	fixture_close(&fixture);
}

static void test_live_interval_waits_for_its_source(void)
{
	struct fixture fixture = { .config = { .interval_ns = 200 * NS_PER_MS,
					       .on_screen = true } };
	uint64_t begin_ns = clock_now_ns() - NS_PER_S;

	fixture_open(&fixture, true);
	g_array_set_size(fixture.fake->sample_times, 0);
	event_queue_push(fixture.fake->queue, EVENT_BEGIN, begin_ns);
	push(&fixture, begin_ns + 150 * NS_PER_MS);
	fixture.fake->progress.ready_ns = begin_ns + 299 * NS_PER_MS;
	run(&fixture);
	assert_intervals(&fixture, begin_ns, "0-100:0 "); /* the screen's short first one */

	push(&fixture, begin_ns + 299 * NS_PER_MS);
	fixture.fake->progress.ready_ns = begin_ns + 300 * NS_PER_MS;
	run(&fixture);
	assert_intervals(&fixture, begin_ns, "100-300:2 ");
	g_assert_cmpuint(fixture.fake->sample_times->len, ==, 2);
	g_assert_cmpuint(g_array_index(fixture.fake->sample_times, uint64_t, 1), ==,
			 begin_ns + 300 * NS_PER_MS - 1);
	fixture_close(&fixture);
}

static void test_stop_drains_a_live_source(void)
{
	struct fixture fixture = { .config.interval_ns = 3600 * NS_PER_S };
	uint64_t begin_ns = clock_now_ns() - NS_PER_S;

	fixture_open(&fixture, true);
	event_queue_push(fixture.fake->queue, EVENT_BEGIN, begin_ns);
	push(&fixture, begin_ns + 1);
	push(&fixture, clock_now_ns() - 1);
	pipeline_stop(fixture.pipeline);
	g_assert_cmpuint(fixture.fake->stops, ==, 1);
	fixture.fake->progress.ready_ns = UINT64_MAX;
	g_usleep(2 * SOURCE_LAG_NS / NS_PER_US);
	run(&fixture);
	g_assert_true(fixture.pipeline->ended);
	assert_total_events(&fixture, 2);
	fixture_close(&fixture);
}

static void test_overdue_intervals_share_samples(void)
{
	struct fixture fixture = { .config = { .interval_ns = NS_PER_MS, .summary = true } };
	uint64_t begin_ns = clock_now_ns() - 3 * NS_PER_S;

	fixture_open(&fixture, true);
	event_queue_push(fixture.fake->queue, EVENT_BEGIN, begin_ns);
	fixture.fake->progress.ready_ns = begin_ns + 2500 * NS_PER_MS;
	run(&fixture);

	const GArray *times = fixture.fake->sample_times;

	g_assert_cmpuint(fixture.pipeline->intervals, ==, 2500);
	g_assert_cmpuint(times->len, <, 50);
	g_assert_cmpuint(g_array_index(times, uint64_t, 1) - g_array_index(times, uint64_t, 0), ==,
			 NS_PER_S);
	g_assert_cmpuint(g_array_index(times, uint64_t, times->len - 1), ==,
			 fixture.fake->progress.ready_ns - 1);
	fixture_close(&fixture);
}

static void test_late_events_are_counted_and_said(void)
{
	struct fixture fixture = { 0 };
	uint64_t begin_ns = clock_now_ns() - 2 * NS_PER_S;
	g_autoptr(GPtrArray) notices = NULL;

	fixture_open(&fixture, true);
	event_queue_push(fixture.fake->queue, EVENT_BEGIN, begin_ns);
	fixture.fake->progress.ready_ns = begin_ns + 600 * NS_PER_MS;
	run(&fixture);
	push(&fixture, begin_ns + 570 * NS_PER_MS);
	push(&fixture, begin_ns + 590 * NS_PER_MS);
	push(&fixture, begin_ns + 700 * NS_PER_MS);
	fixture.fake->progress.ready_ns = begin_ns + NS_PER_S;
	run(&fixture);
	assert_intervals(&fixture, begin_ns, "0-1000:3 ");
	notices = snapshot_queue_notices(fixture.snapshots);
	g_assert_cmpuint(notices->len, ==, 1);
	g_assert_true(g_pattern_match_simple("2 events arrived too late* 30*ms later *",
					     ((struct notice *)notices->pdata[0])->text));
	fixture_close(&fixture);
}

/* While nobody takes the text, the events stay in their stream and the source is still polled. */
static void test_dump_waits_for_its_reader(void)
{
	const uint64_t total = 200000;
	struct fixture fixture = { .config.dump = true };
	uint64_t lines = 0, rest_ns;

	fixture_open(&fixture, false);
	for (uint64_t i = 0; i < total; i++)
		event_queue_push(fixture.fake->queue, EVENT_DROPPED, START_NS + i);
	run(&fixture);
	g_assert_cmpuint(fixture.pipeline->last_event_ns, <, START_NS + total / 4);
	fixture.fake->fails = true;
	g_assert_false(pipeline_step(fixture.pipeline, &rest_ns, NULL));
	fixture.fake->fails = false;
	for (GString *text; (text = snapshot_queue_next_text(fixture.snapshots)); run(&fixture)) {
		for (size_t i = 0; i < text->len; i++)
			lines += text->str[i] == '\n';
		g_string_free(text, TRUE);
	}
	g_assert_cmpuint(lines, ==, total);
	fixture_close(&fixture);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/pipeline/intervals", test_trace_is_divided_into_intervals);
	g_test_add_func("/pipeline/long-gap", test_long_gap_is_one_interval);
	g_test_add_func("/pipeline/iterations", test_iterations_end_the_pass);
	g_test_add_func("/pipeline/summary", test_summary_publishes_only_totals);
	g_test_add_func("/pipeline/seek", test_seek_skips_earlier_intervals);
	g_test_add_func("/pipeline/failure", test_failure_of_a_source_is_passed_on);
	g_test_add_func("/pipeline/live-interval", test_live_interval_waits_for_its_source);
	g_test_add_func("/pipeline/live-stop", test_stop_drains_a_live_source);
	g_test_add_func("/pipeline/overdue", test_overdue_intervals_share_samples);
	g_test_add_func("/pipeline/late-events", test_late_events_are_counted_and_said);
	g_test_add_func("/pipeline/dump-waits", test_dump_waits_for_its_reader);
	return g_test_run();
}

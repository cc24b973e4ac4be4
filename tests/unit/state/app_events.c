/* SPDX-License-Identifier: MIT */
/* The events and counters tables, and whose rows they are. */
#include <math.h>

#include "app_script.h"

static void test_counts_and_payload(void)
{
	APP_SCRIPT(0);

	app_script_emit(script, from_app(10, 10), "a:b", PAYLOAD(SIGNED("n", 4), TEXT("s", "old")));
	app_script_emit(script, from_app(10, 11), "a:b",
			PAYLOAD(SIGNED("n", -7), TEXT("s", "new")));
	app_script_emit(script, from_app(20, 20), "a:b", NO_PAYLOAD);

	const struct app_report *report = app_script_end_interval(script);
	const struct event_record *row = event_row(report, 10, "a:b");

	same(row->count, 2);
	g_assert_cmpstr(row->owner.comm, ==, "app");
	g_assert_true(row->owner.selected && row->has_last);
	same(row->last_count, 2);
	g_assert_cmpstr(row->last[1].as_string, ==, "new");
	same(event_row(report, 20, "a:b")->last_count, 0);
	same(app_script_end_interval(script)->event_count, 0);

	app_script_emit(script, from_app(10, 10), "a:b", PAYLOAD(SIGNED("n", 9), TEXT("s", "end")));
	row = event_row(app_script_end_interval(script), 10, "a:b");
	same(row->count, 1);
	same(row->stats[0].min.as_signed, 9);
	row = event_row(app_script_totals(script), 10, "a:b");
	same(row->count, 3);
	same(row->stats_count, 1);
	same(row->stats[0].min.as_signed, -7);
	same(row->stats[0].max.as_signed, 9);
	g_assert_cmpfloat(row->stats[0].sum / (double)row->stats[0].count, ==, 2);
}

static void test_which_fields_are_measured(void)
{
	const double reals[] = { -1.5, NAN, 0.5 };
	APP_SCRIPT(0);

	for (size_t i = 0; i < G_N_ELEMENTS(reals); i++)
		app_script_emit(
			script, from_app(10, 10), "a:b",
			PAYLOAD(ADDRESS("pointer", 16), { .name = "inner", .type = FIELD_STRUCT },
				SIGNED("nested", 1), { .type = FIELD_END },
				UNSIGNED("big", i ? UINT64_MAX : 1),
				{ .name = "real", .type = FIELD_REAL, .as_real = reals[i] }));

	const struct event_record *row = event_row(app_script_end_interval(script), 10, "a:b");

	same(row->stats_count, 2);
	g_assert_cmpstr(row->stats[0].name, ==, "big");
	g_assert_cmpuint(row->stats[0].max.as_unsigned, ==, UINT64_MAX);
	same(row->stats[1].count, 2);
	g_assert_cmpfloat(row->stats[1].min.as_real, ==, -1.5);
	g_assert_cmpfloat(row->stats[1].max.as_real, ==, 0.5);
}

static void test_one_name_under_two_ids(void)
{
	struct event other = from_app(10, 10);
	APP_SCRIPT(0);

	other.name = 900;
	app_script_emit(script, from_app(10, 10), "a:b", PAYLOAD(SIGNED("x", 1), SIGNED("y", 10)));
	app_script_emit(script, other, "a:b", PAYLOAD(SIGNED("y", 20), SIGNED("x", 2)));

	const struct event_record *row = event_row(app_script_end_interval(script), 10, "a:b");

	same(row->count, 2);
	same(row->stats[0].max.as_signed, 2);
	same(row->stats[1].min.as_signed, 10);
}

static void test_kernel_events(void)
{
	const struct event other = { .type = EVENT_OTHER };
	APP_SCRIPT(0);

	script_thread(script, 10, 10, "ten");
	script_thread(script, 20, 20, "twenty");
	app_script_emit(script, other, "before", NO_PAYLOAD);
	script_switch(script, TASK_RUNNABLE, 10);
	app_script_emit(script, other, "during", PAYLOAD(SIGNED("n", 1)));
	app_script_emit(script, (struct event){ .type = EVENT_TRACEPOINT, .task.tid = 20 }, "told",
			PAYLOAD(SIGNED("n", 1)));
	script_switch(script, TASK_SLEEPING, 0);
	app_script_emit(script, other, "after", NO_PAYLOAD);

	const struct app_report *report = app_script_end_interval(script);

	g_assert_cmpstr(event_row(report, NO_ID, "before")->owner.comm, ==, "");
	g_assert_cmpstr(event_row(report, NO_ID, "after")->owner.comm, ==, "swapper");
	g_assert_true(event_row(report, 10, "during")->owner.selected);
	same(event_row(report, 10, "during")->stats_count, 0);
	same(event_row(report, 20, "told")->stats_count, 1);
}

static void test_process_learnt_late(void)
{
	APP_SCRIPT(0);

	script_thread(script, 10, 10, "ten");
	script_switch(script, TASK_RUNNABLE, 11);
	app_script_emit(script, (struct event){ .type = EVENT_OTHER }, "e", NO_PAYLOAD);
	script_thread(script, 11, 10, "worker");
	app_script_emit(script, (struct event){ .type = EVENT_OTHER }, "e", NO_PAYLOAD);
	same(event_row(app_script_end_interval(script), 10, "e")->count, 2);
}

static void test_forked_child_with_stale_ids(void)
{
	APP_SCRIPT(0);

	script_thread(script, 10, 10, "parent");
	script_switch(script, TASK_RUNNABLE, 10);
	app_script_emit(script, from_app(10, 10), "a:b", NO_PAYLOAD);
	script_fork(script, 30, 30, "app");
	script_switch(script, TASK_SLEEPING, 30);
	app_script_emit(script, from_app(10, 10), "a:b", NO_PAYLOAD);
	app_script_emit(script, from_app(10, 10), "a:b", NO_PAYLOAD);
	script_switch(script, TASK_DEAD, 0);

	const struct app_report *report = app_script_end_interval(script);

	same(event_row(report, 10, "a:b")->count, 1);
	same(event_row(report, 30, "a:b")->count, 2);
	app_script_end_interval(script);
	g_assert_true(event_row(app_script_totals(script), 30, "a:b")->owner.selected);
}

static void test_unrelated_thread_on_the_cpu(void)
{
	APP_SCRIPT(0);

	script_thread(script, 10, 10, "app");
	script_thread(script, 20, 20, "unrelated_thread");
	script_switch(script, TASK_RUNNABLE, 20);
	app_script_emit(script, from_app(10, 10), "a:b", NO_PAYLOAD);
	same(event_row(app_script_end_interval(script), 10, "a:b")->count, 1);
}

static void test_foreign_ids(void)
{
	struct event event = from_app(10, 10);
	APP_SCRIPT(0);

	event.app.foreign = true;
	script_thread(script, 10, 10, "host");
	script_thread(script, 500, 500, "contained");
	app_script_emit(script, event, "unseen", NO_PAYLOAD);
	same(event_row(app_script_end_interval(script), NO_ID, "unseen")->count, 1);
	script_switch(script, TASK_RUNNABLE, 500);
	app_script_emit(script, event, "seen", NO_PAYLOAD);
	same(event_row(app_script_end_interval(script), 500, "seen")->count, 1);
}

static void test_selection_without_a_kernel(void)
{
	static const int32_t pids[] = { 20 };
	APP_SCRIPT(.pids = pids, .pid_count = 1);

	app_script_emit(script, from_app(10, 10), "a:b", NO_PAYLOAD);
	app_script_emit(script, from_app(20, 21), "a:b", NO_PAYLOAD);

	const struct app_report *report = app_script_end_interval(script);

	g_assert_false(event_row(report, 10, "a:b")->owner.selected);
	g_assert_true(event_row(report, 20, "a:b")->owner.selected);
}

static void test_folding_keeps_the_count(void)
{
	const uint32_t processes = 150000;
	APP_SCRIPT(0);

	for (uint32_t pid = 1; pid <= processes; pid++) {
		app_script_emit(script, from_app(pid, pid), "a:b", PAYLOAD(SIGNED("n", pid)));
		if (pid == 140000)
			app_script_end_interval(script);
	}
	app_script_end_interval(script);

	const struct app_report *report = app_script_totals(script);
	uint64_t sum = 0;

	for (uint32_t i = 0; i < report->event_count; i++)
		sum += report->events[i].count;
	same(sum, processes);
	g_assert_cmpuint(report->event_count, <, 132000);
	g_assert_cmpstr(event_row(report, NO_ID, "a:b")->owner.comm, ==, "(others)");
	same(event_row(report, processes, "a:b")->count, 1);
}

static void sample(struct script *script, struct counter_sample counter)
{
	counter.local_pid = 10;
	counter.comm = "shop";
	counter.provider = "shop";
	counter.name = "orders";
	script_emit(
		script,
		(struct event){ .type = EVENT_COUNTER, .cpu = EVENT_NO_CPU, .counter = &counter });
}

static void assert_counter(const struct app_report *report, int64_t value, int64_t delta,
			   bool exited)
{
	same(report->counter_count, 1);
	same(report->counters->owner.pid, 10);
	same(report->counters->value, value);
	g_assert_true(report->counters->has_delta);
	same(report->counters->delta, delta);
	same(report->counters->exited, exited);
}

static void test_counter_found_running(void)
{
	APP_SCRIPT(0);

	sample(script, (struct counter_sample){ .id = 1, .value = 500, .created_ns = 1 });
	g_assert_false(app_script_end_interval(script)->counters->has_delta);
	sample(script, (struct counter_sample){ .id = 1, .value = 480 });
	assert_counter(app_script_end_interval(script), 480, -20, false);
	/* A replay can have intervals between two samples: the change is over both. */
	g_assert_false(app_script_end_interval(script)->counters->has_delta);
	sample(script, (struct counter_sample){ .id = 1, .value = 600, .gone = true });

	const struct app_report *after_gap = app_script_end_interval(script);

	assert_counter(after_gap, 600, 120, true);
	same(after_gap->counters->delta_ns, 2 * NS_PER_US);
	same(app_script_end_interval(script)->counter_count, 0);
	assert_counter(app_script_totals(script), 600, 100, true);
}

/* As with --batch. */
static void test_counter_gap_without_totals(void)
{
	__attribute__((cleanup(app_script_cleanup))) struct script *script =
		script_new_as_configured(0, &(struct state_config){ .source = "bpf" });

	sample(script, (struct counter_sample){ .id = 1, .value = 500, .created_ns = 1 });
	for (int i = 0; i < 4; i++)
		g_assert_false(app_script_end_interval(script)->counters->has_delta);
	sample(script, (struct counter_sample){ .id = 1, .value = 600 });

	const struct app_report *after_gap = app_script_end_interval(script);

	assert_counter(after_gap, 600, 100, false);
	same(after_gap->counters->delta_ns, 4 * NS_PER_US);
}

/* A recording of the last seconds starts between two samples. */
static void test_counter_found_late(void)
{
	APP_SCRIPT(0);

	script->now_ns = SCRIPT_START_NS + 7000;
	sample(script, (struct counter_sample){ .id = 1, .value = 500, .created_ns = 1 });
	script->now_ns = SCRIPT_START_NS + 10000;
	sample(script, (struct counter_sample){ .id = 1, .value = 530 });

	const struct app_report *interval = app_script_end_interval(script),
				*totals = app_script_totals(script);

	assert_counter(interval, 530, 30, false);
	same(interval->counters->delta_ns, 3000);
	assert_counter(totals, 530, 30, false);
	same(totals->counters->delta_ns, 3000);
}

static void test_counter_born_in_the_capture(void)
{
	APP_SCRIPT(0);

	script->now_ns = SCRIPT_START_NS + 5000;
	sample(script, (struct counter_sample){ .id = 1,
						.value = 47,
						.initial = 7,
						.created_ns = SCRIPT_START_NS + 2000,
						.gone = true });
	assert_counter(app_script_end_interval(script), 47, 40, true);
	assert_counter(app_script_totals(script), 47, 40, true);
}

static void test_counter_wraps(void)
{
	APP_SCRIPT(0);

	sample(script, (struct counter_sample){ .id = 1, .value = INT64_MAX });
	sample(script, (struct counter_sample){ .id = 1, .value = INT64_MIN + 1 });
	assert_counter(app_script_end_interval(script), INT64_MIN + 1, 2, false);
}

static void counter_event(struct script *script, const char *name, int64_t value)
{
	app_script_emit(script, from_app(ID_UNKNOWN, ID_UNKNOWN), name,
			PAYLOAD(TEXT("provider", "shop"), TEXT("name", "orders"), SIGNED("pid", 10),
				SIGNED("value", value)));
}

static void test_counter_in_a_trace(void)
{
	APP_SCRIPT(0);

	counter_event(script, "tracetop_counter:created", 5);
	counter_event(script, "tracetop_counter:report", 40);
	assert_counter(app_script_end_interval(script), 40, 35, false);
	counter_event(script, "tracetop_counter:destroyed", 41);
	assert_counter(app_script_end_interval(script), 41, 1, true);
}

static void test_counter_in_a_recording(void)
{
	APP_SCRIPT(0);

	counter_event(script, "tracetop_counter:created", 0);
	sample(script, (struct counter_sample){
			       .id = 1, .value = 9, .created_ns = SCRIPT_START_NS + 1000 });
	counter_event(script, "tracetop_counter:report", 3);
	assert_counter(app_script_end_interval(script), 9, 9, false);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/events/counts-and-payload", test_counts_and_payload);
	g_test_add_func("/events/which-fields-are-measured", test_which_fields_are_measured);
	g_test_add_func("/events/one-name-under-two-ids", test_one_name_under_two_ids);
	g_test_add_func("/events/kernel-events", test_kernel_events);
	g_test_add_func("/events/process-learnt-late", test_process_learnt_late);
	g_test_add_func("/events/forked-child-with-stale-ids", test_forked_child_with_stale_ids);
	g_test_add_func("/events/unrelated-thread-on-the-cpu", test_unrelated_thread_on_the_cpu);
	g_test_add_func("/events/foreign-ids", test_foreign_ids);
	g_test_add_func("/events/selection-without-a-kernel", test_selection_without_a_kernel);
	g_test_add_func("/events/folding-keeps-the-count", test_folding_keeps_the_count);
	g_test_add_func("/counters/found-running", test_counter_found_running);
	g_test_add_func("/counters/gap-without-totals", test_counter_gap_without_totals);
	g_test_add_func("/counters/found-late", test_counter_found_late);
	g_test_add_func("/counters/born-in-the-capture", test_counter_born_in_the_capture);
	g_test_add_func("/counters/wraps", test_counter_wraps);
	g_test_add_func("/counters/in-a-trace", test_counter_in_a_trace);
	g_test_add_func("/counters/in-a-recording", test_counter_in_a_recording);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/* Spans, traced functions, and the binaries that addresses are in. */
#include "app_script.h"

#define SPAN "w:begin,w:end"
#define SPAN_SCENE() APP_SCRIPT(.spans = (char *[]){ SPAN, NULL })

#define ENTRY "lttng_ust_cyg_profile:func_entry"
#define EXIT "lttng_ust_cyg_profile:func_exit"

static void mark(struct script *script, uint64_t time_ns, int32_t tid, const char *name)
{
	script->now_ns = SCRIPT_START_NS + time_ns;
	app_script_emit(script, from_app(10, tid), name, NO_PAYLOAD);
}

static void switch_at(struct script *script, uint64_t time_ns, enum task_state state, int32_t next)
{
	script->now_ns = SCRIPT_START_NS + time_ns;
	script_switch(script, state, next);
}

static void test_parts(void)
{
	SPAN_SCENE();

	script_thread(script, 10, 10, "app");
	switch_at(script, 500, TASK_RUNNABLE, 10);
	mark(script, 1700, 10, "w:begin");
	switch_at(script, 1800, TASK_SLEEPING, 0);
	same(app_script_end_interval(script)->span_count, 0);
	script->now_ns = SCRIPT_START_NS + 2400;
	script_wake(script, 10, 0);
	switch_at(script, 2420, TASK_RUNNABLE, 10);
	switch_at(script, 2430, TASK_BLOCKED, 0);
	script->now_ns = SCRIPT_START_NS + 3430;
	script_wake(script, 10, 0);
	switch_at(script, 3435, TASK_RUNNABLE, 10);
	mark(script, 3436, 10, "w:end");

	const struct span_record *row = span_row(app_script_end_interval(script), 10, SPAN);

	same(row->time.total_ns, 1736);
	same(row->parts.run_ns, 111);
	same(row->parts.sleep_ns, 600);
	same(row->parts.wait_ns, 25);
	same(row->parts.blocked_ns, 1000);
	same(row->parts.unknown_ns, 0);
	same(row->slowest[0].start_ns, SCRIPT_START_NS + 1700);
	same(row->slowest[0].thread.tid, 10);
}

static void test_held_up_by_the_thread_that_wakes_it(void)
{
	const uint64_t ms = 1000000;
	SPAN_SCENE();

	script_thread(script, 10, 10, "app");
	script_thread(script, 20, 20, "holder");
	switch_at(script, 500, TASK_RUNNABLE, 10);
	mark(script, 1 * ms, 10, "w:begin");
	switch_at(script, 2 * ms, TASK_SLEEPING, 20);
	script->now_ns = SCRIPT_START_NS + 32 * ms;
	script_wake(script, 10, 0);
	switch_at(script, 33 * ms, TASK_SLEEPING, 10);
	mark(script, 34 * ms, 10, "w:end");

	const struct span_record *row = span_row(app_script_end_interval(script), 10, SPAN);

	same(row->parts.held_up_ns, 30 * ms);
	same(row->slowest[0].holder.tid, 20);
}

static void test_text_of_a_span_that_is_added_later(void)
{
	APP_SCRIPT(.keep_totals = true);

	mark(script, 100, 10, "w:begin");
	script_name(script, NAME_SPAN, 1, SPAN);
	app_script_emit(script, from_app(10, 10), "w:begin", PAYLOAD(SIGNED("id", 7)));
	mark(script, 1000, 10, "w:end");
	app_script_emit(script, from_app(10, 10), "w:status", PAYLOAD(TEXT("span_text", "commit")));
	mark(script, 2000, 10, "w:begin");
	mark(script, 2500, 10, "w:end");
	app_script_emit(script, from_app(10, 10), "w:begin", PAYLOAD(TEXT("query", "select")));
	mark(script, 2600, 10, "w:end");
	app_script_end_interval(script);

	const struct span_record *row = span_row(app_script_totals(script), 10, SPAN);

	same(row->slowest_count, 3);
	g_assert_cmpstr(row->slowest[0].text, ==, "id=7");
	g_assert_cmpstr(row->slowest[1].text, ==, "commit");
	g_assert_cmpstr(row->slowest[2].text, ==, "select");
}

static void test_nesting_on_each_thread(void)
{
	SPAN_SCENE();

	mark(script, 1500, 10, "w:end");
	mark(script, 2000, 10, "w:begin");
	mark(script, 2100, 11, "w:begin");
	mark(script, 2200, 10, "w:begin");
	mark(script, 2230, 10, "w:end");
	mark(script, 2500, 10, "w:end");
	mark(script, 2800, 11, "w:end");

	const struct span_record *row = span_row(app_script_end_interval(script), 10, SPAN);

	same(row->slowest_count, 3);
	same(row->slowest[0].duration_ns, 700);
	same(row->slowest[1].duration_ns, 500);
	same(row->slowest[2].duration_ns, 30);
	same(row->parts.unknown_ns, 1230);
}

static void test_slowest_over_intervals(void)
{
	static const uint64_t durations[] = { 3, 9, 1, 7, 8, 2, 6, 5, 4 };
	SPAN_SCENE();

	for (size_t i = 0; i < G_N_ELEMENTS(durations); i++) {
		mark(script, i * 10000, 10, "w:begin");
		mark(script, i * 10000 + durations[i], 10, "w:end");
		if (i == 6 || i == 8)
			app_script_end_interval(script);
	}

	const struct span_record *row = span_row(app_script_totals(script), 10, SPAN);

	same(row->time.count, 9);
	same(hist_percentile(&row->time, 0.5), 5);
	for (int i = 0; i < SPAN_SLOWEST; i++)
		same(row->slowest[i].duration_ns, 9 - i);
}

static void test_begins_that_never_end(void)
{
	SPAN_SCENE();

	for (int i = 0; i < 5000; i++)
		mark(script, 2000 + i, 10, "w:begin");
	mark(script, 7010, 10, "w:end");
	mark(script, 7010, 10, "w:end");
	same(span_row(app_script_end_interval(script), 10, SPAN)->time.total_ns, 11 + 12);
}

static void test_period(void)
{
	APP_SCRIPT(.spans = (char *[]){ "w:t*,w:tick", NULL });

	mark(script, 2000, 10, "w:tick");
	mark(script, 2010, 10, "w:tick");
	mark(script, 2040, 10, "w:tick");

	const struct span_record *row =
		span_row(app_script_end_interval(script), 10, "w:t*,w:tick");

	same(row->time.count, 2);
	same(row->time.max_ns, 30);
}

static void test_kernel_tracepoints(void)
{
	const struct event event = { .type = EVENT_TRACEPOINT };
	SPAN_SCENE();

	script_thread(script, 10, 10, "app");
	switch_at(script, 2000, TASK_RUNNABLE, 10);
	app_script_emit(script, event, "w:begin", NO_PAYLOAD);
	script->now_ns = SCRIPT_START_NS + 2050;
	app_script_emit(script, event, "w:end", NO_PAYLOAD);
	same(span_row(app_script_end_interval(script), 10, SPAN)->parts.run_ns, 50);
}

static void test_loss(void)
{
	SPAN_SCENE();

	mark(script, 2000, 10, "w:begin");
	script_emit(script, (struct event){ .type = EVENT_DROPPED, .value = 2 });
	/*
	 * The gap lasts until that CPU's next event, and the thread may have been there in between.
	 */
	script->cpu = 1;
	mark(script, 2100, 10, "w:end");
	mark(script, 2200, 10, "w:begin");
	mark(script, 2300, 10, "w:end");
	script->cpu = 0;
	mark(script, 3000, 10, "w:end");
	mark(script, 3010, 10, "w:begin");
	mark(script, 3030, 10, "w:end");
	mark(script, 3100, 10, "w:begin");
	script_emit(script, (struct event){ .type = EVENT_LOSS_BEGIN });
	mark(script, 3200, 10, "w:begin");
	script_emit(script, (struct event){ .type = EVENT_LOSS_END, .value = 1 });
	mark(script, 4000, 10, "w:end");
	mark(script, 4000, 10, "w:end");
	mark(script, 5000, 10, "w:begin");
	mark(script, 5007, 10, "w:end");
	same(span_row(app_script_end_interval(script), 10, SPAN)->time.total_ns, 20 + 7);
}

static void test_two_containers(void)
{
	struct event first = from_app(1, 1), second = from_app(1, 1);
	SPAN_SCENE();

	first.app.foreign = second.app.foreign = true;
	first.app.pid_ns = 4026532001;
	second.app.pid_ns = 4026532002;
	app_script_emit(script, first, "w:begin", NO_PAYLOAD);
	script->now_ns += 50;
	app_script_emit(script, second, "w:end", NO_PAYLOAD);
	script->now_ns += 50;
	app_script_emit(script, first, "w:end", NO_PAYLOAD);
	same(span_row(app_script_end_interval(script), NO_ID, SPAN)->time.total_ns, 100);
}

static void tell_binary(struct script *script)
{
	struct event event = from_app(10, 12);

	event.flags = EVENT_UNCOUNTED;
	app_script_emit(script, event, "lttng_ust_statedump:bin_info",
			PAYLOAD(ADDRESS("baddr", 0x5000), UNSIGNED("memsz", 0x1000),
				TEXT("path", "/bin/app")));
	app_script_emit(script, event, "lttng_ust_statedump:build_id",
			PAYLOAD(ADDRESS("baddr", 0x5000),
				{ .name = "build_id", .type = FIELD_ARRAY }, ADDRESS(NULL, 0x0a),
				ADDRESS(NULL, 0xf1), { .type = FIELD_END }));
}

static void function(struct script *script, uint64_t time_ns, const char *name, uint64_t address)
{
	script->now_ns = SCRIPT_START_NS + time_ns;
	app_script_emit(script, from_app(10, 10), name, PAYLOAD(ADDRESS("addr", address)));
}

static const struct span_record *function_row(const struct app_report *report, uint64_t offset)
{
	for (uint32_t i = 0; i < report->span_count; i++)
		if (report->spans[i].function.offset == offset)
			return &report->spans[i];
	g_assert_not_reached();
}

static void test_functions(void)
{
	APP_SCRIPT(0);

	function(script, 1100, ENTRY, 0x5020);
	function(script, 1101, EXIT, 0x5020);
	tell_binary(script);
	function(script, 2000, ENTRY, 0x5010);
	function(script, 2010, ENTRY, 0x5020);
	function(script, 2015, EXIT, 0x5020);
	function(script, 2016, EXIT, 0x5999); /* entered before the capture */
	function(script, 2020, ENTRY, 0x5030); /* left by longjmp */
	function(script, 2100, EXIT, 0x5010);
	function(script, 3000, "lttng_ust_cyg_profile_fast:func_entry", 0x6000);
	mark(script, 3003, 10, "lttng_ust_cyg_profile_fast:func_exit");

	const struct app_report *report = app_script_end_interval(script);

	same(report->span_count, 3);
	same(report->event_count, 4);
	same(function_row(report, 0x10)->time.total_ns, 100);
	g_assert_cmpstr(function_row(report, 0x10)->function.binary, ==, "/bin/app");
	g_assert_cmpstr(function_row(report, 0x10)->function.build_id, ==, "0af1");
	same(function_row(report, 0x20)->time.total_ns, 1 + 5);
	same(function_row(report, 0x6000)->time.total_ns, 3);
	g_assert_null(function_row(report, 0x6000)->function.binary);
}

static void emit_from(struct script *script, const char *name)
{
	struct event event = from_app(10, 10);

	event.app.ip = 0x5101;
	app_script_emit(script, event, name, NO_PAYLOAD);
}

static void test_binaries_through_fork_unload_and_exec(void)
{
	APP_SCRIPT(0);

	tell_binary(script);
	script_thread(script, 10, 10, "app");
	script_switch(script, TASK_RUNNABLE, 10);
	emit_from(script, "parent");
	script_fork(script, 30, 30, "app");
	app_script_emit(script, from_app(10, 10), "lttng_ust_lib:unload",
			PAYLOAD(ADDRESS("baddr", 0x5000)));
	emit_from(script, "unloaded");
	script_switch(script, TASK_SLEEPING, 30);
	emit_from(script, "child");
	script_emit(script, (struct event){ .type = EVENT_EXEC, .exec = { 30, 30, NULL } });
	emit_from(script, "replaced");

	const struct app_report *report = app_script_end_interval(script);

	g_assert_cmpstr(event_row(report, 10, "parent")->place.binary, ==, "/bin/app");
	g_assert_null(event_row(report, 10, "unloaded")->place.binary);
	g_assert_cmpstr(event_row(report, 30, "child")->place.binary, ==, "/bin/app");
	same(event_row(report, 30, "child")->place.offset, 0x100);
	g_assert_null(event_row(report, 30, "replaced")->place.binary);
}

static void test_folding_keeps_the_count(void)
{
	const uint32_t functions = 50000;
	APP_SCRIPT(0);

	for (uint32_t i = 1; i <= functions; i++) {
		function(script, 2 * i, ENTRY, i);
		function(script, 2 * i + 1, EXIT, i);
	}

	const struct app_report *report = app_script_end_interval(script);

	g_assert_cmpuint(report->span_count, <, 40000);
	same(span_row(report, NO_ID, "(others)")->time.count, functions - (report->span_count - 1));
}

static void random_app_event(struct script *script, GRand *random)
{
	static const char *const names[] = {
		"w:begin",
		"w:end",
		ENTRY,
		EXIT,
		"lttng_ust_lib:load",
		"lttng_ust_lib:unload",
		"tracetop_counter:created",
		"tracetop_counter:destroyed",
	};
	struct event event =
		from_app(g_rand_int_range(random, -1, 9), g_rand_int_range(random, -1, 9));
	uint64_t address = 0x100 * g_rand_int_range(random, 1, 5);

	event.app.foreign = !g_rand_int_range(random, 0, 8);
	event.app.ip = address;
	if (!g_rand_int_range(random, 0, 4))
		event = (struct event){ .type = EVENT_OTHER };
	app_script_emit(script, event, names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))],
			PAYLOAD(ADDRESS("addr", address), ADDRESS("baddr", address),
				UNSIGNED("memsz", 0x180), TEXT("path", "/bin/app"),
				TEXT("provider", "p"), TEXT("name", "n"),
				SIGNED("pid", address >> 8), SIGNED("value", 1)));
}

static void random_kernel_event(struct script *script, GRand *random)
{
	int32_t tid = g_rand_int_range(random, 1, 7), other = g_rand_int_range(random, 1, 7);

	switch (g_rand_int_range(random, 0, 12)) {
	case 0:
		script_fork(script, tid, g_rand_boolean(random) ? tid : other, "child");
		break;
	case 1:
		script_thread(script, tid, other, "listed");
		break;
	case 2:
		script_emit(script,
			    (struct event){ .type = EVENT_EXEC, .exec = { tid, other, NULL } });
		break;
	case 3:
		script_emit(script, (struct event){ .type = EVENT_LOSS_END, .value = 1 });
		break;
	case 4:
		script_wake(script, tid, script->cpu);
		break;
	default:
		script_switch(script, g_rand_int_range(random, TASK_RUNNABLE, TASK_DEAD + 1),
			      tid - 1);
	}
}

struct sums {
	uint64_t events;
	uint64_t spans;
};

static void add_up(struct sums *sums, const struct app_report *report)
{
	for (uint32_t i = 0; i < report->event_count; i++)
		sums->events += report->events[i].count;
	for (uint32_t i = 0; i < report->span_count; i++) {
		const struct span_parts *parts = &report->spans[i].parts;

		same(parts->run_ns + parts->wait_ns + parts->sleep_ns + parts->blocked_ns +
			     parts->unknown_ns,
		     report->spans[i].time.total_ns);
		sums->spans += report->spans[i].time.count;
	}
}

/* Ids are few, so they are reused and contradict each other all the time. */
static void test_random_stories_add_up(void)
{
	for (uint32_t seed = 1; seed <= 40; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct sums intervals = { 0 }, totals = { 0 };
		uint64_t emitted = 0;
		SPAN_SCENE();

		for (int step = 1; step <= 5000; step++) {
			script->now_ns += g_rand_int_range(random, 0, 1000000);
			script->cpu = g_rand_int_range(random, 0, 2);
			if (g_rand_int_range(random, 0, 3)) {
				random_app_event(script, random);
				emitted++;
			} else {
				random_kernel_event(script, random);
			}
			if (step % 50 == 0)
				add_up(&intervals, app_script_end_interval(script));
		}
		add_up(&totals, app_script_totals(script));
		same(intervals.events, emitted);
		same(totals.events, emitted);
		same(totals.spans, intervals.spans);
		g_assert_cmpuint(totals.spans, >, 0);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/spans/parts", test_parts);
	g_test_add_func("/spans/held-up", test_held_up_by_the_thread_that_wakes_it);
	g_test_add_func("/spans/text", test_text_of_a_span_that_is_added_later);
	g_test_add_func("/spans/nesting-on-each-thread", test_nesting_on_each_thread);
	g_test_add_func("/spans/slowest-over-intervals", test_slowest_over_intervals);
	g_test_add_func("/spans/begins-that-never-end", test_begins_that_never_end);
	g_test_add_func("/spans/period", test_period);
	g_test_add_func("/spans/kernel-tracepoints", test_kernel_tracepoints);
	g_test_add_func("/spans/loss", test_loss);
	g_test_add_func("/spans/two-containers", test_two_containers);
	g_test_add_func("/spans/functions", test_functions);
	g_test_add_func("/spans/binaries-through-fork-unload-and-exec",
			test_binaries_through_fork_unload_and_exec);
	g_test_add_func("/spans/folding-keeps-the-count", test_folding_keeps_the_count);
	g_test_add_func("/spans/random-stories-add-up", test_random_stories_add_up);
	return g_test_run();
}

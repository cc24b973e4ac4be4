/* SPDX-License-Identifier: MIT */
/* How threads' time is shared out among their stacks. */
#include "unit/lib/stack_script.h"
#include "views/profile/stack_tables.h"

#define MS UINT64_C(1000)
#define S UINT64_C(1000000)
#define APP 10

static struct rows *rows_of(const struct table *table, const struct snapshot *snapshot)
{
	return rows_build(table, (struct snapshot *)snapshot, scope_of(SCOPE_SELECTED, 0));
}

/* The sum of the stacks of one kind with this callstack_function(), or of all for NULL. */
static struct stack_time time_in(const struct snapshot *snapshot, enum profile_kind kind,
				 const char *function)
{
	struct rows *rows = rows_of(&table_stacks, snapshot);
	struct stack_time sum = { 0 };

	for (uint32_t i = 0; i < rows->count; i++) {
		const struct stack_time *time = stack_time_of(&rows->row[i]);

		if (time->kind == kind &&
		    (!function || g_str_equal(callstack_function(time->stack), function))) {
			sum.ns += time->ns;
			sum.count += time->count;
			sum.max_ns = MAX(sum.max_ns, time->max_ns);
		}
	}
	rows_free(rows);
	return sum;
}

static uint64_t figure_of(const struct snapshot *snapshot, const char *function, const char *key)
{
	struct rows *rows = rows_of(&table_functions, snapshot);
	uint64_t figure = UINT64_MAX;

	for (uint32_t i = 0; i < rows->count; i++)
		if (g_str_equal(rows_get(rows, &rows->row[i], "function").as_text, function))
			figure = rows_get(rows, &rows->row[i], key).as_unsigned;
	rows_free(rows);
	return figure;
}

static void start_app(struct script *s)
{
	script_thread(s, APP, APP, "app");
	script_run(s, APP);
}

static void test_samples_add_up_to_the_run_time(struct script *s)
{
	start_app(s);
	script_at(s, 600 * MS, 0);
	script_cpu_samples(s, APP, 30, "three main");
	script_cpu_samples(s, APP, 10, "one main");
	script_switch(s, TASK_SLEEPING, 0);

	const struct snapshot *snapshot = script_end_interval(s, S);

	assert_us(time_in(snapshot, PROFILE_CPU, "three").ns, 450 * MS);
	assert_us(time_in(snapshot, PROFILE_CPU, "one").ns, 150 * MS);
	g_assert_cmpuint(time_in(snapshot, PROFILE_CPU, NULL).count, ==, 40);
}

static void test_few_samples_do_not_stand_for_a_long_run(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 2, "seen main");

	const struct snapshot *snapshot = script_end_interval(s, 10 * S);

	g_assert_cmpuint(time_in(snapshot, PROFILE_CPU, "seen").ns, <=, 100 * NS_PER_MS);
	g_assert_cmpuint(time_in(snapshot, PROFILE_CPU, "[no stack]").ns, >=, 9900 * NS_PER_MS);
	assert_us(time_in(snapshot, PROFILE_CPU, NULL).ns, 10 * S);
}

static void test_recursion_counts_once(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 75, "walk walk walk main");
	script_cpu_samples(s, APP, 25, "strlen@libc.so.6 walk walk main");

	const struct snapshot *snapshot = script_end_interval(s, S);

	assert_us(figure_of(snapshot, "walk", "self_ns"), 750 * MS);
	assert_us(figure_of(snapshot, "walk", "own_ns"), S);
	assert_us(figure_of(snapshot, "walk", "total_ns"), S);
	assert_us(figure_of(snapshot, "strlen", "own_ns"), 0);
	assert_us(figure_of(snapshot, "main", "self_ns"), 0);
}

static void test_a_sleep_keeps_its_stack_while_the_thread_is_idle(struct script *s)
{
	start_app(s);
	script_at(s, 200 * MS, 0);
	script_switch(s, TASK_SLEEPING, 0);
	script_at(s, 300 * MS, 0);
	script_asleep_stack(s, APP, "read@libc.so.6 load main");
	assert_us(time_in(script_end_interval(s, S), PROFILE_SLEEP, "load").ns, 800 * MS);
	script_end_interval(s, 2 * S);
	assert_us(time_in(script_end_interval(s, 3 * S), PROFILE_SLEEP, "load").ns, S);
	assert_us(time_in(script_totals(s), PROFILE_SLEEP, "load").ns, 2800 * MS);

	/* The sleep is reported once more when it ends. */
	script_at(s, 3400 * MS, 0);
	script_run(s, APP);
	script_slept_stack(s, APP, 200 * MS, 3400 * MS, "read@libc.so.6 load main");
	script_at(s, 3500 * MS, 0);
	script_switch(s, TASK_SLEEPING, 0);

	const struct snapshot *last = script_end_interval(s, 4 * S), *totals = script_totals(s);

	assert_us(time_in(last, PROFILE_SLEEP, "load").ns, 400 * MS);
	assert_us(time_in(last, PROFILE_SLEEP, "load").max_ns, 3200 * MS);
	assert_us(time_in(last, PROFILE_SLEEP, "[no stack]").ns, 500 * MS);
	assert_us(time_in(totals, PROFILE_SLEEP, "load").ns, 3200 * MS);
	g_assert_cmpuint(time_in(totals, PROFILE_SLEEP, "load").count, ==, 1);
}

static void test_a_late_stack_is_not_that_of_the_next_sleep(struct script *s)
{
	start_app(s);
	script_switch(s, TASK_SLEEPING, 0);
	script_at(s, 300 * MS, 0);
	script_run(s, APP);
	script_at(s, 310 * MS, 0);
	script_switch(s, TASK_SLEEPING, 0);
	script_at(s, 320 * MS, 0);

	struct seen_stack_event seen = { .local_tid = APP,
					 .callstack = script_define_stack(s, "first main", NULL),
					 .from_ns = SCRIPT_START_NS + 290 * NS_PER_MS,
					 .to_ns = SCRIPT_START_NS + 290 * NS_PER_MS };

	script_emit(s, (struct event){ .type = EVENT_ASLEEP_STACK, .seen = seen });
	assert_us(time_in(script_end_interval(s, S), PROFILE_SLEEP, "first").ns, 300 * MS);
}

static void test_history_keeps_names_after_their_ids_are_reused(struct script *s)
{
	start_app(s);
	script_cpu_samples(s, APP, 100, "before main");

	const struct snapshot *first = script_end_interval(s, S);

	script_emit(s, (struct event){ .type = EVENT_STACKS_RESET });
	script_cpu_samples(s, APP, 100, "after main");
	assert_us(time_in(script_end_interval(s, 2 * S), PROFILE_CPU, "after").ns, S);
	assert_us(time_in(first, PROFILE_CPU, "before").ns, S);
	assert_us(figure_of(script_totals(s), "main", "total_ns"), 2 * S);
}

static void test_an_undefined_stack_is_unknown(struct script *s)
{
	const struct seen_stack_event seen = {
		.local_tid = APP, .callstack = 77, .to_ns = SCRIPT_START_NS, .weight_ns = NS_PER_S
	};

	start_app(s);
	script_emit(s, (struct event){ .type = EVENT_CPU_STACK, .seen = seen });
	assert_us(time_in(script_end_interval(s, S), PROFILE_CPU, "[no stack]").ns, S);
}

static void test_totals_stay_bounded_and_keep_the_functions_right(struct script *s)
{
	enum {
		SECONDS = 100,
		STACKS_A_SECOND = 100
	};

	start_app(s);
	for (int second = 0; second < SECONDS; second++) {
		for (int i = 0; i < STACKS_A_SECOND; i++) {
			g_autofree char *frames = g_strdup_printf(
				"%s caller_%d_%d main", i % 4 ? "three" : "one", second, i);

			script_cpu_samples(s, APP, 1, frames);
		}

		const struct snapshot *interval = script_end_interval(s, (second + 1) * S);

		/* History is bounded by what its snapshots say that they hold. */
		g_assert_cmpuint(interval->bytes, >, STACKS_A_SECOND * sizeof(struct callstack));
	}

	const struct snapshot *totals = script_totals(s);

	g_assert_cmpuint(record_named(totals, "app")->stats.stat_table.count, <, 3500);
	assert_us(figure_of(totals, "three", "self_ns"), 75 * S);
	assert_us(figure_of(totals, "one", "self_ns"), 25 * S);
}

static void assert_own_function(struct script *s, uint64_t second, const char *frames,
				const char *function)
{
	script_cpu_samples(s, APP, 100, frames);
	assert_us(time_in(script_end_interval(s, second * S), PROFILE_CPU, function).ns, S);
}

static void test_the_named_function_is_the_programs_own(struct script *s)
{
	static const char *const cases[][2] = {
		{ "futex_wait@kernel pthread_mutex_lock@libc.so.6 get_item main", "get_item" },
		{ "runtime.memmove runtime.growslice main.collect runtime.main", "main.collect" },
		{ "std::vector<int>::push_back fill main", "fill" },
		{ "long_add _PyEval_EvalFrameDefault total@/srv/app.py <module>@/srv/app.py",
		  "total" },
		{ "wait@/usr/lib/python3.11/threading.py serve@/srv/app.py", "serve" },
		{ "app+0x1a40 parse main", "parse" },
		{ "app+0x1a40 main", "app+0x1a40" },
		{ "kcompactd@kernel kthread@kernel", "kcompactd" },
	};

	start_app(s);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_own_function(s, i + 1, cases[i][0], cases[i][1]);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/profile/samples-add-up", test_samples_add_up_to_the_run_time);
	script_add_test("/profile/few-samples", test_few_samples_do_not_stand_for_a_long_run);
	script_add_test("/profile/recursion", test_recursion_counts_once);
	script_add_test("/profile/idle-sleep",
			test_a_sleep_keeps_its_stack_while_the_thread_is_idle);
	script_add_test("/profile/late-stack", test_a_late_stack_is_not_that_of_the_next_sleep);
	script_add_test("/profile/reused-ids", test_history_keeps_names_after_their_ids_are_reused);
	script_add_test("/profile/undefined-stack", test_an_undefined_stack_is_unknown);
	script_add_test("/profile/bounded", test_totals_stay_bounded_and_keep_the_functions_right);
	script_add_test("/profile/own-function", test_the_named_function_is_the_programs_own);
	return g_test_run();
}

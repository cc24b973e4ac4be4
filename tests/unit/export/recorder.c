/* SPDX-License-Identifier: MIT */
/* A recording that starts in mid-capture, or has gaps, still gives true figures. */
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "event/recording_format.h"
#include "session.h"
#include "state/public/profile_report.h"
#include "unit/lib/script.h"

#define START_NS (100 * NS_PER_S)
#define NONE EVENT_NO_CPU
#define SPINNER 10 /* it has CPU 1 throughout */
#define SLEEPER 11 /* it never wakes */
#define READER 12 /* it has CPU 0, and reads a byte from each of two files in turn */

struct run {
	struct session *session;
	uint64_t now_ns;
	uint64_t counted;
};

static void feed(struct run *run, uint16_t cpu, struct event event)
{
	event.time_ns = run->now_ns;
	event.cpu = cpu;
	run->counted += !event.flags;
	recorder_feed(run->session->recorder, &event, 1);
}

#define UNCOUNTED(cpu, ...) feed(&run, cpu, (struct event){ .flags = EVENT_UNCOUNTED, __VA_ARGS__ })

static struct run start(struct recorder_config config)
{
	struct run run = { session_new(config), START_NS, 0 };
	struct task_info spinner = script_task_info(SPINNER, SPINNER, "spinner"),
			 sleeper = script_task_info(SLEEPER, SLEEPER, "old-name"),
			 reader = script_task_info(READER, READER, "reader");
	static const char renamed[COMM_SIZE] = "sleeper";

	sleeper.state = TASK_SLEEPING;
	UNCOUNTED(NONE, .type = EVENT_CAPTURE, .capture.capabilities = SCRIPT_CAPABILITIES);
	UNCOUNTED(NONE, .type = EVENT_NAME, .naming = { 0, "read", NAME_SYSCALL });
	UNCOUNTED(NONE, .type = EVENT_FILE, .file = { 1, FILE_REGULAR, "/opened/before" });
	UNCOUNTED(0, .type = EVENT_CURRENT, .thread = &reader);
	UNCOUNTED(1, .type = EVENT_CURRENT, .thread = &spinner);
	UNCOUNTED(NONE, .type = EVENT_THREAD, .thread = &sleeper);
	UNCOUNTED(NONE, .type = EVENT_BEGIN);
	UNCOUNTED(0, .type = EVENT_RENAME, .task = { SLEEPER, NONE, renamed });
	UNCOUNTED(0, .type = EVENT_FILE, .file = { 2, FILE_REGULAR, "/opened/later" });
	return run;
}

static void read_for(struct run *run, uint64_t ns, uint64_t step_ns)
{
	for (uint64_t i = 0; i < ns / step_ns; i++) {
		feed(run, 0,
		     (struct event){ .type = EVENT_SYSCALL_ENTER,
				     .call = { 0, true, { 5 }, 1 + i % 2, 0 } });
		feed(run, 0, (struct event){ .type = EVENT_SYSCALL_EXIT, .result = { 0, 1, -1 } });
		run->now_ns += step_ns;
		if (i % 64 == 0)
			recorder_advance(run->session->recorder, run->now_ns);
	}
	recorder_advance(run->session->recorder, run->now_ns);
}

static bool stop(struct run run, GError **error)
{
	UNCOUNTED(NONE, .type = EVENT_END);
	return session_close(run.session, error);
}

struct viewer {
	struct state *state;
	struct snapshot *snapshot;
};

static void view(void *context, const struct event *events, uint32_t count)
{
	struct viewer *viewer = context;

	state_feed(viewer->state, events, count);
	/* While the source, which owns the decoders of payloads, is open. */
	if (events[count - 1].type == EVENT_END)
		viewer->snapshot = state_end_interval(viewer->state, events[count - 1].time_ns);
}

static struct snapshot *replay(const char *path)
{
	struct viewer viewer = { state_new(&(struct state_config){ .source = "ctf" }), NULL };
	g_autoptr(GError) error = NULL;

	play(path, view, &viewer, NULL, &error);
	g_assert_no_error(error);
	g_assert_nonnull(viewer.snapshot);
	state_free(viewer.state);
	return viewer.snapshot;
}

static void assert_complete(const struct snapshot *snapshot, uint64_t known_ns)
{
	const struct thread_stats *reader = &record_named(snapshot, "reader")->stats;
	uint64_t before = stat_table_labelled(&reader->stat_table, "/opened/before")->io.read_bytes;
	uint64_t later = stat_table_labelled(&reader->stat_table, "/opened/later")->io.read_bytes;

	g_assert_cmpuint(thread_counters_run_ns(&record_named(snapshot, "spinner")->stats.counters),
			 ==, known_ns);
	g_assert_cmpuint(record_named(snapshot, "sleeper")->stats.counters.sleep_ns, ==, known_ns);
	g_assert_cmpuint(before + later, ==, snapshot->events / 2);
	g_assert_cmpuint(before, >, 0);
	g_assert_cmpuint(later, >, 0);
}

static void test_bound(void)
{
	struct run run = start((struct recorder_config){
		.directory = "", .max_bytes = 1 << 20, .blocking = true });
	struct snapshot *snapshot;

	read_for(&run, NS_PER_S, 5 * NS_PER_US);
	g_assert_true(stop(run, NULL));
	g_assert_cmpuint(session_bytes(run.session), <=, 1 << 20);
	g_assert_cmpuint(session_bytes(run.session), >, 1 << 19);
	g_assert_nonnull(strstr(run.session->notices->str, "oldest part goes"));
	snapshot = replay(run.session->directory);
	g_assert_cmpuint(snapshot->start_ns, >, START_NS + 800 * NS_PER_MS);
	g_assert_cmpuint(snapshot->end_ns, ==, START_NS + NS_PER_S);
	g_assert_cmpuint(snapshot->lost_events, ==, 0);
	assert_complete(snapshot, snapshot->end_ns - snapshot->start_ns);
	snapshot_unref(snapshot);
	session_free(run.session);
}

struct gate {
	struct payload_decoder decoder;
	sem_t *reached;
	sem_t *opened;
};

static uint32_t wait_at_gate(const struct payload_decoder *decoder, const void *data, uint32_t size,
			     struct field *fields)
{
	(void)data;
	(void)size;
	(void)fields;
	sem_post(((const struct gate *)decoder)->reached);
	return sem_wait(((const struct gate *)decoder)->opened);
}

/* A payload that takes for ever to decode holds up the writer just as a disk would. */
static void test_slow_disk(const void *compress)
{
	struct run run = start((struct recorder_config){ .directory = "", .compress = compress });
	g_autoptr(GError) error = NULL;
	struct snapshot *snapshot;
	sem_t reached, opened;
	struct gate gate = { { wait_at_gate }, &reached, &opened };
	uint64_t unknown_ns;

	sem_init(&reached, 0, 0);
	sem_init(&opened, 0, 0);
	UNCOUNTED(0, .type = EVENT_OTHER, .name = 1, .payload = { &gate.decoder, "", 0 });
	recorder_advance(run.session->recorder, run.now_ns);
	sem_wait(&reached);
	read_for(&run, NS_PER_S, NS_PER_US);
	sem_post(&opened);
	g_assert_false(stop(run, &error));
	g_assert_nonnull(strstr(error->message, "too slow"));

	snapshot = replay(run.session->directory);
	g_assert_cmpuint(snapshot->lost_events, >, 0);
	g_assert_cmpuint(snapshot->events + snapshot->lost_events, ==, run.counted);
	unknown_ns = record_named(snapshot, "spinner")->stats.counters.unknown_ns;
	g_assert_cmpuint(unknown_ns / NS_PER_MS, ==, snapshot->lost_events / 2000);
	g_assert_cmpuint(record_named(snapshot, "sleeper")->stats.counters.sleep_ns, ==,
			 NS_PER_S - unknown_ns);
	snapshot_unref(snapshot);
	session_free(run.session);
}

static void test_save(void)
{
	struct run run = start((struct recorder_config){ 0 });
	g_autofree char *before = g_get_current_dir();
	struct snapshot *snapshot;

	g_assert_cmpint(chdir(run.session->directory), ==, 0);
	read_for(&run, 30 * NS_PER_S, NS_PER_MS);
	g_assert_cmpuint(session_bytes(run.session), ==, 0);
	recorder_save(run.session->recorder);
	read_for(&run, NS_PER_S, NS_PER_MS);
	g_assert_true(stop(run, NULL));
	g_assert_cmpint(chdir(before), ==, 0);
	g_assert_nonnull(strstr(run.session->notices->str, run.session->directory));
	g_assert_null(strchr(run.session->notices->str, ';'));

	snapshot = replay(run.session->directory);
	g_assert_cmpuint(snapshot->start_ns, ==, START_NS + 20 * NS_PER_S);
	g_assert_cmpuint(snapshot->end_ns, ==, START_NS + 30 * NS_PER_S);
	g_assert_cmpuint(snapshot->events, ==, 20000);
	assert_complete(snapshot, 10 * NS_PER_S);
	snapshot_unref(snapshot);
	session_free(run.session);
}

static void define_stack(struct run run, uint32_t id, const char *function)
{
	const uint64_t frames[] = { id };

	UNCOUNTED(NONE, .type = EVENT_FRAME, .frame = { .id = id, .function = function });
	UNCOUNTED(NONE, .type = EVENT_CALLSTACK,
		  .callstack = { .id = id, .frames = frames, .depth = 1 });
}

/* The definitions come first, and are more than the bound of the whole recording. */
static void test_stacks_are_restated(const void *saved)
{
	struct run run = start((struct recorder_config){
		.directory = saved ? NULL : "", .max_bytes = 1 << 20, .blocking = !saved });
	g_autoptr(GArray) times = g_array_new(false, false, sizeof(struct stack_time));
	g_autofree char *long_name = g_strnfill(1000, 'x'), *before = g_get_current_dir();
	struct snapshot *snapshot;

	g_assert_cmpint(chdir(run.session->directory), ==, 0);
	define_stack(run, 1, "forgotten");
	UNCOUNTED(NONE, .type = EVENT_STACKS_RESET);
	define_stack(run, 1, "spin");
	define_stack(run, 2, "doze");
	for (uint32_t id = 3; id < 2000; id++)
		define_stack(run, id, long_name);
	UNCOUNTED(NONE, .type = EVENT_ASLEEP_STACK, .seen = { SLEEPER, 2, run.now_ns, run.now_ns });
	for (int i = 0; i < 300; i++) {
		read_for(&run, NS_PER_S, NS_PER_S / 200);
		UNCOUNTED(NONE, .type = EVENT_CPU_STACK,
			  .seen = { SPINNER, 1, run.now_ns, run.now_ns, NS_PER_S, 1 });
	}
	if (saved)
		recorder_save(run.session->recorder);
	g_assert_true(stop(run, NULL));
	g_assert_cmpint(chdir(before), ==, 0);
	g_assert_cmpuint(session_bytes(run.session), <=, 1 << 20);

	snapshot = replay(run.session->directory);
	g_assert_cmpuint(snapshot->start_ns, >, START_NS + 100 * NS_PER_S);
	profile_add_cpu_times(times, &record_named(snapshot, "spinner")->stats);
	g_assert_cmpuint(times->len, ==, 1);
	g_assert_cmpstr(callstack_function(g_array_index(times, struct stack_time, 0).stack), ==,
			"spin");
	g_assert_nonnull(snapshot->profile);
	g_assert_cmpuint(snapshot->profile->sleep_count, ==, 1);
	g_assert_cmpstr(callstack_function(snapshot->profile->sleeps[0].stack), ==, "doze");
	snapshot_unref(snapshot);
	session_free(run.session);
}

static void test_processes_are_restated(const void *saved)
{
	struct run run = start((struct recorder_config){
		.directory = saved ? NULL : "", .max_bytes = 1 << 20, .blocking = !saved });
	struct process_sample sample = { .tid = SLEEPER,
					 .known = PROCESS_UID | PROCESS_MEMORY,
					 .uid = 1000,
					 .rss_bytes = 4096,
					 .cmdline = "sleeper --forever" };
	g_autofree char *before = g_get_current_dir();

	g_assert_cmpint(chdir(run.session->directory), ==, 0);
	UNCOUNTED(NONE, .type = EVENT_PROCESS, .process = &sample);
	read_for(&run, 100 * NS_PER_S, NS_PER_MS);
	if (saved)
		recorder_save(run.session->recorder);
	g_assert_true(stop(run, NULL));
	g_assert_cmpint(chdir(before), ==, 0);

	struct snapshot *snapshot = replay(run.session->directory);
	const struct process_details *details = record_named(snapshot, "sleeper")->identity.details;

	g_assert_cmpuint(snapshot->start_ns, >, START_NS);
	g_assert_nonnull(details);
	g_assert_cmpstr(details->cmdline, ==, sample.cmdline);
	g_assert_cmpuint(details->uid, ==, sample.uid);
	g_assert_cmpuint(details->rss_bytes, ==, sample.rss_bytes);
	snapshot_unref(snapshot);
	session_free(run.session);
}

static void test_binaries_are_restated(void)
{
	static const struct field fields[] = {
		{ .name = "baddr", .type = FIELD_UNSIGNED, .as_unsigned = 0x10000 },
		{ .name = "memsz", .type = FIELD_UNSIGNED, .as_unsigned = 0x1000 },
		{ .name = "path", .type = FIELD_STRING, .length = 7, .as_string = "/reader" },
		{ .name = "is_pic", .type = FIELD_UNSIGNED, .as_unsigned = 1 },
	};
	struct run run = start((struct recorder_config){
		.directory = "", .max_bytes = 1 << 20, .blocking = true });
	struct canned canned = { G_N_ELEMENTS(fields), fields, NULL };
	struct task_info second = script_task_info(READER + 1, READER, "second");
	struct event app = { .type = EVENT_APP,
			     .name = 1,
			     .app = { READER, READER, .ip = 0x10020 } };
	struct snapshot *snapshot;

	UNCOUNTED(NONE, .type = EVENT_NAME,
		  .naming = { 1, "lttng_ust_statedump:bin_info", NAME_EVENT });
	UNCOUNTED(NONE, .type = EVENT_NAME, .naming = { 2, "reader:done", NAME_EVENT });
	event_give_payload(&app, &canned);
	feed(&run, 0, app);
	/* The leader exits and another thread goes on, so the process keeps its binaries. */
	UNCOUNTED(NONE, .type = EVENT_THREAD, .thread = &second);
	feed(&run, 0,
	     (struct event){ .type = EVENT_SWITCH,
			     .sw = { .prev_tid = READER,
				     .prev_state = TASK_DEAD,
				     .next_tid = second.tid,
				     .next_pid = READER } });
	app.app.local_tid = second.tid;
	read_for(&run, NS_PER_S, 20 * NS_PER_US);
	app.name = 2;
	feed(&run, 0, app);
	g_assert_true(stop(run, NULL));

	snapshot = replay(run.session->directory);
	g_assert_cmpuint(snapshot->apps->event_count, ==, 1);
	g_assert_cmpstr(snapshot->apps->events[0].place.binary, ==, "/reader");
	g_assert_cmpuint(snapshot->apps->events[0].place.offset, ==, 0x1f); /* in the call */
	snapshot_unref(snapshot);
	session_free(run.session);
}

static uint32_t decode_nothing(const struct payload_decoder *decoder G_GNUC_UNUSED,
			       const void *data G_GNUC_UNUSED, uint32_t size G_GNUC_UNUSED,
			       struct field *fields G_GNUC_UNUSED)
{
	return 0;
}

static void test_says_what_it_lacks(void)
{
	static const struct payload_decoder decoder = { decode_nothing };
	struct run run = start((struct recorder_config){ 0 });
	g_autofree char *before = g_get_current_dir();
	g_autofree char *bytes = g_malloc0(PAYLOAD_LIMIT_BYTES + 1);
	const char *notices;

	g_assert_cmpint(chdir(run.session->directory), ==, 0);
	/* Two of these binaries fit in a statedump. */
	UNCOUNTED(NONE, .type = EVENT_NAME, .naming = { 1, "lttng_ust_lib:load", NAME_EVENT });
	for (int i = 0; i < 5; i++)
		UNCOUNTED(0, .type = EVENT_APP, .name = 1, .app = { READER, READER },
			  .payload = { &decoder, bytes, 400000 });
	read_for(&run, NS_PER_S, 2 * NS_PER_US);
	for (int i = 0; i < 2; i++)
		UNCOUNTED(0, .type = EVENT_OTHER, .name = 2,
			  .payload = { &decoder, bytes, PAYLOAD_LIMIT_BYTES + 1 });
	read_for(&run, NS_PER_MS, NS_PER_MS);
	recorder_save(run.session->recorder);
	g_assert_true(stop(run, NULL));
	g_assert_cmpint(chdir(before), ==, 0);
	notices = run.session->notices->str;
	g_assert_nonnull(strstr(notices, "; earlier events no longer fitted in memory;"));
	g_assert_nonnull(strstr(notices, "; 2 events lack their fields"));
	g_assert_nonnull(strstr(notices, "; 3 names of binaries"));
	session_free(run.session);
}

static void stall_after(struct run *run, uint64_t seconds)
{
	read_for(run, seconds * NS_PER_S, 10 * NS_PER_MS);
	recorder_trigger(run->session->recorder, run->now_ns - NS_PER_S, NS_PER_S);
}

static guint count_entries(const char *path)
{
	g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);
	guint count = 0;

	while (g_dir_read_name(dir))
		count++;
	return count;
}

static void test_trigger(void)
{
	struct run run = start((struct recorder_config){ .directory = "",
							 .trigger_ns = NS_PER_MS,
							 .interval_ns = NS_PER_S,
							 .blocking = true });
	struct snapshot *snapshot;

	/* Seconds 17 to 22, and for the two that are close, 47 to 55. */
	stall_after(&run, 20);
	stall_after(&run, 30);
	stall_after(&run, 3);
	read_for(&run, 20 * NS_PER_S, 10 * NS_PER_MS);
	g_assert_true(stop(run, NULL));
	g_assert_cmpuint(count_entries(run.session->directory), ==, 2);

	snapshot = replay(run.session->directory);
	g_assert_cmpuint(snapshot->start_ns, ==, START_NS + 17 * NS_PER_S);
	g_assert_cmpuint(snapshot->end_ns, ==, START_NS + 55 * NS_PER_S);
	g_assert_cmpuint(snapshot->events, ==, 13 * 200);
	assert_complete(snapshot, 13 * NS_PER_S);
	g_assert_cmpuint(record_named(snapshot, "spinner")->stats.counters.unknown_ns, ==,
			 25 * NS_PER_S);
	snapshot_unref(snapshot);
	session_free(run.session);
}

/* A million events a second, with a stall in the last of 3.5 s. The caller frees the session. */
static struct session *stall_in_a_storm(uint64_t flight_bytes, uint64_t *start_ns)
{
	struct run run = start((struct recorder_config){ .directory = "",
							 .trigger_ns = NS_PER_MS,
							 .flight_bytes = flight_bytes,
							 .compress = true,
							 .interval_ns = NS_PER_S,
							 .blocking = true });
	struct snapshot *snapshot;

	read_for(&run, 3500 * NS_PER_MS, 2 * NS_PER_US);
	recorder_trigger(run.session->recorder, run.now_ns - NS_PER_S, NS_PER_S);
	g_assert_true(stop(run, NULL));
	snapshot = replay(run.session->directory);
	g_assert_cmpuint(snapshot->lost_events, ==, 0);
	*start_ns = snapshot->start_ns;
	snapshot_unref(snapshot);
	return run.session;
}

static void test_trigger_reaches_back(void)
{
	uint64_t start_ns;
	struct session *session = stall_in_a_storm(0, &start_ns);

	g_assert_cmpuint(start_ns, ==, START_NS + 500 * NS_PER_MS);
	g_assert_null(strchr(session->notices->str, ';'));
	session_free(session);
}

static void test_trigger_says_how_late_it_starts(void)
{
	uint64_t start_ns;
	struct session *session = stall_in_a_storm(8 << 20, &start_ns);
	g_autofree char *late = g_strdup_printf(
		"it starts %s late", units_time(start_ns - START_NS - 500 * NS_PER_MS).text);

	g_assert_cmpuint(start_ns, >, START_NS + 3 * NS_PER_S);
	g_assert_nonnull(strstr(session->notices->str, late));
	session_free(session);
}

static void test_trigger_bound(void)
{
	struct run run = start((struct recorder_config){
		.directory = "", .trigger_ns = NS_PER_MS, .max_bytes = 1 << 20, .blocking = true });
	struct snapshot *snapshot;

	for (int i = 0; i < 60; i++)
		stall_after(&run, 20);
	g_assert_true(stop(run, NULL));
	g_assert_cmpuint(session_bytes(run.session), <=, 1 << 20);
	g_assert_cmpuint(count_entries(run.session->directory), <, 40);
	snapshot = replay(run.session->directory);
	g_assert_cmpuint(snapshot->start_ns, >, START_NS + 400 * NS_PER_S);
	g_assert_cmpuint(snapshot->end_ns, ==, run.now_ns);
	snapshot_unref(snapshot);
	session_free(run.session);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/recorder/bound", test_bound);
	g_test_add_data_func("/recorder/slow-disk/plain", NULL, test_slow_disk);
	g_test_add_data_func("/recorder/slow-disk/compressed", "", test_slow_disk);
	g_test_add_func("/recorder/save", test_save);
	g_test_add_data_func("/recorder/stacks/later-segments", NULL, test_stacks_are_restated);
	g_test_add_data_func("/recorder/stacks/saved", "", test_stacks_are_restated);
	g_test_add_data_func("/recorder/processes/later-segments", NULL,
			     test_processes_are_restated);
	g_test_add_data_func("/recorder/processes/saved", "", test_processes_are_restated);
	g_test_add_func("/recorder/binaries", test_binaries_are_restated);
	g_test_add_func("/recorder/says-what-it-lacks", test_says_what_it_lacks);
	g_test_add_func("/recorder/trigger", test_trigger);
	g_test_add_func("/recorder/trigger-bound", test_trigger_bound);
	g_test_add_func("/recorder/trigger-reaches-back", test_trigger_reaches_back);
	g_test_add_func("/recorder/trigger-starts-late", test_trigger_says_how_late_it_starts);
	return g_test_run();
}

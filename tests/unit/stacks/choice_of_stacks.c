/* SPDX-License-Identifier: MIT */
/* The stack source on the real kernel: which stacks it takes of this test's children, and when. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "ingest/source.h"

#define DEADLINE_NS (20 * NS_PER_S)
#define OWN_FRAME __attribute__((noinline))

struct seen_stack {
	enum event_type type;
	struct seen_stack_event seen;
	char *functions; /* each between spaces */
};

struct stack_capture {
	struct source_config config;
	struct source_host host;
	struct source *stacks;
	char *frames[FRAME_ID_LIMIT];
	char *callstacks[CALLSTACK_ID_LIMIT];
	GArray *seen; /* of struct seen_stack */
	GArray *children;
};

/* ---- The children ---- */

static volatile unsigned long sink;
static int pipe_fds[2];

static OWN_FRAME void await_byte(void)
{
	char byte;

	sink += read(pipe_fds[0], &byte, 1);
}

static OWN_FRAME void send_byte(void)
{
	usleep(50000);
	sink += write(pipe_fds[1], "", 1);
}

static OWN_FRAME void keep_rhythm(void)
{
	sink += usleep(40000);
}

static OWN_FRAME void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		sink++;
}

static void spin_in_bursts(void)
{
	for (uint64_t end_ns = clock_now_ns() + 40 * NS_PER_MS; clock_now_ns() < end_ns;)
		spin();
	usleep(60000);
}

static OWN_FRAME void doze(void)
{
	sink += usleep(1000);
}

/* It does the step again and again, for longer than a test may wait. */
static pid_t start_child(struct stack_capture *capture, void (*step)(void))
{
	uint64_t end_ns = clock_now_ns() + 2 * DEADLINE_NS;
	pid_t pid = fork();

	g_assert_cmpint(pid, >=, 0);
	if (pid) {
		g_array_append_val(capture->children, pid);
		return pid;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (clock_now_ns() < end_ns)
		step();
	_exit(0);
}

static void share_a_cpu(pid_t first, pid_t second)
{
	cpu_set_t one_cpu;

	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	g_assert_cmpint(sched_setaffinity(first, sizeof(one_cpu), &one_cpu), ==, 0);
	g_assert_cmpint(sched_setaffinity(second, sizeof(one_cpu), &one_cpu), ==, 0);
}

/* ---- The capture ---- */

static void define_callstack(struct stack_capture *capture, const struct callstack_event *stack)
{
	GString *text = g_string_new(" ");

	for (uint32_t i = 0; i < stack->depth; i++)
		g_string_append_printf(text, "%s ", capture->frames[stack->frames[i]]);
	capture->callstacks[stack->id] = g_string_free(text, false);
}

static void consume(void *context, const struct event *events, uint32_t count)
{
	struct stack_capture *capture = context;

	for (const struct event *event = events; event < events + count; event++) {
		if (event->type == EVENT_FRAME)
			capture->frames[event->frame.id] = g_strdup(event->frame.function);
		if (event->type == EVENT_CALLSTACK)
			define_callstack(capture, &event->callstack);
		if (event->type >= EVENT_CPU_STACK && event->type <= EVENT_WAKER_STACK)
			g_array_append_vals(
				capture->seen,
				&(struct seen_stack){ event->type, event->seen,
						      capture->callstacks[event->seen.callstack] },
				1);
	}
}

static void run_for(struct stack_capture *capture, uint64_t ns)
{
	for (uint64_t end_ns = clock_now_ns() + ns; clock_now_ns() < end_ns; g_usleep(10000)) {
		struct source_progress progress = { .ready_ns = UINT64_MAX };
		struct source *kernel = capture->host.kernel;

		g_assert_true(kernel->ops->poll(kernel, clock_now_ns(), &progress, NULL));
		g_assert_true(capture->stacks->ops->poll(capture->stacks, clock_now_ns(), &progress,
							 NULL));
		merge_run(capture->host.merge, progress.ready_ns, UINT64_MAX, consume, capture);
	}
}

static void ask(struct stack_capture *capture, enum request_type type, int64_t number)
{
	capture->stacks->ops->request(capture->stacks,
				      &(struct request){ .type = type, .number = number });
}

/* With a NULL function, those of any type. `found` gets the last, and may be NULL. */
static unsigned int count_stacks(const struct stack_capture *capture, pid_t tid,
				 enum event_type type, const char *function,
				 struct seen_stack_event *found)
{
	g_autofree char *word = g_strconcat(" ", function, " ", NULL);
	unsigned int count = 0;

	for (guint i = 0; i < capture->seen->len; i++) {
		const struct seen_stack *stack =
			&g_array_index(capture->seen, struct seen_stack, i);

		if (stack->seen.local_tid != tid ||
		    (function && (stack->type != type || !strstr(stack->functions ?: "", word))))
			continue;
		count++;
		if (found)
			*found = stack->seen;
	}
	return count;
}

/* Meanwhile it follows `followed`, unless that is 0, as a wait chain would. */
static struct seen_stack_event await_stack(struct stack_capture *capture, pid_t tid,
					   enum event_type type, const char *function,
					   pid_t followed)
{
	uint64_t deadline_ns = clock_now_ns() + DEADLINE_NS;
	struct seen_stack_event found;

	while (!count_stacks(capture, tid, type, function, &found)) {
		g_assert_cmpuint(clock_now_ns(), <, deadline_ns);
		if (followed)
			ask(capture, REQUEST_FOLLOW, followed);
		run_for(capture, 200 * NS_PER_MS);
	}
	return found;
}

static void ignore_notice(struct source_host *host G_GNUC_UNUSED, const char *topic G_GNUC_UNUSED,
			  const char *text G_GNUC_UNUSED)
{
}

static bool open_sources(struct stack_capture *capture)
{
	g_autoptr(GError) error = NULL;

	capture->host.kernel = bpf_source_open(&capture->host, &error);
	if (!capture->host.kernel) {
		g_assert_null(g_getenv("CI"));
		g_test_skip(error->message);
		return false;
	}
	capture->stacks = stack_source_open(&capture->host, &error);
	g_assert_no_error(error);
	run_for(capture, NS_PER_MS);
	return true;
}

static void set_up(struct stack_capture *capture, const void *data G_GNUC_UNUSED)
{
	capture->config = (struct source_config){ .syscalls = SYSCALLS_OFF, .max_overhead = 1 };
	capture->host = (struct source_host){ .config = &capture->config,
					      .merge = merge_new(),
					      .notify = ignore_notice };
	capture->seen = g_array_new(false, false, sizeof(struct seen_stack));
	capture->children = g_array_new(false, false, sizeof(pid_t));
	g_assert_cmpint(pipe(pipe_fds), ==, 0);
}

static void tear_down(struct stack_capture *capture, const void *data G_GNUC_UNUSED)
{
	for (guint i = 0; i < capture->children->len; i++) {
		kill(g_array_index(capture->children, pid_t, i), SIGKILL);
		waitpid(g_array_index(capture->children, pid_t, i), NULL, 0);
	}
	if (capture->stacks) {
		capture->stacks->ops->close(capture->stacks);
		capture->host.kernel->ops->close(capture->host.kernel);
	}
	merge_free(capture->host.merge);
	for (int i = 0; i < FRAME_ID_LIMIT; i++)
		g_free(capture->frames[i]);
	for (int i = 0; i < CALLSTACK_ID_LIMIT; i++)
		g_free(capture->callstacks[i]);
	g_array_unref(capture->seen);
	g_array_unref(capture->children);
	close(pipe_fds[0]);
	close(pipe_fds[1]);
}

/* ---- The tests ---- */

static void test_following_a_thread(struct stack_capture *capture, const void *data G_GNUC_UNUSED)
{
	pid_t reader = start_child(capture, await_byte);

	if (!open_sources(capture))
		return;
	run_for(capture, 300 * NS_PER_MS);
	g_assert_cmpuint(count_stacks(capture, reader, 0, NULL, NULL), ==, 0);
	await_stack(capture, reader, EVENT_ASLEEP_STACK, "await_byte", reader);

	pid_t writer = start_child(capture, send_byte);
	struct seen_stack_event sleep =
		await_stack(capture, reader, EVENT_SLEPT_STACK, "await_byte", reader);

	g_assert_cmpuint(sleep.from_ns, <, sleep.to_ns);
	g_assert_cmpint(await_stack(capture, writer, EVENT_WAKER_STACK, "send_byte", reader)
				.woken_local_tid,
			==, reader);
	g_assert_cmpuint(count_stacks(capture, writer, EVENT_SLEPT_STACK, "send_byte", NULL), ==,
			 0);
}

static void test_steady_sleeps_cost_nothing_until_opened(struct stack_capture *capture,
							 const void *data G_GNUC_UNUSED)
{
	pid_t idler = start_child(capture, keep_rhythm);
	uint64_t deadline_ns = clock_now_ns() + DEADLINE_NS;

	if (!open_sources(capture))
		return;
	ask(capture, REQUEST_SELECT, idler);
	run_for(capture, 2 * NS_PER_S);
	/* Of 50 sleeps the first is unusual, as are any that a noisy machine has stretched. */
	g_assert_cmpuint(count_stacks(capture, idler, EVENT_SLEPT_STACK, "keep_rhythm", NULL), <,
			 6);
	ask(capture, REQUEST_SLEEP_STACKS, idler);
	while (count_stacks(capture, idler, EVENT_SLEPT_STACK, "keep_rhythm", NULL) < 20) {
		g_assert_cmpuint(clock_now_ns(), <, deadline_ns);
		run_for(capture, 100 * NS_PER_MS);
	}
}

static void test_an_unusual_sleep(struct stack_capture *capture, const void *data G_GNUC_UNUSED)
{
	pid_t reader = start_child(capture, await_byte);

	if (!open_sources(capture))
		return;
	ask(capture, REQUEST_SELECT, reader);
	/* Others may have spent the budget, so each further sleep is unusual again. */
	for (uint64_t ns = 30 * NS_PER_MS;
	     !count_stacks(capture, reader, EVENT_SLEPT_STACK, "await_byte", NULL); ns *= 4) {
		g_assert_cmpuint(ns, <, DEADLINE_NS);
		g_assert_cmpint(write(pipe_fds[1], "", 1), ==, 1);
		run_for(capture, ns);
	}
}

static void test_a_long_wait_for_a_cpu(struct stack_capture *capture,
				       const void *data G_GNUC_UNUSED)
{
	pid_t hog = start_child(capture, spin), victim = start_child(capture, spin);

	share_a_cpu(hog, victim);
	g_assert_cmpint(setpriority(PRIO_PROCESS, victim, 15), ==, 0);
	if (!open_sources(capture))
		return;
	ask(capture, REQUEST_SELECT, victim);

	struct seen_stack_event wait = await_stack(capture, victim, EVENT_WAITED_STACK, "spin", 0);

	g_assert_cmpuint(wait.to_ns - wait.from_ns, >=, 10 * NS_PER_MS);
	run_for(capture, NS_PER_S);
	g_assert_cmpuint(count_stacks(capture, hog, 0, NULL, NULL), ==, 0);

	/* What was held of the hog is named once a chain leads to it. */
	uint64_t asked_ns = clock_now_ns();

	await_stack(capture, hog, EVENT_CPU_STACK, "spin", hog);
	for (guint i = 0; i < capture->seen->len; i++) {
		const struct seen_stack *stack =
			&g_array_index(capture->seen, struct seen_stack, i);

		if (stack->seen.local_tid == hog && stack->seen.to_ns < asked_ns)
			return;
	}
	g_assert_not_reached();
}

/* Its sleeps are too short to have stacks, so only the wait after a wake-up can have this one. */
static void test_a_long_wait_after_a_wake_up(struct stack_capture *capture,
					     const void *data G_GNUC_UNUSED)
{
	pid_t victim = start_child(capture, doze), hog = start_child(capture, spin_in_bursts);

	share_a_cpu(hog, victim);
	if (!open_sources(capture))
		return;
	/* Behind an ordinary thread, even the lowest priority gets its turn within a tick. */
	g_assert_cmpint(sched_setscheduler(hog, SCHED_FIFO, &(struct sched_param){ 1 }), ==, 0);
	ask(capture, REQUEST_SELECT, victim);
	await_stack(capture, victim, EVENT_WAITED_STACK, "doze", 0);
}

#define ADD_TEST(path, test) g_test_add(path, struct stack_capture, NULL, set_up, test, tear_down)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD_TEST("/stacks/following-a-thread", test_following_a_thread);
	ADD_TEST("/stacks/steady-sleeps", test_steady_sleeps_cost_nothing_until_opened);
	ADD_TEST("/stacks/an-unusual-sleep", test_an_unusual_sleep);
	ADD_TEST("/stacks/a-long-wait-for-a-cpu", test_a_long_wait_for_a_cpu);
	ADD_TEST("/stacks/a-long-wait-after-a-wake-up", test_a_long_wait_after_a_wake_up);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/* The perf source on the real kernel: a stack for each sleep of the watched thread, and no other.
 */
#include <sched.h>
#include <unistd.h>

#include "base/clock.h"
#include "ingest/source.h"

#define SLEEPS 20

/* What the events say of this thread, counting only those after `from_ns`. */
struct observation {
	uint64_t from_ns;
	int32_t own_id; /* in events, which in a pid namespace is not the pid */
	bool after_stack[CPU_LIMIT];
	uint32_t sleeps;
	uint32_t sleeps_with_stack;
	bool attaching;
	bool has_affinity;
};

static void count_switch(struct observation *seen, const struct event *event)
{
	bool ours = event->sw.prev_tid == seen->own_id, has_stack = seen->after_stack[event->cpu];

	seen->after_stack[event->cpu] = false;
	g_assert_true(ours || !has_stack);
	/* A worker attaches the stack probe, so the sleeps before the first stack do not count. */
	seen->attaching &= !has_stack;
	if (ours && !seen->attaching && event->time_ns > seen->from_ns &&
	    event->sw.prev_state != TASK_RUNNABLE) {
		seen->sleeps++;
		seen->sleeps_with_stack += has_stack;
	}
}

static void consume(void *context, const struct event *events, uint32_t count)
{
	struct observation *seen = context;

	for (const struct event *event = events; event < events + count; event++) {
		if (event->type == EVENT_STACK) {
			g_assert_cmpuint(event->stack.depth, >, 2);
			seen->after_stack[event->cpu] = true;
		} else if (event->type == EVENT_THREAD && event->thread->local_tid == getpid()) {
			seen->has_affinity = event->thread->affinity;
			seen->own_id = event->thread->tid;
		} else if (event->type == EVENT_SWITCH) {
			count_switch(seen, event);
		}
	}
}

/* Watches `tid`, or nothing with 0, until at least SLEEPS later sleeps of this thread are seen. */
static void watch(struct source *source, struct observation *seen, int32_t tid)
{
	source->ops->request(source, &(struct request){ .type = REQUEST_WATCH, .number = tid });
	seen->from_ns = clock_now_ns();
	seen->sleeps = seen->sleeps_with_stack = 0;
	seen->has_affinity = false;
	seen->attaching = tid;
	while (seen->sleeps < SLEEPS || (tid && !seen->has_affinity)) {
		struct source_progress progress = { .ready_ns = UINT64_MAX };

		g_assert_cmpuint(clock_now_ns() - seen->from_ns, <, 30 * NS_PER_S);
		g_assert_true(source->ops->poll(source, clock_now_ns(), &progress, NULL));
		merge_run(source->host->merge, progress.ready_ns, UINT64_MAX, consume, seen);
		g_usleep(2000);
	}
}

static void ignore_notice(struct source_host *host G_GNUC_UNUSED, const char *topic G_GNUC_UNUSED,
			  const char *text G_GNUC_UNUSED)
{
}

static void test_watch(void)
{
	struct source_config config = { .max_overhead = 1 };
	struct source_host host = { .config = &config,
				    .merge = merge_new(),
				    .notify = ignore_notice };
	struct observation seen = { .own_id = ID_UNKNOWN };
	g_autoptr(GError) error = NULL;
	struct source *source = perf_source_open(&host, &error);

	if (source) {
		watch(source, &seen, 0);
		g_assert_cmpuint(seen.sleeps_with_stack, ==, 0);
		watch(source, &seen, getpid());
		g_assert_cmpuint(seen.sleeps_with_stack, ==, seen.sleeps);
		watch(source, &seen, 0);
		g_assert_cmpuint(seen.sleeps_with_stack, ==, 0);
		source->ops->close(source);
	} else {
		g_assert_true(error_is(error, ERROR_PRIVILEGE) && !g_getenv("CI"));
		g_test_skip("needs root");
	}
	merge_free(host.merge);
}

int main(int argc, char **argv)
{
	cpu_set_t one_cpu;

	/* The probe is attached to one CPU after another. */
	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/perf/stacks-of-the-watched-thread", test_watch);
	return g_test_run();
}

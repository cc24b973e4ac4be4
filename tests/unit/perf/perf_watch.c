/* SPDX-License-Identifier: MIT */
/* The perf source on the real kernel: stacks for the watched thread, and for no other. */
#include <unistd.h>

#include "base/clock.h"
#include "ingest/source.h"

struct seen {
	bool after_stack[CPU_LIMIT];
	uint32_t sleeps;
	uint32_t stacks;
	int32_t own_id; /* in events, which in a pid namespace is not the pid */
	bool has_affinity;
};

static void take_events(void *context, const struct event *events, uint32_t count)
{
	struct seen *seen = context;

	for (const struct event *event = events; event < events + count; event++) {
		if (event->type == EVENT_STACK) {
			g_assert_cmpuint(event->stack.depth, >, 2);
			seen->after_stack[event->cpu] = true;
		} else if (event->type == EVENT_THREAD && event->thread->local_tid == getpid()) {
			seen->has_affinity = event->thread->affinity;
			seen->own_id = event->thread->tid;
		} else if (event->type == EVENT_SWITCH) {
			bool ours = event->sw.prev_tid == seen->own_id;

			g_assert_true(ours || !seen->after_stack[event->cpu]);
			seen->sleeps += ours && event->sw.prev_state == TASK_SLEEPING;
			seen->stacks += seen->after_stack[event->cpu];
			seen->after_stack[event->cpu] = false;
		}
	}
}

/* Returns how many of the next 50 sleeps have a stack. */
static uint32_t watch(struct source *source, struct seen *seen, int32_t tid)
{
	seen->sleeps = seen->stacks = 0;
	seen->has_affinity = false;
	source->ops->request(source, &(struct request){ .type = REQUEST_WATCH, .number = tid });
	while (seen->sleeps < 50) {
		struct source_progress progress = { .ready_ns = UINT64_MAX };

		g_assert_true(source->ops->poll(source, clock_now_ns(), &progress, NULL));
		merge_run(source->host->merge, progress.ready_ns, UINT64_MAX, take_events, seen);
		g_usleep(5000);
	}
	return seen->stacks;
}

static void test_watch(void)
{
	struct source_config config = { .max_overhead = 1 };
	struct source_host host = { .config = &config, .merge = merge_new() };
	struct seen seen = { .own_id = ID_UNKNOWN };
	g_autoptr(GError) error = NULL;
	struct source *source = perf_source_open(&host, &error);

	if (source) {
		g_assert_cmpuint(watch(source, &seen, 0), ==, 0);
		g_assert_cmpuint(watch(source, &seen, getpid()), >=, 25);
		g_assert_true(seen.has_affinity);
		/* The first round still has some that were taken before the request. */
		watch(source, &seen, 0);
		g_assert_cmpuint(watch(source, &seen, 0), ==, 0);
		source->ops->close(source);
	} else {
		g_assert_true(error_is(error, ERROR_PRIVILEGE) && !g_getenv("CI"));
		g_test_skip("needs root");
	}
	merge_free(host.merge);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/perf/watch", test_watch);
	return g_test_run();
}

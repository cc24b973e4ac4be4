/* SPDX-License-Identifier: MIT */
/* The perf source on the real kernel: it describes the watched thread again, with its affinity. */
#include <sched.h>
#include <unistd.h>

#include "base/clock.h"
#include "ingest/source.h"

static void note_affinity(void *affinity, const struct event *events, uint32_t count)
{
	for (const struct event *event = events; event < events + count; event++)
		if (event->type == EVENT_THREAD && event->thread->local_tid == getpid() &&
		    event->thread->affinity)
			g_string_assign(affinity, event->thread->affinity);
}

static void await_affinity(struct source *source, const char *wanted)
{
	g_autoptr(GString) affinity = g_string_new(NULL);
	uint64_t start_ns = clock_now_ns();

	while (!affinity->len || (wanted && strcmp(affinity->str, wanted) != 0)) {
		struct source_progress progress = { .ready_ns = UINT64_MAX };

		g_assert_cmpuint(clock_now_ns() - start_ns, <, 30 * NS_PER_S);
		g_assert_true(source->ops->poll(source, clock_now_ns(), &progress, NULL));
		merge_run(source->host->merge, progress.ready_ns, UINT64_MAX, note_affinity,
			  affinity);
		g_usleep(2000);
	}
}

static void watch_while_pinned(struct source *source)
{
	int cpu = sched_getcpu();
	g_autofree char *list = g_strdup_printf("%d", cpu);
	cpu_set_t one_cpu;

	await_affinity(source, NULL);
	CPU_ZERO(&one_cpu);
	CPU_SET(cpu, &one_cpu);
	g_assert_cmpint(sched_setaffinity(0, sizeof(one_cpu), &one_cpu), ==, 0);
	source->ops->request(source,
			     &(struct request){ .type = REQUEST_WATCH, .number = getpid() });
	await_affinity(source, list);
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
	g_autoptr(GError) error = NULL;
	struct source *source = perf_source_open(&host, &error);

	if (source) {
		watch_while_pinned(source);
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
	g_test_add_func("/perf/affinity-of-the-watched-thread", test_watch);
	return g_test_run();
}

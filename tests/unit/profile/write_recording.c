/* SPDX-License-Identifier: MIT */
/*
 * usage: write_recording DIRECTORY
 *
 * Records three seconds of a made-up machine whose stacks are known. "indexer" runs throughout: for
 * two seconds mostly in tokenize, and then 40 calls deep in compact. "web" has two threads that
 * sleep throughout. A process whose names could break a format runs for the first 100 ms.
 */
#include <stdio.h>

#include "export/record/recorder.h"
#include "unit/lib/stack_script.h"

#define MS_IN_US UINT64_C(1000)
#define S_IN_US UINT64_C(1000000)
#define COMPACT_DEPTH 40

enum {
	INDEXER = 812,
	WEB = 900,
	WORKER,
	ODD = 950,
};

static void begin(struct script *script)
{
	struct task_info idle = task_info_of(0);

	script_emit(script, (struct event){ .type = EVENT_CAPTURE,
					    .capture.capabilities =
						    SCRIPT_CAPABILITIES | CAPABILITY_SAMPLES });
	for (uint16_t cpu = 0; cpu < 2; cpu++) {
		script_at(script, 0, cpu);
		script_emit(script, (struct event){ .type = EVENT_CURRENT, .thread = &idle });
	}
	script_thread(script, INDEXER, INDEXER, "indexer");
	script_thread(script, WEB, WEB, "web");
	script_thread(script, WORKER, WEB, "worker");
	script_thread(script, ODD, ODD, "a;b\n\033[2J");
	script_emit(script, (struct event){ .type = EVENT_BEGIN, .flags = EVENT_UNCOUNTED });
	script_run(script, ODD);
	script_at(script, 0, 0);
	script_run(script, INDEXER);
	script_at(script, MS_IN_US, 0);
	script_asleep_stack(script, WEB,
			    "schedule@kernel __x64_sys_epoll_wait@kernel epoll_wait@libc.so.6 "
			    "event_loop main");
	script_asleep_stack(script, WORKER, "pthread_cond_wait@libc.so.6 take_job work");
	script_at(script, 100 * MS_IN_US, 1);
	script_cpu_samples(script, ODD, 10, "x;y\n\033[2J ...");
	script_switch(script, TASK_SLEEPING, 0);
}

static void tokenize(struct script *script, uint64_t second)
{
	script_at(script, second * S_IN_US + 500 * MS_IN_US, 0);
	script_cpu_samples(script, INDEXER, 60, "tokenize add_document main");
	script_cpu_samples(script, INDEXER, 10, "memcpy@libc.so.6 tokenize add_document main");
	script_cpu_samples(script, INDEXER, 20, "merge_segments main");
	script_cpu_samples(script, INDEXER, 10,
			   "vfs_write@kernel __x64_sys_write@kernel write@libc.so.6 flush main");
}

static void compact(struct script *script, uint64_t second)
{
	g_autoptr(GString) frames = g_string_new("compact");

	for (int level = COMPACT_DEPTH; level; level--)
		g_string_append_printf(frames, " level%d", level);
	script_at(script, second * S_IN_US + 500 * MS_IN_US, 0);
	script_cpu_samples(script, INDEXER, 100, g_string_append(frames, " main")->str);
}

static void print_notice(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *topic,
			 const char *text)
{
	fprintf(stderr, "%s\n", text ?: "");
}

int main(int argc, char **argv)
{
	const struct recorder_config config = { .directory = argv[argc - 1],
						.interval_ns = NS_PER_S,
						.blocking = true,
						.notify = print_notice };
	g_autoptr(GError) error = NULL;

	g_assert_cmpint(argc, ==, 2);

	struct script *script = script_new(2, NULL);

	script->tap = recorder_feed;
	script->tap_context = recorder_new(&config, &error);
	g_assert_no_error(error);
	begin(script);
	tokenize(script, 0);
	tokenize(script, 1);
	compact(script, 2);
	script_at(script, 3 * S_IN_US, EVENT_NO_CPU);
	script_emit(script, (struct event){ .type = EVENT_END, .flags = EVENT_UNCOUNTED });
	recorder_close(script->tap_context, &error);
	g_assert_no_error(error);
	script_free(script);
	return 0;
}

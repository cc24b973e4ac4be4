/* SPDX-License-Identifier: MIT */
/*
 * The state machine takes fast paths in a batch of events. Every table must come
 * out as it does when the same events come one at a time.
 */
#include <string.h>

#include "unit/lib/script.h"
#include "views/report/format.h"
#include "views/views.h"

#define CPUS 20
#define THREADS 200
#define CALLS 4
#define NAMES 4
#define BATCH_LIMIT 300
#define BATCHES 60
#define SEEDS 12

struct twins {
	struct script *single;
	struct script *batched;
	GRand *random;
	bool named; /* some events count in the events table, as a trace's do */
	uint64_t time_ns;
	uint16_t cpu;
	uint16_t open_calls[CPUS]; /* an id from 1, or 0 */
	int32_t current[CPUS];
};

static uint32_t decode(const struct payload_decoder *decoder G_GNUC_UNUSED, const void *data,
		       uint32_t size, struct field *fields)
{
	*fields = (struct field){ .name = "n", .type = FIELD_UNSIGNED };
	memcpy(&fields->as_unsigned, data, size);
	return 1;
}

static const struct payload_decoder decoder = { decode };

static int below(struct twins *twins, int limit)
{
	return g_rand_int_range(twins->random, 0, limit);
}

static struct script *new_scene(void)
{
	static const char *const calls[CALLS] = { "read", "sendfile", "getppid", "fsync" };
	static const char *const names[NAMES] = { "one", "two", "three", "four" };
	static char *spans[] = { "one,two", NULL };
	struct script *script = script_new(CPUS, &(struct state_config){ .spans = spans });

	for (int i = 0; i < CALLS; i++)
		script_name(script, NAME_SYSCALL, i, calls[i]);
	for (int i = 0; i < NAMES; i++)
		script_name(script, NAME_EVENT, i + 1, names[i]);
	for (int32_t tid = 1; tid <= THREADS / 2; tid++)
		script_thread(script, tid, (tid - 1) / 4 * 4 + 1, "worker");
	script_emit(script, (struct event){ .type = EVENT_FILE, .file = { 1, FILE_PIPE, "pipe" } });
	return script;
}

static void make_call(struct twins *twins, struct event *event)
{
	uint16_t *open = &twins->open_calls[twins->cpu];

	if (*open && below(twins, 30)) {
		event->type = EVENT_SYSCALL_EXIT;
		event->result.id = below(twins, 30) ? *open - 1 : below(twins, CALLS + 1);
		event->result.value = below(twins, 100) - 20;
		*open = 0;
		return;
	}
	*open = 1 + below(twins, CALLS + 1);
	event->type = EVENT_SYSCALL_ENTER;
	event->call = (struct call){ .id = *open - 1,
				     .has_args = true,
				     .args = { below(twins, 3), below(twins, 3) },
				     .in_file = below(twins, 3),
				     .out_file = below(twins, 3) };
}

static void make_other(struct twins *twins, struct event *event)
{
	int32_t tid = below(twins, THREADS + 1), *current = &twins->current[twins->cpu];
	int kind = below(twins, 8);

	if (kind < 3) {
		event->type = EVENT_SWITCH;
		event->sw = script_switch_event(twins->single, 1 + below(twins, 3), tid);
		event->sw.prev_tid = *current;
		event->sw.next_pid = below(twins, 4) ? ID_UNKNOWN : below(twins, THREADS);
		*current = tid;
	} else if (kind < 6) {
		event->type = EVENT_WAKE;
		event->task = (typeof(event->task)){ tid, below(twins, CPUS), NULL };
	} else if (kind < 7) {
		event->type = below(twins, 2) ? EVENT_IRQ_EXIT : EVENT_IRQ_ENTER;
	} else if (twins->time_ns < SCRIPT_START_NS + 20 * NS_PER_MS && !below(twins, 20)) {
		event->type = EVENT_BEGIN;
	} else {
		event->type = EVENT_FILE;
		event->file =
			(typeof(event->file)){ 1 + tid % 2, FILE_REGULAR, tid % 3 ? "/a" : "/b" };
	}
}

static void make(struct twins *twins, struct event *event, uint64_t *payload)
{
	if (!below(twins, 4))
		twins->cpu = below(twins, CPUS);
	twins->time_ns += below(twins, 20000);
	*event = (struct event){ .time_ns = twins->time_ns - (below(twins, 50) ? 0 : 30000),
				 .flags = below(twins, 50) ? 0 : EVENT_UNCOUNTED,
				 .cpu = twins->cpu };
	(below(twins, 5) ? make_call : make_other)(twins, event);
	if (twins->named && below(twins, 2)) {
		*payload = twins->time_ns;
		event->name = 1 + below(twins, NAMES);
		event->payload = (typeof(event->payload)){ &decoder, payload, sizeof(*payload) };
	}
}

static void feed_both(struct twins *twins)
{
	uint32_t count = 1 + below(twins, BATCH_LIMIT);
	struct event *events = g_new(struct event, count);
	uint64_t *payloads = g_new(uint64_t, count);

	for (uint32_t i = 0; i < count; i++) {
		make(twins, &events[i], &payloads[i]);
		state_feed(twins->single->state, &events[i], 1);
	}
	state_feed(twins->batched->state, events, count);
	g_free(payloads);
	g_free(events);
}

static char *cut_as_json(struct script *script, uint64_t time_ns)
{
	struct view_config config = { .format = "json",
				      .tables = (char *[]){ "all", NULL },
				      .limit = -1 };
	struct snapshot *snapshot =
		findings_examine(script->findings, state_end_interval(script->state, time_ns));
	GString *out = g_string_new(NULL);
	struct printer printer;

	g_assert_true(printer_init(&printer, &config, NULL));
	printer_print(&printer, snapshot, out);
	printer_clear(&printer);
	snapshot_unref(snapshot);
	return g_string_free(out, false);
}

static void compare(struct twins *twins)
{
	g_autofree char *single = cut_as_json(twins->single, twins->time_ns);
	g_autofree char *batched = cut_as_json(twins->batched, twins->time_ns);

	g_assert_nonnull(strstr(single, "\"sendfile\""));
	g_assert_true(!twins->named || strstr(single, "\"last\": {\"n\": "));
	g_assert_true(!twins->named || strstr(single, "\"one,two\""));
	g_assert_true(strcmp(single, batched) == 0);
}

static void test_batches_change_nothing(void)
{
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		struct twins twins = { .single = new_scene(),
				       .batched = new_scene(),
				       .random = g_rand_new_with_seed(seed),
				       .named = seed % 2,
				       .time_ns = SCRIPT_START_NS };

		for (int batch = 1; batch <= BATCHES; batch++) {
			feed_both(&twins);
			if (batch % (BATCHES / 2) == 0)
				compare(&twins);
		}
		script_free(twins.single);
		script_free(twins.batched);
		g_rand_free(twins.random);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/batches/change-nothing", test_batches_change_nothing);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/* The merge of streams by time. */
#include "event/event_queue.h"
#include "unit/lib/script.h"

static void note(void *context, const struct event *events, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		g_string_append_printf(context, "%c%u ", (char)events[i].value,
				       (unsigned int)events[i].time_ns);
}

static void push(struct event_queue *queue, char name, uint64_t time_ns)
{
	struct event *event = event_queue_push(queue, EVENT_OTHER, time_ns);

	event->value = (unsigned char)name;
	event->flags = 0;
}

static void test_merge_order(void)
{
	struct merge *merge = merge_new();
	struct event_queue *b = event_queue_new(merge, RANK_KERNEL(1)),
			   *a = event_queue_new(merge, RANK_KERNEL(0));
	g_autoptr(GString) seen = g_string_new(NULL);

	push(a, 'a', 20);
	push(a, 'a', 19);
	push(a, 'a', 40);
	push(b, 'b', 10);
	push(b, 'b', 20);
	g_assert_true(merge_run(merge, 30, UINT64_MAX, note, seen));
	g_assert_cmpstr(seen->str, ==, "b10 a20 a20 b20 ");
	push(b, 'b', 25);
	g_assert_true(merge_run(merge, 50, UINT64_MAX, note, g_string_truncate(seen, 0)));
	g_assert_cmpstr(seen->str, ==, "b30 a40 ");
	g_assert_cmpuint(merge_late_count(merge), ==, 1);
	event_queue_free(a);
	event_queue_free(b);
	merge_free(merge);
}

static uint32_t refill_nothing(struct stream *stream, struct event **events)
{
	(void)stream;
	(void)events;
	return 0;
}

static void test_merge_waits_for_a_stalled_stream(void)
{
	struct merge *merge = merge_new();
	struct event_queue *queue = event_queue_new(merge, RANK_KERNEL(0));
	struct stream writing = { .refill = refill_nothing, .stalled = true };
	g_autoptr(GString) seen = g_string_new(NULL);

	merge_add(merge, &writing);
	push(queue, 'a', 10);
	g_assert_false(merge_run(merge, 30, UINT64_MAX, note, seen));
	g_assert_cmpstr(seen->str, ==, "");
	writing.stalled = false;
	g_assert_true(merge_run(merge, 30, UINT64_MAX, note, seen));
	g_assert_cmpstr(seen->str, ==, "a10 ");
	event_queue_free(queue);
	merge_free(merge);
}

/* The wake-up is on CPU 1 and the switch on CPU 0, whose ring is read first. */
static void test_wake_across_cpus(void)
{
	struct script *script = script_new(2, NULL);
	struct merge *merge = merge_new();
	struct event_queue *first = event_queue_new(merge, RANK_KERNEL(0)),
			   *second = event_queue_new(merge, RANK_KERNEL(1));
	struct event *event =
		event_queue_push(first, EVENT_SWITCH, SCRIPT_START_NS + 130 * NS_PER_US);

	script_thread(script, 7, 7, "woken");
	event->cpu = 0;
	event->sw = script_switch_event(script, TASK_RUNNABLE, 7);
	event = event_queue_push(second, EVENT_WAKE, SCRIPT_START_NS + 100 * NS_PER_US);
	event->cpu = 1;
	event->task.tid = 7;
	merge_run(merge, UINT64_MAX, UINT64_MAX, state_feed, script->state);
	assert_us(record_named(script_end_interval(script, 1000), "woken")->stats.latency.max_ns,
		  30);
	event_queue_free(first);
	event_queue_free(second);
	merge_free(merge);
	script_free(script);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/merge/order", test_merge_order);
	g_test_add_func("/merge/stalled-stream", test_merge_waits_for_a_stalled_stream);
	g_test_add_func("/merge/wake-across-cpus", test_wake_across_cpus);
	return g_test_run();
}

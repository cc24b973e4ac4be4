/* SPDX-License-Identifier: MIT */
/* The two ends of the state machine: the merge that feeds it, and the feed that it publishes to. */
#include "event/queue.h"
#include "unit/lib/script.h"
#include "core/snapshot_queue.h"

static void note(void *context, const struct event *events, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		g_string_append_printf(context, "%c%u ", (char)events[i].value,
				       (unsigned int)events[i].time_ns);
}

static void push(struct queue *queue, char name, uint64_t time_ns)
{
	struct event *event = queue_push(queue, EVENT_OTHER, time_ns);

	event->value = (unsigned char)name;
	event->flags = 0;
}

static void test_merge_order(void)
{
	struct merge *merge = merge_new();
	struct queue *b = queue_new(merge, RANK_KERNEL(1)), *a = queue_new(merge, RANK_KERNEL(0));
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
	queue_free(a);
	queue_free(b);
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
	struct queue *queue = queue_new(merge, RANK_KERNEL(0));
	struct stream writing = { .refill = refill_nothing, .stalled = true };
	g_autoptr(GString) seen = g_string_new(NULL);

	merge_add(merge, &writing);
	push(queue, 'a', 10);
	g_assert_false(merge_run(merge, 30, UINT64_MAX, note, seen));
	g_assert_cmpstr(seen->str, ==, "");
	writing.stalled = false;
	g_assert_true(merge_run(merge, 30, UINT64_MAX, note, seen));
	g_assert_cmpstr(seen->str, ==, "a10 ");
	queue_free(queue);
	merge_free(merge);
}

/* The wake-up is on CPU 1 and the switch on CPU 0, whose ring is read first. */
static void test_wake_across_cpus(void)
{
	struct script *script = script_new(2, NULL);
	struct merge *merge = merge_new();
	struct queue *first = queue_new(merge, RANK_KERNEL(0)),
		     *second = queue_new(merge, RANK_KERNEL(1));
	struct event *event = queue_push(first, EVENT_SWITCH, SCRIPT_START_NS + 130 * NS_PER_US);

	script_thread(script, 7, 7, "woken");
	event->cpu = 0;
	event->sw = script_switch_event(script, TASK_RUNNABLE, 7);
	event = queue_push(second, EVENT_WAKE, SCRIPT_START_NS + 100 * NS_PER_US);
	event->cpu = 1;
	event->task.tid = 7;
	merge_run(merge, UINT64_MAX, UINT64_MAX, state_feed, script->state);
	assert_us(record_named(script_end_interval(script, 1000), "woken")->stats.latency.max_ns,
		  30);
	queue_free(first);
	queue_free(second);
	merge_free(merge);
	script_free(script);
}

static struct snapshot_queue *publish(struct script *script, struct snapshot_queue_config config,
				      uint64_t count)
{
	struct snapshot_queue *snapshots = snapshot_queue_new(&config);

	for (uint64_t i = 1; i <= count; i++)
		snapshot_queue_publish(
			snapshots,
			state_end_interval(script->state, SCRIPT_START_NS + i * NS_PER_S));
	return snapshots;
}

static void test_history_is_bounded(void)
{
	struct script *script = script_new(1, NULL);
	struct snapshot_queue *snapshots =
		publish(script, (struct snapshot_queue_config){ 600, SIZE_MAX, false }, 1000);
	struct snapshot *held = snapshot_queue_interval(snapshots, 400);

	g_assert_cmpuint(snapshot_queue_status(snapshots).first, ==, 400);
	g_assert_null(snapshot_queue_interval(snapshots, 399));
	snapshot_queue_free(snapshots);
	g_assert_cmpuint(held->start_ns, ==, SCRIPT_START_NS + 400 * NS_PER_S);
	script_free(script);

	script = script_new(1, NULL);
	snapshots = publish(script, (struct snapshot_queue_config){ 600, 10 * held->bytes, false },
			    100);
	g_assert_cmpuint(snapshot_queue_status(snapshots).first, ==, 90);
	snapshot_unref(held);
	snapshot_queue_free(snapshots);
	script_free(script);
}

static void test_batch_sees_every_interval(void)
{
	struct script *script = script_new(1, NULL);
	struct snapshot_queue *snapshots =
		publish(script, (struct snapshot_queue_config){ 600, SIZE_MAX, true }, 50);

	for (uint64_t i = 0; i < 50; i++) {
		struct snapshot *snapshot = snapshot_queue_next(snapshots);

		g_assert_cmpuint(snapshot->sequence, ==, i);
		snapshot_unref(snapshot);
	}
	g_assert_null(snapshot_queue_next(snapshots));
	snapshot_queue_free(snapshots);
	script_free(script);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/merge/order", test_merge_order);
	g_test_add_func("/merge/stalled-stream", test_merge_waits_for_a_stalled_stream);
	g_test_add_func("/merge/wake-across-cpus", test_wake_across_cpus);
	g_test_add_func("/feed/history-is-bounded", test_history_is_bounded);
	g_test_add_func("/feed/batch-sees-every-interval", test_batch_sees_every_interval);
	return g_test_run();
}

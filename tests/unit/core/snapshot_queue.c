/* SPDX-License-Identifier: MIT */
/* The history that the snapshot queue keeps. */
#include "core/snapshot_queue.h"
#include "unit/lib/script.h"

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
	g_test_add_func("/snapshot-queue/history-is-bounded", test_history_is_bounded);
	g_test_add_func("/snapshot-queue/batch-sees-every-interval",
			test_batch_sees_every_interval);
	return g_test_run();
}

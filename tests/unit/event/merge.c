/* SPDX-License-Identifier: MIT */
/*
 * Long streams through the merge and an event queue. Each event points to its own number, in memory
 * that is reused once the event has been delivered.
 */
#include <glib.h>

#include "event/event_queue.h"

#define BATCH_LIMIT 100
#define STREAMS 37

struct maker {
	struct stream stream;
	GRand *random;
	uint16_t id;
	uint32_t batches_left;
	uint64_t made;
	uint64_t time_ns;
	struct event events[BATCH_LIMIT];
	uint64_t numbers[BATCH_LIMIT];
};

struct seen {
	uint64_t counts[STREAMS];
	uint64_t time_ns;
	uint16_t id;
};

/* Bursts and lulls, so that runs are short and long, with ties. */
static uint32_t refill(struct stream *stream, struct event **events)
{
	struct maker *maker = (struct maker *)stream;
	uint32_t count = g_rand_int_range(maker->random, 1, BATCH_LIMIT);
	int32_t gap_ns = g_rand_boolean(maker->random) ? 2 : 2000;

	if (!maker->batches_left)
		return 0;
	maker->batches_left--;
	for (uint32_t i = 0; i < count; i++) {
		maker->time_ns += g_rand_int_range(maker->random, 0, gap_ns);
		maker->numbers[i] = maker->made++;
		maker->events[i] = (struct event){ .time_ns = maker->time_ns,
						   .cpu = maker->id,
						   .payload.data = &maker->numbers[i] };
	}
	*events = maker->events;
	return count;
}

static struct maker *maker_new(uint16_t id, uint32_t batches)
{
	struct maker *maker = g_new0(struct maker, 1);

	maker->stream = (struct stream){ .refill = refill, .rank = RANK_KERNEL(id) };
	maker->random = g_rand_new_with_seed(id);
	maker->id = id;
	maker->batches_left = batches;
	return maker;
}

static void maker_free(struct maker *maker)
{
	g_rand_free(maker->random);
	g_free(maker);
}

static void check(void *context, const struct event *events, uint32_t count)
{
	struct seen *seen = context;

	for (const struct event *event = events; event < events + count; event++) {
		g_assert_cmpuint(*(const uint64_t *)event->payload.data, ==,
				 seen->counts[event->cpu]++);
		g_assert_true(event->time_ns > seen->time_ns ||
			      (event->time_ns == seen->time_ns && event->cpu >= seen->id));
		seen->time_ns = event->time_ns;
		seen->id = event->cpu;
	}
}

static void test_many_streams(void)
{
	struct merge *merge = merge_new();
	struct maker *makers[STREAMS];
	struct seen seen = { 0 };

	for (uint16_t id = STREAMS; id--;) {
		makers[id] = maker_new(id, 50 + id);
		merge_add(merge, &makers[id]->stream);
	}
	for (uint64_t until_ns = 0; merge_peek(merge) != UINT64_MAX;) {
		until_ns += 7777;
		while (!merge_run(merge, until_ns, 300, check, &seen))
			continue;
		g_assert_cmpuint(seen.time_ns, <, until_ns);
		g_assert_cmpuint(merge_peek(merge), >=, until_ns);
	}
	g_assert_cmpuint(merge_late_count(merge), ==, 0);
	for (uint16_t id = 0; id < STREAMS; id++) {
		g_assert_cmpuint(seen.counts[id], ==, makers[id]->made);
		maker_free(makers[id]);
	}
	merge_free(merge);
}

/* The memory is allocated before its event is pushed, and the pushing runs blocks ahead. */
static void test_queue(void)
{
	struct merge *merge = merge_new();
	struct event_queue *queue = event_queue_new(merge, RANK_SETUP);
	struct seen seen = { 0 };
	const uint64_t total = UINT64_C(50) * EVENT_QUEUE_BLOCK_EVENTS;

	for (uint64_t number = 0; number < total; number++) {
		/* Every seventh is too large for the arena. */
		uint64_t *kept = event_buffer_alloc(queue->buffer, number % 7 ? 8 : 40000);

		*kept = number;
		event_queue_add(queue, EVENT_OTHER, number, 0, 0)->payload.data = kept;
		if (number % 2500 == 0 && number)
			merge_run(merge, number - 1500, UINT64_MAX, check, &seen);
		g_assert_cmpuint(queue->blocks.length, <=, 5);
	}
	merge_run(merge, UINT64_MAX, UINT64_MAX, check, &seen);
	g_assert_cmpuint(seen.counts[0], ==, total);
	event_queue_free(queue);
	merge_free(merge);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/merge/many-streams", test_many_streams);
	g_test_add_func("/merge/queue", test_queue);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/*
 * Long streams through the merge and the read-ahead. Each event points to memory that goes with its
 * batch, and holds its own number.
 */
#include <glib.h>

#include "ingest/trace/readahead.h"

#define BATCH_LIMIT 100
#define STREAMS 37
#define PARCELS (20 * READAHEAD_SLOTS)

struct load {
	struct event events[BATCH_LIMIT];
	uint64_t numbers[BATCH_LIMIT];
};

struct maker {
	struct stream stream;
	GRand *random;
	uint16_t id;
	bool uneven; /* some parcels are empty, and some heavy */
	bool was_heavy;
	uint32_t slot;
	uint32_t batches_left;
	uint64_t made;
	uint64_t time_ns;
	struct load loads[READAHEAD_SLOTS];
};

struct seen {
	uint64_t counts[STREAMS];
	uint64_t time_ns;
	uint16_t id;
};

/* Bursts and lulls, so that runs are short and long, with ties. */
static struct parcel make(void *context, uint32_t slot)
{
	struct maker *maker = context;
	struct load *load = &maker->loads[slot];
	uint32_t count = g_rand_int_range(maker->random, 1, BATCH_LIMIT);
	int32_t gap_ns = g_rand_boolean(maker->random) ? 2 : 2000;

	if (!maker->batches_left)
		return (struct parcel){ .last = true };
	maker->batches_left--;
	/* The slot that held a heavy parcel is the next to be freed. */
	g_assert_true(!maker->was_heavy || slot == maker->slot);
	maker->was_heavy = maker->uneven && !g_rand_int_range(maker->random, 0, 100);
	maker->slot = slot;
	if (maker->uneven && !g_rand_int_range(maker->random, 0, 10))
		count = 0;
	for (uint32_t i = 0; i < count; i++) {
		maker->time_ns += g_rand_int_range(maker->random, 0, gap_ns);
		load->numbers[i] = maker->made++;
		load->events[i] = (struct event){ .time_ns = maker->time_ns,
						  .cpu = maker->id,
						  .payload.data = &load->numbers[i] };
	}
	return (struct parcel){ load->events, count, false,
				maker->was_heavy ? READAHEAD_HEAVY_BYTES + 1 : 0,
				1 - (double)maker->batches_left / PARCELS };
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct parcel parcel = make(stream, 0);

	*events = parcel.events;
	return parcel.count;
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

static void test_read_ahead(void)
{
	struct merge *merge = merge_new();
	struct maker *maker = maker_new(0, PARCELS);
	struct readahead *readahead = readahead_new(merge, make, maker);
	struct seen seen = { 0 };
	double fraction = 0;

	maker->uneven = true;
	/* A rest lets the reader fill every slot. */
	while (!merge_run(merge, UINT64_MAX, 5000, check, &seen)) {
		g_assert_cmpfloat(readahead_fraction(readahead), >, fraction);
		fraction = readahead_fraction(readahead);
		g_usleep(2000);
	}
	g_assert_true(readahead_has_ended(readahead));
	g_assert_cmpuint(maker->batches_left, ==, 0);
	g_assert_cmpuint(seen.counts[0], ==, maker->made);
	readahead_free(readahead);
	maker_free(maker);
	merge_free(merge);
}

static void test_close_in_the_middle(void)
{
	struct merge *merge = merge_new();
	struct maker *maker = maker_new(0, PARCELS);
	struct readahead *readahead = readahead_new(merge, make, maker);
	struct seen seen = { 0 };

	g_assert_false(merge_run(merge, UINT64_MAX, 1000, check, &seen));
	g_usleep(20000);
	readahead_free(readahead);
	g_assert_cmpuint(maker->made, <=, seen.counts[0] + (uint64_t)READAHEAD_SLOTS * BATCH_LIMIT);
	g_assert_cmpuint(merge_peek(merge), ==, UINT64_MAX);
	maker_free(maker);
	merge_free(merge);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/merge/many-streams", test_many_streams);
	g_test_add_func("/ahead/every-event-in-order", test_read_ahead);
	g_test_add_func("/ahead/close-in-the-middle", test_close_in_the_middle);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/* A long stream through the readahead. Each event points to its own number in its buffer's arena.
 */
#include "ingest/trace/readahead.h"

#define EVENT_LIMIT 100
#define FILLS (20 * READAHEAD_SLOTS)

struct numbered_input {
	struct merge *merge;
	struct readahead *readahead;
	GRand *random;
	uint32_t fills_left;
	uint64_t made;
	_Atomic uint64_t seen;
	bool was_heavy;
};

/* Some buffers are empty, and some are heavy. */
static bool fill(void *context, struct event_buffer *buffer, double *fraction)
{
	struct numbered_input *input = context;
	int32_t count = g_rand_int_range(input->random, -10, EVENT_LIMIT);

	g_assert_cmpuint(event_buffer_count(buffer), ==, 0);
	g_assert_cmpuint(input->fills_left, >, 0);
	if (input->was_heavy)
		g_assert_cmpuint(input->seen, ==, input->made);
	input->was_heavy = !g_rand_int_range(input->random, 0, 100);
	if (input->was_heavy)
		event_buffer_own(buffer, g_malloc(1), READAHEAD_HEAVY_BYTES + 1);
	for (; count > 0; count--, input->made++)
		event_buffer_add(buffer, EVENT_OTHER, input->made, 0, 0)->payload.data =
			event_buffer_copy(buffer, &input->made, sizeof(input->made));
	*fraction = 1 - (double)--input->fills_left / FILLS;
	return input->fills_left;
}

static void check(void *context, const struct event *events, uint32_t count)
{
	struct numbered_input *input = context;

	for (const struct event *event = events; event < events + count; event++) {
		uint64_t number = input->seen;

		g_assert_cmpuint(*(const uint64_t *)event->payload.data, ==, number);
		g_assert_cmpuint(event->time_ns, ==, number);
		input->seen++;
	}
}

static void input_open(struct numbered_input *input, const void *unused G_GNUC_UNUSED)
{
	input->merge = merge_new();
	input->random = g_rand_new_with_seed(1);
	input->fills_left = FILLS;
	input->readahead = readahead_new(input->merge, fill, input);
}

static void input_close(struct numbered_input *input, const void *unused G_GNUC_UNUSED)
{
	readahead_free(input->readahead);
	g_assert_cmpuint(input->made, <=, input->seen + (uint64_t)READAHEAD_SLOTS * EVENT_LIMIT);
	g_assert_cmpuint(merge_peek(input->merge), ==, UINT64_MAX);
	g_rand_free(input->random);
	merge_free(input->merge);
}

static void test_every_event(struct numbered_input *input, const void *unused G_GNUC_UNUSED)
{
	double fraction = 0;

	while (!merge_run(input->merge, UINT64_MAX, 5000, check, input)) {
		g_assert_cmpfloat(readahead_fraction(input->readahead), >, fraction);
		fraction = readahead_fraction(input->readahead);
		g_usleep(2000); /* lets the other thread fill every slot */
	}
	g_assert_true(readahead_has_ended(input->readahead));
	g_assert_cmpuint(input->fills_left, ==, 0);
	g_assert_cmpuint(input->seen, ==, input->made);
}

static void test_close_early(struct numbered_input *input, const void *unused G_GNUC_UNUSED)
{
	g_assert_false(merge_run(input->merge, UINT64_MAX, 1000, check, input));
	g_usleep(20000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add("/readahead/every-event-in-order", struct numbered_input, NULL, input_open,
		   test_every_event, input_close);
	g_test_add("/readahead/close-in-the-middle", struct numbered_input, NULL, input_open,
		   test_close_early, input_close);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/* The orders of reserving and committing that real writers produce only by chance. */
#include "fake_ring.h"

struct fixture {
	struct fake_ring fake;
	struct ust_ring ring;
	uint32_t written;
};

static void start(struct fixture *fixture, uint8_t word, uint64_t laps)
{
	fixture->written = 0;
	fake_init(&fixture->fake, word, laps);
	g_assert_true(ust_ring_attach(&fixture->ring, fixture->fake.memory,
				      sizeof(fixture->fake.memory), NULL));
	/* As if it had kept up so far. */
	fixture->ring.base = fixture->ring.committed_end = fixture->ring.producer =
		fixture->fake.producer;
}

static void write_numbers(struct fixture *fixture, int count)
{
	while (count--) {
		fixture->written++;
		fake_write(&fixture->fake, &fixture->written, sizeof(fixture->written));
	}
}

/* Checks that the numbers run on without a gap, and returns the last, or 0 if there is none. */
static uint32_t read_numbers(struct ust_ring *ring, uint32_t *first)
{
	uint32_t numbers[10], last = 0;
	struct ust_chunk chunk;

	do {
		size_t skip = ring->offset ? 0 : FAKE_PACKET_HEADER;

		g_assert_true(ust_ring_copy(ring, numbers, sizeof(numbers), &chunk, NULL));
		for (size_t i = skip / 4; i < chunk.size / 4; last = numbers[i++]) {
			if (!last)
				*first = numbers[i];
			g_assert_true(!last || numbers[i] == last + 1);
		}
		ring->offset += chunk.size;
		if (chunk.last)
			ust_ring_next_packet(ring, numbers, sizeof(numbers));
	} while (chunk.size || chunk.last);
	return last;
}

static void expect_numbers(struct fixture *fixture, uint32_t first, uint32_t last)
{
	uint32_t found = 0;

	g_assert_true(ust_ring_refresh(&fixture->ring, NULL));
	g_assert_cmpuint(read_numbers(&fixture->ring, &found), ==, last);
	g_assert_cmpuint(found, ==, first);
}

static void test_positions_wrap(const void *word)
{
	struct fixture fixture;

	start(&fixture, GPOINTER_TO_INT(word), (UINT64_C(1) << 32) / FAKE_RING - 2);
	for (int round = 0; round < 100; round++) {
		write_numbers(&fixture, 37);
		expect_numbers(&fixture, fixture.written - 36, fixture.written);
	}
	g_assert_cmpuint(fixture.ring.lost_bytes, ==, 0);
}

static void test_late_commit(void)
{
	struct fixture fixture;
	uint64_t position;

	start(&fixture, 8, 0);
	write_numbers(&fixture, 2);
	position = fake_reserve(&fixture.fake, 4);
	memcpy(fake_at(&fixture.fake, position), &(uint32_t){ ++fixture.written }, 4);
	write_numbers(&fixture, 2);
	expect_numbers(&fixture, 1, 2);
	fake_commit(&fixture.fake, position, 4);
	expect_numbers(&fixture, 3, 5);
}

static void test_overtaken_between_refresh_and_copy(void)
{
	struct fixture fixture;
	uint32_t first = 0;

	start(&fixture, 8, 0);
	write_numbers(&fixture, 10);
	g_assert_true(ust_ring_refresh(&fixture.ring, NULL));
	write_numbers(&fixture, 590);
	g_assert_cmpuint(read_numbers(&fixture.ring, &first), ==, 0);
	/* A packet holds 59, so the writer is in the eleventh. */
	expect_numbers(&fixture, 8 * 59 + 1, 600);
	g_assert_cmpuint(fixture.ring.lost_bytes, ==, 8 * FAKE_PACKET);
}

static void test_unknown_version(void)
{
	g_autoptr(GError) error = NULL;
	struct fixture fixture;

	start(&fixture, 8, 0);
	((struct ust_ring_header *)fixture.fake.memory)->major = 2;
	g_assert_false(ust_ring_attach(&fixture.ring, fixture.fake.memory,
				       sizeof(fixture.fake.memory), &error));
	g_assert_true(error_is(error, ERROR_UNSUPPORTED));
}

static void test_packet_outside(void)
{
	struct fixture fixture;

	start(&fixture, 8, 0);
	write_numbers(&fixture, 1);
	fake_store(&fixture.fake, FAKE_PAGE_DATA, sizeof(fixture.fake.memory) - 8);
	g_assert_false(ust_ring_refresh(&fixture.ring, NULL));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/ring/32-bit-positions-wrap", GINT_TO_POINTER(4),
			     test_positions_wrap);
	g_test_add_data_func("/ring/64-bit-positions", GINT_TO_POINTER(8), test_positions_wrap);
	g_test_add_func("/ring/late-commit", test_late_commit);
	g_test_add_func("/ring/overwritten", test_overtaken_between_refresh_and_copy);
	g_test_add_func("/ring/unknown-version", test_unknown_version);
	g_test_add_func("/ring/packet-outside", test_packet_outside);
	return g_test_run();
}

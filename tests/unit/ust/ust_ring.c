/* SPDX-License-Identifier: MIT */
/* The orders of reserving and committing that real writers produce only by chance. */
#include "fake_ring.h"

struct bench {
	struct fake_ring fake;
	struct ring ring;
	uint32_t written;
};

static void start(struct bench *bench, uint8_t word, uint64_t laps)
{
	bench->written = 0;
	fake_init(&bench->fake, word, laps);
	g_assert_true(
		ring_attach(&bench->ring, bench->fake.memory, sizeof(bench->fake.memory), NULL));
	/* As if it had kept up so far. */
	bench->ring.base = bench->ring.frontier = bench->ring.producer = bench->fake.producer;
}

static void write_numbers(struct bench *bench, int count)
{
	while (count--) {
		bench->written++;
		fake_write(&bench->fake, &bench->written, sizeof(bench->written));
	}
}

/* Checks that the numbers run on without a gap, and returns the last, or 0 if there is none. */
static uint32_t read_numbers(struct ring *ring, uint32_t *first)
{
	uint32_t numbers[10], last = 0;
	struct ring_piece piece;

	do {
		size_t skip = ring->offset ? 0 : FAKE_PACKET_HEADER;

		g_assert_true(ring_copy(ring, numbers, sizeof(numbers), &piece, NULL));
		for (size_t i = skip / 4; i < piece.size / 4; last = numbers[i++]) {
			if (!last)
				*first = numbers[i];
			g_assert_true(!last || numbers[i] == last + 1);
		}
		ring->offset += piece.size;
		if (piece.last)
			ring_next_packet(ring, numbers, sizeof(numbers));
	} while (piece.size || piece.last);
	return last;
}

static void expect_numbers(struct bench *bench, uint32_t first, uint32_t last)
{
	uint32_t found = 0;

	g_assert_true(ring_refresh(&bench->ring, NULL));
	g_assert_cmpuint(read_numbers(&bench->ring, &found), ==, last);
	g_assert_cmpuint(found, ==, first);
}

static void test_positions_wrap(const void *word)
{
	struct bench bench;

	start(&bench, GPOINTER_TO_INT(word), (UINT64_C(1) << 32) / FAKE_RING - 2);
	for (int round = 0; round < 100; round++) {
		write_numbers(&bench, 37);
		expect_numbers(&bench, bench.written - 36, bench.written);
	}
	g_assert_cmpuint(bench.ring.lost_bytes, ==, 0);
}

static void test_late_commit(void)
{
	struct bench bench;
	uint64_t position;

	start(&bench, 8, 0);
	write_numbers(&bench, 2);
	position = fake_reserve(&bench.fake, 4);
	memcpy(fake_at(&bench.fake, position), &(uint32_t){ ++bench.written }, 4);
	write_numbers(&bench, 2);
	expect_numbers(&bench, 1, 2);
	fake_commit(&bench.fake, position, 4);
	expect_numbers(&bench, 3, 5);
}

static void test_overtaken_between_refresh_and_copy(void)
{
	struct bench bench;
	uint32_t first = 0;

	start(&bench, 8, 0);
	write_numbers(&bench, 10);
	g_assert_true(ring_refresh(&bench.ring, NULL));
	write_numbers(&bench, 590);
	g_assert_cmpuint(read_numbers(&bench.ring, &first), ==, 0);
	/* A packet holds 59, so the writer is in the eleventh. */
	expect_numbers(&bench, 8 * 59 + 1, 600);
	g_assert_cmpuint(bench.ring.lost_bytes, ==, 8 * FAKE_PACKET);
}

static void test_unknown_version(void)
{
	g_autoptr(GError) error = NULL;
	struct bench bench;

	start(&bench, 8, 0);
	((struct ring_header *)bench.fake.memory)->major = 2;
	g_assert_false(
		ring_attach(&bench.ring, bench.fake.memory, sizeof(bench.fake.memory), &error));
	g_assert_true(error_is(error, ERROR_UNSUPPORTED));
}

static void test_packet_outside(void)
{
	struct bench bench;

	start(&bench, 8, 0);
	write_numbers(&bench, 1);
	fake_store(&bench.fake, FAKE_PAGE_DATA, sizeof(bench.fake.memory) - 8);
	g_assert_false(ring_refresh(&bench.ring, NULL));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/ring/32-bit-positions-wrap", GINT_TO_POINTER(4),
			     test_positions_wrap);
	g_test_add_data_func("/ring/64-bit-positions", GINT_TO_POINTER(8), test_positions_wrap);
	g_test_add_func("/ring/late-commit", test_late_commit);
	g_test_add_func("/ring/overtaken", test_overtaken_between_refresh_and_copy);
	g_test_add_func("/ring/unknown-version", test_unknown_version);
	g_test_add_func("/ring/packet-outside", test_packet_outside);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/* The perf ring's reader, against a writer that follows the kernel's rules. */
#include <glib.h>
#include <unistd.h>

#include "ingest/perf/ring.h"

#define RING_BYTES 4096

struct test_sample {
	struct perf_event_header header;
	struct ring_stamp stamp;
	uint64_t words[4];
};

struct bench {
	struct ring ring;
	struct perf_event_mmap_page *page;
	uint64_t dropped;
	GString *seen;
};

static bool write_record(struct bench *bench, const void *record, size_t size)
{
	uint8_t *data = (uint8_t *)bench->page + getpagesize();

	if (bench->page->data_head - bench->page->data_tail + size >= RING_BYTES)
		return false;
	for (size_t at = 0; at < size; at += 8, bench->page->data_head += 8)
		memcpy(data + bench->page->data_head % RING_BYTES, (const char *)record + at, 8);
	return true;
}

static void write_sample(struct bench *bench, uint64_t time_ns)
{
	struct test_sample sample = { { PERF_RECORD_SAMPLE, 0, sizeof(sample) },
				      { 1, 1, time_ns },
				      { time_ns, time_ns, time_ns, time_ns } };
	struct {
		struct perf_event_header header;
		uint64_t id, count;
		struct ring_stamp stamp;
		struct test_sample sample;
	} both = { { PERF_RECORD_LOST, 0, sizeof(both) - sizeof(sample) },
		   0,
		   bench->dropped,
		   sample.stamp,
		   sample };
	bool written = bench->dropped ? write_record(bench, &both, sizeof(both))
				      : write_record(bench, &sample, sizeof(sample));

	bench->dropped = written ? 0 : bench->dropped + 1;
}

static uint32_t decode(struct ring *ring G_GNUC_UNUSED, const struct ring_sample *sample,
		       struct event *event)
{
	*event = (struct event){ .time_ns = sample->stamp.time_ns, .payload.data = sample };
	return 1;
}

static uint32_t lose(struct ring *ring, bool ended, uint64_t count, uint64_t time_ns,
		     struct event *event G_GNUC_UNUSED)
{
	GString *seen = ((struct bench *)ring)->seen;

	if (ended)
		g_string_append_printf(seen, "%d lost until %d;", (int)count, (int)time_ns);
	else
		g_string_append_printf(seen, "from %d;", (int)time_ns);
	return 0;
}

static uint32_t drain(struct bench *bench)
{
	struct event *events;
	uint32_t total = 0;

	for (uint32_t count; (count = bench->ring.stream.refill(&bench->ring.stream, &events));) {
		for (uint32_t i = 0; i < count; i++) {
			const struct test_sample *sample = events[i].payload.data;

			for (size_t word = 0; word < G_N_ELEMENTS(sample->words); word++)
				g_assert_cmpuint(sample->words[word], ==, events[i].time_ns);
		}
		total += count;
	}
	return total;
}

static void set_up(struct bench *bench, const void *data G_GNUC_UNUSED)
{
	static const struct ring_ops ops = { .decode = decode, .lose = lose };

	bench->page = g_malloc0(getpagesize() + RING_BYTES);
	bench->seen = g_string_new(NULL);
	ring_init(&bench->ring, &ops, NULL, 0);
	ring_set_mapping(&bench->ring, bench->page, RING_BYTES);
}

static void tear_down(struct bench *bench, const void *data G_GNUC_UNUSED)
{
	ring_clear(&bench->ring);
	g_free(bench->page);
	g_string_free(bench->seen, true);
}

static void write_samples(struct bench *bench, uint64_t first, uint64_t last)
{
	for (uint64_t time_ns = first; time_ns <= last; time_ns++)
		write_sample(bench, time_ns);
}

static void test_wrap(struct bench *bench, const void *data G_GNUC_UNUSED)
{
	for (uint64_t round = 0; round < 100; round++) {
		write_samples(bench, round * 50 + 1, round * 50 + 50);
		g_assert_cmpuint(drain(bench), ==, 50);
	}
	g_assert_cmpstr(bench->seen->str, ==, "");
}

/* 73 samples of 56 bytes fit. The loss must show before the kernel gets to tell of it. */
static void test_overflow(struct bench *bench, const void *data G_GNUC_UNUSED)
{
	write_samples(bench, 1, 100);
	g_assert_cmpuint(drain(bench), ==, 73);
	g_assert_cmpstr(bench->seen->str, ==, "from 73;");
	write_sample(bench, 500);
	g_assert_cmpuint(drain(bench), ==, 1);
	g_assert_cmpstr(bench->seen->str, ==, "from 73;27 lost until 500;");
}

static void write_nudge(struct ring *ring)
{
	write_sample((struct bench *)ring, 500);
}

static void test_nudge(struct bench *bench, const void *data G_GNUC_UNUSED)
{
	bench->ring.nudge = write_nudge;
	write_samples(bench, 1, 73);
	g_assert_cmpuint(drain(bench), ==, 74);
	g_assert_cmpstr(bench->seen->str, ==, "");
	write_samples(bench, 1, 80);
	g_assert_cmpuint(drain(bench), ==, 74);
	g_assert_cmpstr(bench->seen->str, ==, "from 73;7 lost until 500;");
}

static void test_bad_size(struct bench *bench, const void *data G_GNUC_UNUSED)
{
	const uint16_t sizes[] = { 0, 12, 4000 };

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		struct perf_event_header bad = { PERF_RECORD_SAMPLE, 0, sizes[i] };

		g_string_truncate(bench->seen, 0);
		write_sample(bench, 1);
		write_record(bench, &bad, sizeof(bad));
		write_sample(bench, 2);
		g_assert_cmpuint(drain(bench), ==, 1);
		write_sample(bench, 3);
		g_assert_cmpuint(drain(bench), ==, 1);
		g_assert_cmpstr(bench->seen->str, ==, "from 1;0 lost until 3;");
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add("/perf-ring/wrap", struct bench, NULL, set_up, test_wrap, tear_down);
	g_test_add("/perf-ring/overflow", struct bench, NULL, set_up, test_overflow, tear_down);
	g_test_add("/perf-ring/nudge", struct bench, NULL, set_up, test_nudge, tear_down);
	g_test_add("/perf-ring/bad-size", struct bench, NULL, set_up, test_bad_size, tear_down);
	return g_test_run();
}

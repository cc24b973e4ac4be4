/* SPDX-License-Identifier: MIT */
/* The perf ring's reader, against a writer that follows the kernel's rules. */
#include <glib.h>
#include <unistd.h>

#include "ingest/perf/perf_ring.h"

#define RING_BYTES 4096

struct test_sample {
	struct perf_event_header header;
	struct perf_sample_id id;
	uint64_t words[4];
};

struct fixture {
	struct perf_ring ring;
	struct perf_event_mmap_page *page;
	uint64_t dropped;
	GString *seen;
};

static bool write_record(struct fixture *fixture, const void *record, size_t size)
{
	uint8_t *data = (uint8_t *)fixture->page + getpagesize();

	if (fixture->page->data_head - fixture->page->data_tail + size >= RING_BYTES)
		return false;
	for (size_t at = 0; at < size; at += 8, fixture->page->data_head += 8)
		memcpy(data + fixture->page->data_head % RING_BYTES, (const char *)record + at, 8);
	return true;
}

static void write_sample(struct fixture *fixture, uint64_t time_ns)
{
	struct test_sample sample = { { PERF_RECORD_SAMPLE, 0, sizeof(sample) },
				      { 1, 1, time_ns },
				      { time_ns, time_ns, time_ns, time_ns } };
	struct {
		struct perf_event_header header;
		uint64_t event_id, count;
		struct perf_sample_id id;
		struct test_sample sample;
	} both = { { PERF_RECORD_LOST, 0, sizeof(both) - sizeof(sample) },
		   0,
		   fixture->dropped,
		   sample.id,
		   sample };
	bool written = fixture->dropped ? write_record(fixture, &both, sizeof(both))
					: write_record(fixture, &sample, sizeof(sample));

	fixture->dropped = written ? 0 : fixture->dropped + 1;
}

static uint32_t decode(struct perf_ring *ring G_GNUC_UNUSED, const struct perf_sample *sample,
		       struct event *event)
{
	*event = (struct event){ .time_ns = sample->id.time_ns, .payload.data = sample };
	return 1;
}

static uint32_t loss(struct perf_ring *ring, bool ended, uint64_t count, uint64_t time_ns,
		     struct event *event G_GNUC_UNUSED)
{
	GString *seen = ((struct fixture *)ring)->seen;

	if (ended)
		g_string_append_printf(seen, "%d lost until %d;", (int)count, (int)time_ns);
	else
		g_string_append_printf(seen, "from %d;", (int)time_ns);
	return 0;
}

static uint32_t drain(struct fixture *fixture)
{
	struct event *events;
	uint32_t total = 0;

	for (uint32_t count;
	     (count = fixture->ring.stream.refill(&fixture->ring.stream, &events));) {
		for (uint32_t i = 0; i < count; i++) {
			const struct test_sample *sample = events[i].payload.data;

			for (size_t word = 0; word < G_N_ELEMENTS(sample->words); word++)
				g_assert_cmpuint(sample->words[word], ==, events[i].time_ns);
		}
		total += count;
	}
	return total;
}

static void set_up(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	static const struct perf_ring_ops ops = { .decode = decode, .loss = loss };

	fixture->page = g_malloc0(getpagesize() + RING_BYTES);
	fixture->seen = g_string_new(NULL);
	perf_ring_init(&fixture->ring, &ops, NULL, 0);
	perf_ring_set_mapping(&fixture->ring, fixture->page, RING_BYTES);
}

static void tear_down(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	perf_ring_clear(&fixture->ring);
	g_free(fixture->page);
	g_string_free(fixture->seen, true);
}

static void write_samples(struct fixture *fixture, uint64_t first, uint64_t last)
{
	for (uint64_t time_ns = first; time_ns <= last; time_ns++)
		write_sample(fixture, time_ns);
}

static void test_wrap(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	for (uint64_t round = 0; round < 100; round++) {
		write_samples(fixture, round * 50 + 1, round * 50 + 50);
		g_assert_cmpuint(drain(fixture), ==, 50);
	}
	g_assert_cmpstr(fixture->seen->str, ==, "");
}

/* 73 samples of 56 bytes fit. The loss must show before the kernel reports it. */
static void test_overflow(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	write_samples(fixture, 1, 100);
	g_assert_cmpuint(drain(fixture), ==, 73);
	g_assert_cmpstr(fixture->seen->str, ==, "from 73;");
	write_sample(fixture, 500);
	g_assert_cmpuint(drain(fixture), ==, 1);
	g_assert_cmpstr(fixture->seen->str, ==, "from 73;27 lost until 500;");
}

static void write_forced_record(struct perf_ring *ring)
{
	write_sample((struct fixture *)ring, 500);
}

static void test_forced_record(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	fixture->ring.force_record = write_forced_record;
	write_samples(fixture, 1, 73);
	g_assert_cmpuint(drain(fixture), ==, 74);
	g_assert_cmpstr(fixture->seen->str, ==, "");
	write_samples(fixture, 1, 80);
	g_assert_cmpuint(drain(fixture), ==, 74);
	g_assert_cmpstr(fixture->seen->str, ==, "from 73;7 lost until 500;");
}

static void test_bad_size(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	const uint16_t sizes[] = { 0, 12, 4000 };

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		struct perf_event_header bad = { PERF_RECORD_SAMPLE, 0, sizes[i] };

		g_string_truncate(fixture->seen, 0);
		write_sample(fixture, 1);
		write_record(fixture, &bad, sizeof(bad));
		write_sample(fixture, 2);
		g_assert_cmpuint(drain(fixture), ==, 1);
		write_sample(fixture, 3);
		g_assert_cmpuint(drain(fixture), ==, 1);
		g_assert_cmpstr(fixture->seen->str, ==, "from 1;0 lost until 3;");
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add("/perf-ring/wrap", struct fixture, NULL, set_up, test_wrap, tear_down);
	g_test_add("/perf-ring/overflow", struct fixture, NULL, set_up, test_overflow, tear_down);
	g_test_add("/perf-ring/forced-record", struct fixture, NULL, set_up, test_forced_record,
		   tear_down);
	g_test_add("/perf-ring/bad-size", struct fixture, NULL, set_up, test_bad_size, tear_down);
	return g_test_run();
}

/* SPDX-License-Identifier: MIT */
/* The BPF ring reader on plain memory, into which the test writes as the probes would. */
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "ingest/bpf/bpf_ring_reader.h"

#define CPU 1
#define NET_RX_ARG IRQ_ARG(IRQ_SOFT, 0, SOFTIRQ_NET_RX)
#define CHUNKS_PER_RING 2
#define RING_BYTES ((uint64_t)CHUNKS_PER_RING * CHUNK_BYTES)

struct fixture {
	struct bpf_rings rings;
	struct ring_control *control;
	struct bpf_ring_reader *reader;
	uint64_t time_ns; /* of the last record claimed */
	GString *text;
};

struct claim {
	struct record_header *header;
	uint64_t position;
};

static void set_up(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	fixture->rings = (struct bpf_rings){
		.cpu_count = 2,
		.ring_bytes = RING_BYTES,
		.chunks_per_ring = CHUNKS_PER_RING,
		.tag_cookie = 0xfffff0, /* so that the tag wraps too */
		.controls = g_new0(struct ring_control, 2),
		.chunks = g_new0(struct ring_chunk, (size_t)2 * CHUNKS_PER_RING),
	};
	fixture->control = &fixture->rings.controls[CPU];
	fixture->control->mode = RING_ON;
	fixture->reader = bpf_ring_reader_new(&fixture->rings, CPU);
	fixture->text = g_string_new(NULL);
}

static void tear_down(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	bpf_ring_reader_free(fixture->reader);
	g_free(fixture->rings.controls);
	g_free(fixture->rings.chunks);
	g_string_free(fixture->text, true);
}

static uint64_t room(const struct fixture *fixture)
{
	return RING_BYTES - (fixture->control->head - fixture->control->tail);
}

/* Each record is 10 ns later than the one before. */
static struct claim claim(struct fixture *fixture, const void *body, size_t size)
{
	uint64_t position = fixture->control->head, offset = position % RING_BYTES;
	struct ring_chunk *chunk =
		&fixture->rings.chunks[(size_t)CPU * CHUNKS_PER_RING + offset / CHUNK_BYTES];
	struct record_header *header = (void *)&chunk->bytes[offset % CHUNK_BYTES];

	g_assert_cmpuint(sizeof(*header) + size, <=, room(fixture));
	fixture->control->head += sizeof(*header) + size;
	header->time_ns = fixture->time_ns += 10;
	if (size)
		memcpy(header + 1, body, size);
	return (struct claim){ header, position };
}

static void commit(struct fixture *fixture, struct claim space, enum record_type type, uint32_t arg)
{
	space.header->word = (uint64_t)arg << 32 |
			     RECORD_TAG(space.position, fixture->rings.tag_cookie) << 8 | type;
}

static void put_exit(struct fixture *fixture, uint32_t tid)
{
	commit(fixture, claim(fixture, NULL, 0), RECORD_THREAD_EXIT, tid);
}

static void put_file(struct fixture *fixture, const char *name)
{
	size_t length = strlen(name) + 1, size = (sizeof(struct path_record) + length + 7) & ~7UL;
	struct path_record *record = g_malloc0(size);

	*record = (struct path_record){ .length = length, .mode = S_IFREG, .whole = true };
	memcpy(record + 1, name, length);
	commit(fixture, claim(fixture, record, size), RECORD_FILE, size);
	g_free(record);
}

static void drop(struct fixture *fixture, uint64_t count)
{
	fixture->time_ns += 10;
	if (!fixture->control->lost_since_ns)
		fixture->control->lost_since_ns = fixture->time_ns;
	fixture->control->lost += count;
	fixture->control->mode = RING_INTERRUPTED;
}

static void put_resume(struct fixture *fixture, uint32_t tid)
{
	struct resume_record record = { fixture->control->lost, fixture->control->lost_since_ns };

	fixture->control->lost = fixture->control->lost_since_ns = 0;
	fixture->control->mode = RING_ON;
	commit(fixture, claim(fixture, &record, sizeof(record)), RECORD_RESUME, tid);
}

static void print_event(GString *text, const struct event *event)
{
	g_assert_cmpuint(event->cpu, ==, CPU);
	g_string_append_printf(text, "%" G_GUINT64_FORMAT ":", event->time_ns);
	if (event->type == EVENT_EXIT)
		g_string_append_printf(text, "exit=%d ", event->task.tid);
	else if (event->type == EVENT_FILE)
		g_string_append_printf(text, "file=%s ", event->file.path);
	else if (event->type == EVENT_CURRENT)
		g_string_append_printf(text, "current=%d ", event->thread->tid);
	else if (event->type == EVENT_LOSS_BEGIN)
		g_string_append(text, "loss ");
	else if (event->type == EVENT_LOSS_END)
		g_string_append_printf(text, "lost=%" G_GUINT64_FORMAT " ", event->value);
	else if (event->type == EVENT_USAGE)
		g_string_append_printf(text, "read%d=%u ", event->usage->tid,
				       (unsigned int)event->usage->read_bytes);
	else if (event->type == EVENT_SWITCH)
		g_string_append(text, "switch ");
	else if (event->type == EVENT_IRQ_ENTER || event->type == EVENT_IRQ_EXIT)
		g_string_append(text, event->type == EVENT_IRQ_ENTER ? "in " : "out ");
	else if (event->type == EVENT_UNTIMED_SOFTIRQS)
		g_string_append_printf(text, "%ux%u ", event->softirqs.count,
				       event->softirqs.each_ns);
	else
		g_string_append(text, "other ");
}

/* Polls, and returns all that the stream then gives, as text. */
static const char *drain(struct fixture *fixture, uint64_t now_ns)
{
	struct stream *stream = &fixture->reader->stream;
	struct event *events;

	g_string_truncate(fixture->text, 0);
	bpf_ring_reader_poll(fixture->reader, now_ns);
	for (uint32_t count; (count = stream->refill(stream, &events));)
		for (uint32_t i = 0; i < count; i++)
			print_event(fixture->text, &events[i]);
	return fixture->text->str;
}

/* Records of all sizes cross pages, chunks and the ring's end, with the ring nearly full. */
static void test_wrap(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	g_autoptr(GString) expected = g_string_new(NULL);

	for (uint32_t number = 1; fixture->control->head < 20 * RING_BYTES;) {
		g_string_truncate(expected, 0);
		for (; room(fixture) > RECORD_LIMIT; number++) {
			g_autofree char *name = g_strnfill(g_test_rand_int_range(1, PATH_BYTES),
							   (char)('a' + number % 26));

			g_string_append_printf(expected, "%u:", 10 * number);
			if (g_test_rand_int_range(0, 50)) {
				put_exit(fixture, number);
				g_string_append_printf(expected, "exit=%u ", number);
			} else {
				put_file(fixture, name);
				g_string_append_printf(expected, "file=/%s ", name);
			}
		}
		g_assert_cmpstr(drain(fixture, 0), ==, expected->str);
		g_assert_cmpuint(room(fixture), ==, RING_BYTES);
	}
}

/* Events point into the ring, so the probes may not have a batch's records before the next refill.
 */
static void test_tail(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	struct stream *stream = &fixture->reader->stream;
	struct event *events;
	uint64_t delivered = 0;

	while (room(fixture))
		put_exit(fixture, 1);
	bpf_ring_reader_poll(fixture->reader, 0);
	for (uint32_t count; (count = stream->refill(stream, &events)); delivered += count) {
		uint64_t delivered_bytes = delivered * sizeof(struct record_header);

		g_assert_cmpuint(fixture->control->tail, <=, delivered_bytes);
		g_assert_cmpuint(delivered_bytes - fixture->control->tail, <=, RING_BYTES / 16);
	}
	g_assert_cmpuint(delivered * sizeof(struct record_header), ==, RING_BYTES);
}

static void test_uncommitted(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	put_exit(fixture, 1);

	struct claim outer = claim(fixture, NULL, 0);

	put_exit(fixture, 3);
	g_assert_cmpstr(drain(fixture, 0), ==, "10:exit=1 ");
	g_assert_true(fixture->reader->stream.stalled);
	g_assert_cmpstr(drain(fixture, NS_PER_MS), ==, "");
	commit(fixture, outer, RECORD_THREAD_EXIT, 2);
	/* However late the reader comes back, a record that is there by then is no loss. */
	g_assert_cmpstr(drain(fixture, 10 * NS_PER_S), ==, "20:exit=2 30:exit=3 ");
	g_assert_false(fixture->reader->stream.stalled);
}

static void test_stale_header(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	while (room(fixture))
		put_exit(fixture, 1);
	drain(fixture, 0);
	claim(fixture, NULL, 0);
	g_assert_cmpstr(drain(fixture, 0), ==, "");
	g_assert_true(fixture->reader->stream.stalled);
}

static void test_skipping(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	struct sched_switch_record body = { 0 };

	put_exit(fixture, 1);

	struct claim preempted = claim(fixture, NULL, 0);

	commit(fixture, claim(fixture, &body, sizeof(body)), RECORD_SWITCH, 3);
	put_file(fixture, "kept");
	drain(fixture, 0);
	drain(fixture, NS_PER_S);
	g_assert_cmpstr(drain(fixture, NS_PER_S + BPF_UNCOMMITTED_LIMIT_NS), ==, "");
	g_assert_true(fixture->reader->stream.stalled);
	g_assert_cmpstr(drain(fixture, NS_PER_S + BPF_UNCOMMITTED_LIMIT_NS + 1), ==, "10:loss ");
	g_assert_false(fixture->reader->stream.stalled);
	g_assert_cmpuint(fixture->control->mode, ==, RING_INTERRUPTED);

	commit(fixture, preempted, RECORD_THREAD_EXIT, 2);
	put_resume(fixture, 7);
	put_exit(fixture, 4);
	g_assert_cmpstr(drain(fixture, 2 * NS_PER_S), ==,
			"40:file=/kept 50:lost=2 50:current=7 60:exit=4 ");
}

/* A loss that is still going on is reported at once, but after the records that came before it. */
static void test_lasting_loss(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	put_exit(fixture, 1);
	drop(fixture, 5);
	g_assert_cmpstr(drain(fixture, 0), ==, "10:exit=1 20:loss ");
	drop(fixture, 3);
	g_assert_cmpstr(drain(fixture, 0), ==, "");
	g_assert_false(fixture->reader->has_resumed);
	put_resume(fixture, 7);
	g_assert_cmpstr(drain(fixture, 0), ==, "40:lost=8 40:current=7 ");
	g_assert_true(fixture->reader->has_resumed);
	g_assert_cmpuint(fixture->reader->load.syscall_events, ==, 8);
}

/* The governor must see a storm also while a blocked output keeps the events from being taken. */
static void test_loss_is_load(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	put_exit(fixture, 1);
	for (uint64_t polls = 1; polls <= 3; polls++) {
		drop(fixture, 1000);
		bpf_ring_reader_poll(fixture->reader, 0);
		g_assert_cmpuint(fixture->reader->load.syscall_events, ==, polls * 1000);
	}
}

static void test_loss_between_polls(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	fixture->rings.clock_offset_ns = 1000;
	drop(fixture, 5);
	put_resume(fixture, 7);
	put_exit(fixture, 1);
	drop(fixture, 1);
	g_assert_cmpstr(drain(fixture, 0), ==,
			"1010:loss 1020:lost=5 1020:current=7 1030:exit=1 1040:loss ");
}

static void test_resume_without_loss(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	put_resume(fixture, 7);
	g_assert_cmpstr(drain(fixture, 0), ==, "10:current=7 ");
	g_assert_false(fixture->reader->has_resumed);
}

static void put_switch(struct fixture *fixture, int32_t tid, uint64_t read_bytes)
{
	struct switch_usage_record record = { .sw = { tid, .sleep.syscall = ID_UNKNOWN_SYSCALL },
					      .usage.read_bytes = read_bytes };

	commit(fixture, claim(fixture, &record, sizeof(record)), RECORD_SWITCH_USAGE, 0);
}

static void test_only_the_last_usage(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	const int32_t colliding = 1 + G_N_ELEMENTS(fixture->reader->last_usages);
	struct comm_record exec = { 0 };

	put_switch(fixture, 1, 5);
	put_switch(fixture, 2, 6);
	put_switch(fixture, 1, 7);
	g_assert_cmpstr(drain(fixture, 0), ==,
			"10:switch 20:read2=6 20:switch 30:read1=7 30:switch ");
	put_switch(fixture, 1, 8);
	commit(fixture, claim(fixture, &exec, sizeof(exec)), RECORD_EXEC, 1);
	put_switch(fixture, 1, 9);
	put_switch(fixture, colliding, 1);
	g_assert_cmpstr(
		drain(fixture, 0), ==,
		"40:read1=8 40:switch 50:other 60:read1=9 60:switch 70:read257=1 70:switch ");
	put_switch(fixture, 1, 10);
	fixture->time_ns += 5 * NS_PER_MS;
	put_switch(fixture, 1, 11);
	g_assert_cmpstr(drain(fixture, 0), ==,
			"80:read1=10 80:switch 5000090:read1=11 5000090:switch ");
}

/* Through many batches and pages, 20 threads' last counts come, and few of the others. */
static void test_usage_is_rare(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	for (uint32_t lap = 1; lap <= 10; lap++) {
		for (uint32_t turn = 1; turn <= 1000; turn++)
			put_switch(fixture, 1 + (int32_t)turn % 20, lap * 1000 + turn);

		g_auto(GStrv) parts = g_strsplit(drain(fixture, 0), "read", 0);

		g_assert_cmpuint(g_strv_length(parts), ==, 1 + 20);
		for (uint32_t i = 1; i <= 20; i++)
			g_assert_cmpuint(atoi(strchr(parts[i], '=') + 1), ==, lap * 1000 + 980 + i);
	}
}

static void put_net_rx(struct fixture *fixture, enum record_type type, uint32_t arg, uint64_t ns)
{
	commit(fixture, claim(fixture, NULL, 0), type, arg);
	fixture->time_ns += ns - 10;
	commit(fixture, claim(fixture, NULL, 0), RECORD_IRQ_EXIT, NET_RX_ARG);
}

/* Neither a softirq that is no sample nor a sample that was held up stands for the untimed ones. */
static void test_untimed_softirqs(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	struct sched_switch_record record = { .untimed_softirqs = 7,
					      .sleep.syscall = ID_UNKNOWN_SYSCALL };

	put_net_rx(fixture, RECORD_SAMPLED_SOFTIRQ, 0, 100);
	put_net_rx(fixture, RECORD_IRQ_ENTER, NET_RX_ARG, 900);
	put_net_rx(fixture, RECORD_SAMPLED_SOFTIRQ, 5, NS_PER_MS);
	put_net_rx(fixture, RECORD_SAMPLED_SOFTIRQ, 6, 200);
	commit(fixture, claim(fixture, &record, sizeof(record)), RECORD_SWITCH, 0);
	g_assert_cmpstr(drain(fixture, 0), ==,
			"10:in 110:out 120:in 1020:out 1030:5x100 1030:in 1001030:out "
			"1001040:6x100 1001040:in 1001240:out 1001250:7x200 1001250:switch ");
}

/* Whether the probes are told to sample after so many softirqs in the 100 ms up to `end_ms`. */
static bool samples_after(struct fixture *fixture, uint32_t count, uint64_t end_ms)
{
	put_net_rx(fixture, RECORD_SAMPLED_SOFTIRQ, count - 1, 100);
	drain(fixture, (end_ms - 100) * NS_PER_MS);
	drain(fixture, end_ms * NS_PER_MS);
	return fixture->control->samples_softirqs;
}

static void test_only_many_softirqs_are_sampled(struct fixture *fixture,
						const void *data G_GNUC_UNUSED)
{
	g_assert_false(samples_after(fixture, 1900, 100));
	g_assert_true(samples_after(fixture, 2100, 200));
	g_assert_false(samples_after(fixture, 1900, 300));
	fixture->rings.times_each_softirq = true;
	g_assert_false(samples_after(fixture, 9000, 400));
}

/* Each row of the table gives an event, and its size leads to the next record. */
static void test_every_type(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	static const char zeroes[RECORD_LIMIT];

#define X(name, body, decoder, flags)                                               \
	commit(fixture, claim(fixture, zeroes, sizeof(struct body)), RECORD_##name, \
	       (flags)&RECORD_SIZE_IN_ARG ? sizeof(struct body) : 0);               \
	put_exit(fixture, 42);                                                      \
	g_assert_true(g_pattern_match_simple("*:* *:exit=42 ", drain(fixture, 0)));
	RECORD_TYPES(X)
#undef X
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
#define ADD(name, test) g_test_add("/bpf-ring/" name, struct fixture, NULL, set_up, test, tear_down)
	ADD("wrap", test_wrap);
	ADD("tail", test_tail);
	ADD("uncommitted", test_uncommitted);
	ADD("stale-header", test_stale_header);
	ADD("skipping", test_skipping);
	ADD("lasting-loss", test_lasting_loss);
	ADD("loss-is-load", test_loss_is_load);
	ADD("loss-between-polls", test_loss_between_polls);
	ADD("resume-without-loss", test_resume_without_loss);
	ADD("only-the-last-usage", test_only_the_last_usage);
	ADD("usage-is-rare", test_usage_is_rare);
	ADD("untimed-softirqs", test_untimed_softirqs);
	ADD("only-many-softirqs-are-sampled", test_only_many_softirqs_are_sampled);
	ADD("every-type", test_every_type);
	return g_test_run();
}

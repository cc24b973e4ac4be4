/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/bpf_ring_reader.h"

#include "base/clock.h"
#include "base/prefetch.h"
#include "ingest/bpf/bpf_decoders.h"
#include "ingest/bpf/failure_decoders.h"
#include "ingest/bpf/lock_decoders.h"
#include "ingest/bpf/memory_decoders.h"
#include "ingest/bpf/process_decoders.h"

#define BATCH_EVENTS 128
#define PREFETCH_BYTES 1024
/* A thread's counts are put off for at most this long. */
#define USAGE_WINDOW_NS 4000000
/* Looking ahead for later counts does not pay where so many other records lie between them. */
#define USAGE_GAP_RECORDS 64
/* A CPU's NET_RX softirqs are sampled while it has more than this many a second. */
#define SAMPLING_RATE 20000
#define SAMPLING_WINDOW_NS (20 * NS_PER_MS)

#define BODY_BYTES(body, flags, arg) ((flags)&RECORD_SIZE_IN_ARG ? (arg) : sizeof(struct body))

#define X(type, body, decoder, flags) \
	_Static_assert(sizeof(struct body) % 8 == 0, "struct " #body " would misalign the ring");
RECORD_TYPES(X)
#undef X

/*
 * These return the size of the record's body. It is a constant in each branch, so the CPU can load
 * the next header without waiting for this one.
 */
#define DECODE_AND_RETURN(body, decoder, flags)        \
	{                                              \
		if ((flags)&RECORD_IS_SYSCALL)         \
			reader->load.syscall_events++; \
		else                                   \
			reader->load.other_events++;   \
		decoder(reader, arg, data);            \
		return BODY_BYTES(body, flags, arg);   \
	}

static G_GNUC_NO_INLINE uint32_t decode_infrequent(struct bpf_ring_reader *reader,
						   enum record_type type, uint32_t arg,
						   const void *data)
{
	switch (type) {
#define X(name, body, decoder, flags)           \
	case RECORD_##name:                     \
		if ((flags)&RECORD_IS_FREQUENT) \
			break;                  \
		DECODE_AND_RETURN(body, decoder, flags)
		RECORD_TYPES(X)
#undef X
	case RECORD_TYPE_COUNT:
		break;
	}
	g_assert_not_reached();
}

static inline uint32_t decode_record(struct bpf_ring_reader *reader, enum record_type type,
				     uint32_t arg, const void *data)
{
#define X(name, body, decoder, flags)                            \
	if ((flags)&RECORD_IS_FREQUENT && type == RECORD_##name) \
	DECODE_AND_RETURN(body, decoder, flags)
	RECORD_TYPES(X)
#undef X
	return decode_infrequent(reader, type, arg, data);
}

static const struct {
	uint16_t bytes;
	uint16_t flags;
} record_types[] = {
#define X(name, body, decoder, flags) { sizeof(struct body), flags },
	RECORD_TYPES(X)
#undef X
};

static inline uint32_t body_bytes(enum record_type type, uint32_t arg)
{
	return record_types[type].flags & RECORD_SIZE_IN_ARG ? arg : record_types[type].bytes;
}

static G_GNUC_NO_INLINE uint32_t skip_record(struct bpf_ring_reader *reader, enum record_type type,
					     uint32_t arg, const void *data)
{
	if (type == RECORD_RESUME || record_types[type].flags & RECORD_IS_NAME)
		return decode_infrequent(reader, type, arg, data);
	reader->skipped++;
	return body_bytes(type, arg);
}

static inline const struct record_header *header_at(const struct bpf_ring_reader *reader,
						    uint64_t position)
{
	const struct bpf_rings *rings = reader->rings;
	uint64_t offset = position & (rings->ring_bytes - 1);
	const struct ring_chunk *chunk =
		&rings->chunks[(size_t)reader->cpu * rings->chunks_per_ring +
			       (offset >> CHUNK_SHIFT)];

	return (const struct record_header *)&chunk->bytes[offset & (CHUNK_BYTES - 1)];
}

static inline uint32_t tag_at(const struct bpf_ring_reader *reader, uint64_t position)
{
	return RECORD_TAG(position, reader->rings->tag_cookie) << 8;
}

/* RECORD_TYPE_COUNT or more if the record is not committed. Pairs with commit() in the probes. */
static inline uint32_t load_type(const struct record_header *header, uint32_t tag, uint32_t *arg)
{
	uint64_t word = __atomic_load_n(&header->word, __ATOMIC_ACQUIRE);

	*arg = word >> 32;
	return (uint32_t)word - tag;
}

static bool is_committed(const struct bpf_ring_reader *reader, uint64_t position)
{
	uint32_t arg;

	return load_type(header_at(reader, position), tag_at(reader, position), &arg) <
	       RECORD_TYPE_COUNT;
}

static inline struct last_usage *last_usage_of(struct bpf_ring_reader *reader, int32_t tid)
{
	return &reader->last_usages[(uint32_t)tid % G_N_ELEMENTS(reader->last_usages)];
}

/* It stops at an exec, since what a thread did before that belongs to the old program. */
static void scan_usages(struct bpf_ring_reader *reader, uint64_t position)
{
	uint64_t end_ns = header_at(reader, position)->time_ns + USAGE_WINDOW_NS;

	for (uint32_t gap = 0; position < reader->head && gap < USAGE_GAP_RECORDS; gap++) {
		const struct record_header *header = header_at(reader, position);
		uint32_t arg, type = load_type(header, tag_at(reader, position), &arg);

		if (type >= RECORD_TYPE_COUNT || type == RECORD_EXEC || header->time_ns > end_ns)
			break;
		if (type == RECORD_SWITCH_USAGE) {
			int32_t tid = ((const struct sched_switch_record *)(header + 1))->prev_tid;

			*last_usage_of(reader, tid) = (struct last_usage){ position, tid };
			gap = 0;
		}
		prefetch((const char *)header + PREFETCH_BYTES, 1);
		position += sizeof(*header) + body_bytes(type, arg);
	}
	reader->scanned_position = position;
}

bool bpf_ring_reader_has_later_usage(struct bpf_ring_reader *reader,
				     const struct switch_usage_record *record)
{
	/* read_page() has not yet moved the position on from its first record. */
	const char *first_body = (const char *)(header_at(reader, reader->position) + 1);
	uint64_t position = reader->position + ((const char *)record - first_body);
	const struct last_usage *last = last_usage_of(reader, record->sw.prev_tid);

	if (position >= reader->scanned_position)
		scan_usages(reader, position);
	return last->tid == record->sw.prev_tid && last->position > position;
}

/*
 * Decodes the records that start in the same TAG_BYTES of the ring as the next one: they are
 * contiguous and share a tag. False if it stopped early, at a full batch or an uncommitted record.
 */
static inline bool read_page(struct bpf_ring_reader *reader)
{
	const struct event *limit = reader->batch.limit - EVENTS_PER_RECORD;
	const uint64_t position = reader->position;
	const char *first = (const char *)header_at(reader, position), *at = first;
	const char *end = first + (MIN(reader->head, (position | (TAG_BYTES - 1)) + 1) - position);
	const uint32_t tag = tag_at(reader, position);
	const int64_t offset_ns = reader->rings->clock_offset_ns;

	while (at < end && reader->batch.end < limit) {
		const struct record_header *header = (const struct record_header *)at;
		uint32_t arg, type = load_type(header, tag, &arg);

		if (G_UNLIKELY(type >= RECORD_TYPE_COUNT)) {
			reader->stream.stalled = !reader->skipping;
			break;
		}
		prefetch(at + PREFETCH_BYTES, 1);
		reader->last_ns = header->time_ns + offset_ns;
		at += sizeof(*header);
		at += G_UNLIKELY(reader->skipping) ? skip_record(reader, type, arg, at)
						   : decode_record(reader, type, arg, at);
	}
	reader->position += at - first;
	return at >= end;
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct bpf_ring_reader *reader = (struct bpf_ring_reader *)stream;
	struct ring_control *control = &reader->rings->controls[reader->cpu];

	/*
	 * The last batch pointed into the ring until now. The tail is moved only in large steps or
	 * when the ring is empty, since each store costs the probes a cache miss.
	 */
	if (reader->position == reader->head
		    ? reader->position != control->tail
		    : reader->position - control->tail > reader->rings->ring_bytes / 16)
		__atomic_store_n(&control->tail, reader->position, __ATOMIC_RELEASE);
	event_buffer_reset(&reader->batch);
	stream->stalled = false;
	if (reader->skipping)
		begin_loss(reader, reader->last_ns);
	while (reader->position < reader->head && read_page(reader))
		continue;
	if (reader->position == reader->head && reader->lost_since_ns >= MAX(reader->last_ns, 1))
		begin_loss(reader, reader->lost_since_ns);
	*events = reader->batch.events;
	return event_buffer_count(&reader->batch);
}

static void decide_sampling(struct bpf_ring_reader *reader, struct ring_control *control,
			    uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - reader->net_rx.counted_ns;
	bool samples = !reader->rings->times_each_softirq &&
		       reader->net_rx.count > elapsed_ns / (NS_PER_S / SAMPLING_RATE);

	if (elapsed_ns < SAMPLING_WINDOW_NS)
		return;
	if (samples != control->samples_softirqs)
		__atomic_store_n(&control->samples_softirqs, samples, __ATOMIC_RELAXED);
	reader->net_rx.count = 0;
	reader->net_rx.counted_ns = now_ns;
}

void bpf_ring_reader_poll(struct bpf_ring_reader *reader, uint64_t now_ns)
{
	struct ring_control *control = &reader->rings->controls[reader->cpu];
	/* Loaded before the head: if the loss ends in between, its RECORD_RESUME is read too. */
	uint64_t lost_since_ns = __atomic_load_n(&control->lost_since_ns, __ATOMIC_ACQUIRE);
	uint64_t lost = __atomic_load_n(&control->lost, __ATOMIC_RELAXED);
	uint64_t cost_ns = __atomic_load_n(&control->cost_ns, __ATOMIC_RELAXED);

	/* Counted here, so that a storm is shed even while nobody takes the stream's events. */
	reader->load.syscall_events += lost >= reader->lost ? lost - reader->lost : lost;
	reader->lost = lost;
	reader->load.other_ns += cost_ns - MIN(reader->cost_ns, cost_ns);
	reader->cost_ns = cost_ns;
	decide_sampling(reader, control, now_ns);
	reader->lost_since_ns = lost_since_ns ? lost_since_ns + reader->rings->clock_offset_ns : 0;
	reader->head = __atomic_load_n(&control->head, __ATOMIC_ACQUIRE);
	if (!reader->stream.stalled || reader->position != reader->uncommitted_position) {
		reader->uncommitted_position = reader->position;
		reader->uncommitted_since_ns = now_ns;
	} else if (now_ns - reader->uncommitted_since_ns > BPF_UNCOMMITTED_LIMIT_NS &&
		   !is_committed(reader, reader->position)) {
		reader->skipping = true;
		__atomic_store_n(&control->mode, RING_INTERRUPTED, __ATOMIC_RELAXED);
	}
}

struct bpf_ring_reader *bpf_ring_reader_new(struct bpf_rings *rings, uint16_t cpu)
{
	struct bpf_ring_reader *reader = g_new0(struct bpf_ring_reader, 1);

	reader->stream = (struct stream){ .refill = refill, .rank = RANK_KERNEL(cpu) };
	reader->rings = rings;
	reader->cpu = cpu;
	event_buffer_reserve(&reader->batch, BATCH_EVENTS);
	return reader;
}

void bpf_ring_reader_free(struct bpf_ring_reader *reader)
{
	event_buffer_clear(&reader->batch);
	g_free(reader);
}

void bpf_queue_listed_task(const struct bpf_rings *rings, struct event_queue *queue,
			   uint64_t time_ns, const struct task_info_record *record)
{
	struct event *event = event_queue_push(queue, EVENT_THREAD, time_ns);
	struct task_info *info = describe_task(rings, queue->buffer, record);

	info->state = task_state_of(record->state);
	info->call = (struct call){ .id = record->sleep.syscall,
				    .has_args = true,
				    .args = { 0, record->sleep.args[0], record->sleep.args[1] } };
	if (record->sleep.file_mode)
		info->file_kind = file_kind_of(record->sleep.file_mode);
	event->thread = info;
	if (record->kernel)
		return;
	event = event_queue_push(queue, EVENT_USAGE, time_ns);
	event->usage = describe_usage(rings, queue->buffer, record->tid, &record->usage);
}

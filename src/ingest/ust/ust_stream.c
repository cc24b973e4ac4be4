/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_stream.h"

#include "base/clock.h"

#define BATCH 128
#define FIRST_CAPACITY 16384 /* small enough to stay in the cache between copying and decoding */
#define PACKET_START_SIZE 256
#define DEFAULT_EVENT_BYTES 64
#define DISCARD_LIMIT (UINT64_C(1) << 31) /* in one packet; a larger count is corrupt */

/* A ring's losses are known only in bytes. */
static uint64_t estimate_events(const struct ust_stream *stream, uint64_t bytes)
{
	double event_bytes = stream->read_events ? (double)stream->read_bytes / stream->read_events
						 : DEFAULT_EVENT_BYTES;

	return MAX(1, (uint64_t)(bytes / event_bytes));
}

static void fail(struct ust_stream *stream, enum ctf_status status)
{
	g_set_error(&stream->error, TRACETOP_ERROR, ERROR_FAILED, "it is corrupt (%s)",
		    status == CTF_UNKNOWN ? "an event of no known kind" : "a damaged event");
}

static inline uint64_t event_time(const struct ust_stream *stream, const struct ust_class *class)
{
	const struct ust_stream_context *context = stream->context;
	uint64_t time_ns = ctf_clock_ns(&stream->trace->clock, stream->cursor.clock);
	uint32_t namespace = ctf_int(&context->record, &class->time_ns, 0);

	if (G_UNLIKELY(namespace && namespace != context->time_ns)) {
		int32_t pid = ctf_int(&context->record, &class->contexts.vpid, ID_UNKNOWN);

		time_ns = ust_clocks_convert(context->clocks, namespace, pid, time_ns,
					     stream->copied_ns, context->until_ns - 1);
	}
	/* An impossible time would hold up the events behind it, or hide this one. */
	if (G_UNLIKELY(time_ns > stream->copied_ns || time_ns < context->earliest_ns))
		return MIN(stream->copied_ns, context->until_ns - 1);
	return time_ns;
}

static inline bool make_event(struct ust_stream *stream, struct event *event)
{
	const struct ust_stream_context *context = stream->context;
	const struct ust_class *class = context->record.class->user;
	uint64_t time_ns = event_time(stream, class);
	bool counted = class->wanted && time_ns >= context->from_ns && time_ns < context->until_ns;

	if (G_UNLIKELY(!counted && !class->locates_binary))
		return false;
	event->time_ns = time_ns;
	event->flags = counted ? 0 : EVENT_UNCOUNTED;
	event->cpu = stream->cpu;
	event->name = class->name;
	ctf_ust_fill(&class->contexts, &context->record, context->pid_ns, event);
	return true;
}

/* Decodes until the batch is full or the chunk has no further whole event. */
static uint32_t decode(struct ust_stream *stream, enum ctf_status *status)
{
	struct ctf_cursor *cursor = &stream->cursor;
	size_t start = cursor->at;
	uint32_t count = 0;

	*status = CTF_END;
	while (count < BATCH && cursor->at < cursor->end &&
	       (*status = ctf_next(stream->class, cursor, &stream->context->record)) == CTF_OK) {
		count += make_event(stream, &stream->events[count]);
		stream->read_events++;
	}
	stream->read_bytes += cursor->at - start;
	if (*status == CTF_OK)
		*status = CTF_END;
	return count;
}

static void finish_packet(struct ust_stream *stream)
{
	uint8_t start[PACKET_START_SIZE + CTF_SLACK] = { 0 };
	struct ctf_packet packet;
	struct ctf_cursor cursor;
	uint64_t count;

	if (!ust_ring_next_packet(&stream->ring, start, PACKET_START_SIZE) ||
	    ctf_packet_open(stream->trace, start, PACKET_START_SIZE, &packet, &cursor) != CTF_OK ||
	    !ctf_packet_has(&packet, CTF_DISCARDED))
		return;
	count = packet.fields[CTF_DISCARDED] - stream->discarded;
	stream->discarded = packet.fields[CTF_DISCARDED];
	if (count < DISCARD_LIMIT) {
		stream->dropped += count;
		stream->context->discarded += count;
	}
}

/* Advances the ring by the used part of the chunk. The rest will be copied again. */
static void release_chunk(struct ust_stream *stream)
{
	bool finished = stream->chunk.last && stream->cursor.at == stream->cursor.end;

	stream->ring.offset += stream->cursor.at;
	stream->cursor.at = stream->cursor.end = 0;
	stream->chunk = (struct ust_chunk){ 0 };
	if (finished)
		finish_packet(stream);
}

static bool open_chunk(struct ust_stream *stream)
{
	struct ctf_cursor *cursor = &stream->cursor;
	struct ctf_packet packet;

	stream->copied_ns = clock_now_ns();
	if (stream->ring.offset) {
		cursor->data = stream->buffer;
		cursor->end = stream->chunk.size;
		cursor->origin = stream->ring.offset;
		return true;
	}
	if (ctf_packet_open(stream->trace, stream->buffer, stream->chunk.size, &packet, cursor) !=
		    CTF_OK ||
	    !cursor->at)
		return error_set(&stream->error, ERROR_FAILED, "it is corrupt (a damaged packet)");
	stream->class = packet.stream;
	return true;
}

static bool next_chunk(struct ust_stream *stream)
{
	bool copied;

	guarded_mmap_enter(&stream->mapping);
	release_chunk(stream);
	copied = ust_ring_copy(&stream->ring, stream->buffer, stream->capacity, &stream->chunk,
			       &stream->error);
	return guarded_mmap_leave(&stream->mapping, &stream->error) && copied &&
	       (stream->chunk.size || stream->chunk.last) && open_chunk(stream);
}

static void set_capacity(struct ust_stream *stream, size_t capacity)
{
	g_free(stream->buffer);
	stream->buffer = g_malloc0(capacity + CTF_SLACK);
	stream->capacity = capacity;
}

static uint32_t read_batch(struct ust_stream *stream)
{
	if (!stream->buffer)
		set_capacity(stream, FIRST_CAPACITY);
	do {
		enum ctf_status status;
		uint32_t count = decode(stream, &status);

		if (count)
			return count;
		if (status != CTF_END && (status != CTF_SHORT || !stream->chunk.partial)) {
			fail(stream, status);
			break;
		}
		if (status == CTF_SHORT && !stream->cursor.at)
			set_capacity(stream, stream->capacity * 4);
	} while (next_chunk(stream));
	return 0;
}

static bool has_unread(const struct ust_stream *stream)
{
	return !stream->error &&
	       stream->ring.committed_end > stream->ring.base + stream->ring.offset;
}

static uint32_t refill(struct stream *base, struct event **events)
{
	struct ust_stream *stream = (struct ust_stream *)base;
	uint32_t count = 0;

	if (stream->idle)
		return 0;
	if (!stream->events)
		stream->events = g_new0(struct event, BATCH);
	*events = stream->events;
	/* The estimate needs the mean size of an event, so it waits until some have been read. */
	if (stream->ring.lost_bytes && (stream->read_events || !has_unread(stream))) {
		uint64_t lost = estimate_events(stream, stream->ring.lost_bytes);

		stream->ring.lost_bytes = 0;
		stream->dropped += lost;
		stream->context->overwritten += lost;
	}
	if (!stream->dropped && !stream->error)
		count = read_batch(stream);
	/* Writers have overwritten the rest, and after the end no refresh will count that. */
	if (!count && !stream->dropped && has_unread(stream) &&
	    stream->complete_ns >= stream->context->until_ns) {
		stream->ring.lost_bytes +=
			stream->ring.committed_end - stream->ring.base - stream->ring.offset;
		stream->ring.committed_end = stream->ring.base + stream->ring.offset;
		return refill(base, events);
	}
	if (!count && stream->dropped) {
		/* Stamped as early as the merge allows. */
		stream->events[count++] =
			(struct event){ .time_ns = MAX(base->last_ns, stream->context->from_ns),
					.type = EVENT_DROPPED,
					.flags = EVENT_UNCOUNTED,
					.cpu = stream->cpu,
					.value = stream->dropped };
		stream->dropped = 0;
	}
	stream->idle = !count && !stream->ring.lost_bytes;
	return count;
}

void ust_stream_refresh(struct ust_stream *stream, uint64_t now_ns)
{
	struct ust_ring *ring = &stream->ring;

	if (stream->error || stream->abandoned)
		return;
	guarded_mmap_enter(&stream->mapping);
	/* A refresh may skip past the chunk. Its decoded events stay valid in the buffer. */
	release_chunk(stream);
	ust_ring_refresh(ring, &stream->error);
	guarded_mmap_leave(&stream->mapping, &stream->error);
	if (ring->committed_end >= stream->pending_end) {
		stream->complete_ns =
			ring->committed_end >= ring->producer ? now_ns : stream->pending_ns;
		stream->pending_end = ring->producer;
		stream->pending_ns = now_ns;
	}
	stream->idle &= !has_unread(stream) && !ring->lost_bytes;
}

void ust_stream_abandon(struct ust_stream *stream)
{
	stream->abandoned = true;
	stream->idle = false;
	stream->dropped +=
		estimate_events(stream, stream->ring.producer - stream->ring.committed_end);
}

struct ust_stream *ust_stream_new(struct guarded_mmap *mapping, uint16_t cpu,
				  struct ust_stream_context *context, const struct ctf_trace *trace,
				  GError **error)
{
	struct ust_stream *stream;
	struct ust_ring ring;
	bool attached;

	guarded_mmap_enter(mapping);
	attached = ust_ring_attach(&ring, mapping->memory, mapping->size, error);
	if (!guarded_mmap_leave(mapping, error) || !attached)
		return NULL;
	stream = g_new(struct ust_stream, 1);
	*stream = (struct ust_stream){
		.stream = { .refill = refill, .rank = RANK_APP(cpu) },
		.context = context,
		.trace = trace,
		.mapping = *mapping,
		.ring = ring,
		.cpu = cpu,
		.idle = true,
	};
	return stream;
}

void ust_stream_free(struct ust_stream *stream)
{
	g_clear_error(&stream->error);
	g_free(stream->buffer);
	g_free(stream->events);
	g_free(stream);
}

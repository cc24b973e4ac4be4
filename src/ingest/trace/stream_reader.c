/* SPDX-License-Identifier: MIT */
#include "ingest/trace/stream_reader.h"

#include <string.h>

#include "base/prefetch.h"
#include "ingest/trace/readahead.h"
#include "event/event_layout_unpack.h"
#include "ingest/trace/recording_finder.h"

#define READ_BYTES (64 << 10)

#define CUT_SHORT "is cut short"
#define DAMAGED "is damaged"

void reel_init(struct reel *reel, char *path, uint16_t cpu)
{
	*reel = (struct reel){ .path = path, .cpu = cpu };
}

static void drop_buffer(struct reel *reel, struct batch *batch)
{
	if (reel->buffer_used) {
		g_ptr_array_add(batch->spent, reel->buffer);
		batch->spent_bytes += reel->buffer_end - reel->buffer;
	} else {
		g_free(reel->buffer);
	}
	reel->buffer_used = false;
}

void reel_clear(struct reel *reel, struct batch *batch)
{
	g_free(reel->path);
	drop_buffer(reel, batch);
}

static bool stop(struct reel *reel, const char *damage)
{
	reel->ended = true;
	reel->damage = reel->damage ? reel->damage : damage;
	reel->at = reel->content_end;
	return false;
}

/* Tries to have `size` bytes of the next packet in the buffer, and returns how many there are. */
static size_t want(struct reel *reel, struct batch *batch, size_t size)
{
	size_t held = reel->buffer ? reel->buffer_end - reel->next_packet : 0;
	gssize done;

	if (held >= size)
		return held;
	size = MAX(size, READ_BYTES);
	drop_buffer(reel, batch);
	reel->buffer = g_malloc(size + LAYOUT_SLACK_BYTES);
	done = shelf_read(reel->path, reel->buffer, size, reel->offset);
	if (done < 0)
		reel->damage = "cannot be read";
	held = MAX(done, 0);
	memset(reel->buffer + held, 0, LAYOUT_SLACK_BYTES);
	reel->at = reel->content_end = reel->next_packet = reel->buffer;
	reel->buffer_end = reel->buffer + held;
	return held;
}

static bool open_packet(struct reel *reel, struct batch *batch)
{
	struct packet_head head;
	size_t held, size, content;

	if (reel->ended || reel->damage)
		return stop(reel, NULL);
	held = want(reel, batch, sizeof(head));
	if (held < sizeof(head))
		return stop(reel, held || !reel->offset ? CUT_SHORT : NULL);
	memcpy(&head, reel->next_packet, sizeof(head));
	if (head.magic != FORMAT_MAGIC || head.cpu != reel->cpu ||
	    head.packet_bits / 8 > PACKET_LIMIT_BYTES || head.content_bits > head.packet_bits ||
	    head.content_bits / 8 < sizeof(head) || head.begin_ns < reel->time_ns ||
	    head.end_ns < head.begin_ns || head.end_ns > INT64_MAX)
		return stop(reel, DAMAGED);
	size = head.packet_bits / 8;
	content = head.content_bits / 8;
	held = want(reel, batch, size);
	if (held < sizeof(head))
		return stop(reel, CUT_SHORT);
	if (held < size)
		reel->damage = CUT_SHORT;
	reel->at = reel->next_packet + sizeof(head);
	reel->content_end = reel->next_packet + MIN(content, held);
	reel->next_packet += MIN(size, held);
	reel->offset += size;
	reel->time_ns = head.begin_ns;
	reel->end_ns = head.end_ns;
	return true;
}

static inline bool reach_event(struct reel *reel, struct batch *batch)
{
	while (G_UNLIKELY(reel->at == reel->content_end))
		if (!open_packet(reel, batch))
			return false;
	return G_LIKELY(reel->content_end - reel->at >= (ptrdiff_t)sizeof(struct event_head)) ||
	       stop(reel, DAMAGED);
}

bool reel_peek(struct reel *reel, struct batch *batch, uint32_t *number)
{
	struct event_head head;

	if (!reach_event(reel, batch))
		return false;
	memcpy(&head, reel->at, sizeof(head));
	*number = head.sequence;
	return true;
}

static const uint8_t *read_payload(const struct event_class *class, const uint8_t *at,
				   const uint8_t *end, struct event *event)
{
	struct payload_head head;

	if (end - at < (ptrdiff_t)sizeof(head))
		return NULL;
	memcpy(&head, at, sizeof(head));
	at += sizeof(head);
	if (head.size > end - at || head.name >= EVENT_ID_LIMIT)
		return NULL;
	event->name = head.name;
	if (class->payload == PAYLOAD_FIELDS)
		event->payload = (typeof(event->payload)){ &class->shape.decoder, at, head.size };
	else
		memset(&event->payload, 0, sizeof(event->payload));
	return at + head.size;
}

/* Returns the end of the event, or NULL if it is damaged. */
UNROLLED const uint8_t *read_body(const struct event_class *class, const uint8_t *at,
				  const uint8_t *end, uint8_t marks, struct batch *batch,
				  uint32_t slot, bool *used)
{
	struct event *event = &batch->events[slot];

	at = layout_unpack(class->layout, class->syscall, at, end, marks, event, batch->spent,
			   used);
	if (G_LIKELY(!class->padding && !class->payload) || !at)
		return at;
	if (end - at < class->padding)
		return NULL;
	at += class->padding;
	*used |= class->payload != PAYLOAD_NONE;
	return class->payload ? read_payload(class, at, end, event) : at;
}

static void mark_slot(struct batch *batch, uint32_t slot, enum layout_id layout, uint8_t marks)
{
	struct event *event = &batch->events[slot];

	event->flags = marks & MARK_UNCOUNTED ? EVENT_UNCOUNTED : 0;
	if (marks & MARK_NO_CPU)
		event->cpu = EVENT_NO_CPU;
	if (marks & MARK_SCENE)
		batch->slots[slot] = SLOT_SCENE;
	else if (layout <= LAYOUT_CPU && layout != LAYOUT_OTHER)
		batch->slots[slot] = SLOT_SPECIAL;
	batch->special_count += batch->slots[slot] != SLOT_PLAIN;
}

/* Returns whether the batch may have room for the next packet's events. */
static bool fill_from_packet(struct reel *reel, struct batch *batch)
{
	const uint8_t *at = reel->at, *end = reel->content_end;
	const uint32_t first = batch->first;
	const uint16_t cpu = reel->cpu;
	uint64_t time_ns = reel->time_ns;
	uint32_t slot = 0, count = 0;

	for (struct event_head head; at != end; count++) {
		/* The buffer has room past its end, and a body that ends there is refused. */
		memcpy(&head, at, sizeof(head));
		slot = head.sequence - first;
		if (G_UNLIKELY(slot >= BATCH_EVENTS || batch->slots[slot] ||
			       head.class_id >= batch->class_count))
			break;

		prefetch_owned((char *)&batch->events[slot] + READAHEAD_BYTES,
			       sizeof(struct event));

		struct event *event = &batch->events[slot];

		event->type = event->flags = 0;
		event->cpu = cpu;
		event->name = 0;
		event->payload.decoder = NULL;

		const struct event_class *class = batch->classes[head.class_id];
		const uint8_t *next = read_body(class, at + sizeof(head), end, head.marks, batch,
						slot, &reel->buffer_used);
		uint64_t next_ns = time_ns + (uint32_t)(head.time_ns - time_ns);

		if (G_UNLIKELY(!next || next_ns > reel->end_ns))
			break;
		at = next;
		batch->events[slot].time_ns = time_ns = next_ns;
		batch->slots[slot] = SLOT_PLAIN;
		if (G_UNLIKELY(head.marks & (MARK_NULL - 1) || class->layout <= LAYOUT_CPU))
			mark_slot(batch, slot, class->layout, head.marks);
	}
	batch->count += count;
	reel->at = at;
	reel->time_ns = time_ns;
	if (at != end && (slot < BATCH_EVENTS || slot > INT32_MAX))
		stop(reel, DAMAGED);
	return at == end;
}

void reel_fill(struct reel *reel, struct batch *batch)
{
	while (reach_event(reel, batch) && fill_from_packet(reel, batch))
		continue;
}

/* SPDX-License-Identifier: MIT */
#include "ingest/trace/recording_stream.h"

#define CUT_SHORT "is cut short"
#define DAMAGED "is damaged"

void recording_stream_init(struct recording_stream *stream, char *path,
			   struct compressed_file *compressed, uint64_t size, uint16_t cpu)
{
	*stream = (struct recording_stream){
		.reader = { .path = path,
			    .compressed = compressed,
			    .file_size = size,
			    .read_size = PACKET_WINDOW_BYTES },
		.path = path,
		.cpu = cpu,
	};
}

void recording_stream_clear(struct recording_stream *stream, struct event_buffer *buffer)
{
	packet_reader_drop_window(&stream->reader, buffer);
	if (stream->reader.compressed)
		compressed_file_drop_cache(stream->reader.compressed);
	g_free(stream->path);
}

/* Leaves the rest of the open packet unread. */
static void note_damage(struct recording_stream *stream, const char *damage)
{
	stream->damage = stream->reader.read_errno ? "cannot be read" : stream->damage ?: damage;
	stream->reader.cursor.at = stream->reader.cursor.end;
	if (!stream->gap_to_ns)
		stream->gap_from_ns = stream->time_ns;
	stream->gap_to_ns = UINT64_MAX;
}

static bool is_plausible(const struct recording_stream *stream, const uint64_t *fields)
{
	return fields[CTF_CPU_ID] == stream->cpu &&
	       fields[CTF_PACKET_SIZE] / 8 <= PACKET_LIMIT_BYTES &&
	       fields[CTF_BEGIN_TIME] >= stream->time_ns &&
	       fields[CTF_END_TIME] >= fields[CTF_BEGIN_TIME] && fields[CTF_END_TIME] <= INT64_MAX;
}

/* Brings the whole of the next good packet into the window. */
static bool open_packet(struct recording_stream *stream, struct recording_batch *batch)
{
	struct packet_reader *reader = &stream->reader;
	struct ctf_packet packet;

	for (;;) {
		enum ctf_status status;

		reader->packet_at = reader->packet_end;
		if (reader->packet_at >= reader->file_size) {
			if (!stream->ended &&
			    (!reader->file_size || reader->packet_at > reader->file_size))
				note_damage(stream, CUT_SHORT);
			stream->ended = true;
			return false;
		}
		status = packet_reader_open(reader, batch->rules->trace, batch->buffer, &packet,
					    &reader->cursor);
		if (status == CTF_OK && is_plausible(stream, packet.fields))
			break;
		note_damage(stream, status == CTF_SHORT ? CUT_SHORT : DAMAGED);
		reader->packet_end = (reader->packet_at | (PACKET_BYTES - 1)) + 1;
	}
	while (packet_reader_slide(reader, batch->buffer))
		continue;
	if (reader->packet_end > reader->file_size && !stream->damage)
		stream->damage = CUT_SHORT;
	stream->time_ns = packet.fields[CTF_BEGIN_TIME];
	stream->end_ns = packet.fields[CTF_END_TIME];
	if (stream->gap_to_ns == UINT64_MAX)
		stream->gap_to_ns = MAX(stream->time_ns, 1);
	return true;
}

static inline bool reach_event(struct recording_stream *stream, struct recording_batch *batch)
{
	const struct ctf_cursor *cursor = &stream->reader.cursor;

	while (G_UNLIKELY(cursor->end - cursor->at < sizeof(struct event_head))) {
		if (cursor->at != cursor->end)
			note_damage(stream, DAMAGED);
		if (!open_packet(stream, batch))
			return false;
	}
	return true;
}

bool recording_stream_peek(struct recording_stream *stream, struct recording_batch *batch,
			   uint32_t *number)
{
	struct event_head head;

	if (!reach_event(stream, batch))
		return false;
	memcpy(&head, stream->reader.cursor.data + stream->reader.cursor.at, sizeof(head));
	*number = head.sequence;
	return true;
}

void recording_stream_check_overdue(struct recording_stream *stream, uint64_t time_ns)
{
	const struct ctf_cursor *cursor = &stream->reader.cursor;
	struct event_head head;

	if (cursor->end - cursor->at < sizeof(head))
		return;
	memcpy(&head, cursor->data + cursor->at, sizeof(head));
	if (stream->time_ns + (uint32_t)(head.time_ns - stream->time_ns) < time_ns)
		note_damage(stream, DAMAGED);
}

/* The payload's size is in front of it, so its fields need not be walked. */
static const uint8_t *read_payload(const struct event_class *class, const uint8_t *at,
				   const uint8_t *end, struct event *event)
{
	struct payload_head head;

	memcpy(&head, at - sizeof(head), sizeof(head));
	if (head.size > end - at || head.name >= EVENT_ID_LIMIT)
		return NULL;
	event->name = head.name;
	if (class->payload == PAYLOAD_FIELDS)
		event->payload = (typeof(event->payload)){ &class->schema.decoder, at, head.size };
	else
		memset(&event->payload, 0, sizeof(event->payload));
	return at + head.size;
}

/* Finishes an event that has a payload, marks or a special action. Returns its end, or NULL. */
static G_GNUC_NO_INLINE const uint8_t *finish_special(struct recording_batch *batch,
						      const struct recording_rule *rule,
						      struct event *event, uint8_t marks,
						      const uint8_t *at, const uint8_t *end)
{
	uint8_t action = rule->action | (marks & MARK_STATEDUMP ? REPLAY_STATEDUMP : 0);

	if (rule->has_payload && !(at = read_payload(rule->annotation, at, end, event)))
		action = REPLAY_NOTHING;
	event->flags = marks & MARK_UNCOUNTED ? EVENT_UNCOUNTED : 0;
	if (marks & MARK_NO_CPU)
		event->cpu = EVENT_NO_CPU;
	batch->actions[event - batch->buffer->events] = action;
	batch->has_special |= action != REPLAY_PASS;
	return at;
}

static inline void start_event(struct event *event, const struct recording_rule *rule,
			       uint64_t time_ns, uint16_t cpu)
{
	prefetch_owned((char *)event + READAHEAD_PREFETCH_BYTES, sizeof(*event));
	event->time_ns = time_ns;
	event->type = rule->type;
	event->flags = 0;
	event->cpu = cpu;
	event->name = 0;
	event->payload.decoder = NULL;
}

/* Returns whether the batch may have room for the next packet's events. */
static G_GNUC_NO_INLINE bool fill_from_packet(struct recording_stream *stream,
					      struct recording_batch *batch)
{
	struct ctf_cursor *cursor = &stream->reader.cursor;
	const uint8_t *at = cursor->data + cursor->at, *end = cursor->data + cursor->end;
	const struct recording_rule *rules = batch->rules->by_id;
	const uint32_t rule_count = batch->rules->count;
	struct event *events = batch->buffer->events;
	uint64_t time_ns = stream->time_ns;
	uint32_t slot = 0;

	/* The window has slack after its end, and fields that end there are refused. */
	for (const uint8_t *next; at != end; at = next) {
		const struct event_head *head = (const struct event_head *)at;

		slot = head->sequence - batch->first;
		if (G_UNLIKELY(slot >= BATCH_EVENTS || batch->actions[slot] ||
			       head->class_id >= rule_count))
			break;

		const struct recording_rule *rule = &rules[head->class_id];
		const uint8_t *fields = at + sizeof(*head);
		struct event *event = &events[slot];

		time_ns += (uint32_t)(head->time_ns - time_ns);
		if (G_UNLIKELY(time_ns > stream->end_ns))
			break;
		start_event(event, rule, time_ns, stream->cpu);
		if (G_LIKELY(end - fields >= (int64_t)rule->size)) {
			next = fields + rule->size;
			if (G_UNLIKELY(!copy_plan_run(&rule->plan, fields, head->marks, event)))
				break;
		} else if (!(next = recording_rule_decode(batch->rules, rule, fields, end,
							  head->marks, event, batch->buffer))) {
			break;
		}
		batch->actions[slot] = REPLAY_PASS;
		if (G_UNLIKELY((head->marks & (MARK_NULL - 1)) | rule->is_special) &&
		    !(next = finish_special(batch, rule, event, head->marks, next, end)))
			break;
	}
	stream->reader.window_used |= at != cursor->data + cursor->at;
	cursor->at = at - cursor->data;
	/* Only an event that belongs to a later batch is a good reason to stop. */
	if (at == end || (slot >= BATCH_EVENTS && slot <= INT32_MAX)) {
		stream->time_ns = time_ns;
		return at == end;
	}
	note_damage(stream, DAMAGED);
	return true;
}

void recording_stream_fill(struct recording_stream *stream, struct recording_batch *batch)
{
	while (reach_event(stream, batch) && fill_from_packet(stream, batch))
		continue;
}

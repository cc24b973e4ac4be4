/* SPDX-License-Identifier: MIT */
#include "export/record/encoder.h"

#include <string.h>

#include "event/event_classes.h"
#include "event/recording_frames.h"
#include "export/record/compressor.h"
#include "export/record/lttng_compat_fields.h"

#define BUFFER_BYTES (16 * PACKET_BYTES)
/* Longer frames compress better, so the CPUs share this much memory for theirs. */
#define ALL_FRAMES_BYTES (8 << 20)

/*
 * One CPU's packets that are not yet final on disk. The last is open: a flush writes it as it is,
 * and the next writes it again in the same place, so a quiet CPU takes little room. A compressed
 * file can only grow, so there a flush ends the packet, whose padding compresses to nothing.
 */
struct packet_writer {
	uint8_t *buffer;
	uint32_t capacity;
	uint32_t packet; /* where the open packet starts */
	uint32_t packet_end;
	uint32_t used;
	uint64_t offset; /* of the buffer in the file */
	uint64_t last_ns;
	struct packet_head head;
};

struct encoder {
	struct folder *folder;
	struct compressor *compressor; /* NULL for a plain recording */
	struct event_classes *classes;
	struct recording_env env;
	uint32_t classes_written;
	GError *failure;
	uint64_t payloads_left_out;

	uint32_t sequence;
	uint64_t segments;
	uint64_t segment_ns;
	uint64_t segment_bytes; /* on disk, and in the buffers */
	uint64_t segment_limit;
	bool segment_flushed;
	uint32_t buffer_bytes; /* how much of one CPU's packets is written at once */
	uint32_t writer_count;
	struct packet_writer *writers; /* by CPU; one without a buffer has had no event */

	GString *schema;
	GString *values;
	struct field fields[FIELD_LIMIT];
	uint8_t record[sizeof(struct event_head) + LAYOUT_LIMIT_BYTES];
};

static void write_metadata(struct encoder *encoder, const struct statedump *statedump)
{
	const char *host = statedump ? statedump_name(statedump, NAME_HOST, 0) : NULL;
	g_autoptr(GString) text = NULL;
	const GString *stored;

	if (host)
		g_strlcpy(encoder->env.host, host, sizeof(encoder->env.host));
	if (statedump && !encoder->env.wall_offset_ns)
		encoder->env.wall_offset_ns = statedump_wall_offset_ns(statedump);
	text = event_classes_metadata(encoder->classes, &encoder->env);
	stored = encoder->compressor ? compressor_run(encoder->compressor, text->str, text->len,
						      &encoder->failure)
				     : text;
	if (stored && folder_set_metadata(encoder->folder, stored, &encoder->failure))
		encoder->classes_written = event_classes_count(encoder->classes);
}

struct encoder *encoder_new(struct folder *folder, const char *run, GError **error)
{
	struct encoder *encoder = g_new0(struct encoder, 1);

	encoder->folder = folder;
	encoder->compressor = folder_is_compressed(folder) ? compressor_new() : NULL;
	encoder->buffer_bytes = BUFFER_BYTES;
	encoder->classes = event_classes_new();
	encoder->schema = g_string_new(NULL);
	encoder->values = g_string_new(NULL);
	g_strlcpy(encoder->env.run, run, sizeof(encoder->env.run));
	write_metadata(encoder, NULL);
	if (!encoder->failure)
		return encoder;
	g_propagate_error(error, g_steal_pointer(&encoder->failure));
	encoder_free(encoder);
	return NULL;
}

void encoder_free(struct encoder *encoder)
{
	if (!encoder)
		return;
	for (uint32_t cpu = 0; cpu < encoder->writer_count; cpu++)
		g_free(encoder->writers[cpu].buffer);
	g_free(encoder->writers);
	folder_close(encoder->folder);
	compressor_free(encoder->compressor);
	event_classes_free(encoder->classes);
	g_string_free(encoder->schema, TRUE);
	g_string_free(encoder->values, TRUE);
	g_clear_error(&encoder->failure);
	g_free(encoder);
}

const char *encoder_path(const struct encoder *encoder)
{
	return folder_path(encoder->folder);
}

const GError *encoder_failure(const struct encoder *encoder)
{
	return encoder->failure;
}

uint64_t encoder_payloads_left_out(const struct encoder *encoder)
{
	return encoder->payloads_left_out;
}

/* Unless the packet fits in `buffer_bytes`, it must be the first in the buffer. */
static void open_packet(struct encoder *encoder, struct packet_writer *writer, uint64_t time_ns,
			uint32_t size)
{
	writer->packet = writer->packet_end;
	writer->packet_end += size;
	writer->used = writer->packet + sizeof(writer->head);
	if (writer->packet_end > writer->capacity) {
		writer->capacity = MAX(writer->packet_end, encoder->buffer_bytes);
		writer->buffer = g_realloc(writer->buffer, writer->capacity);
	}
	writer->head.begin_ns = writer->last_ns = time_ns;
	writer->head.packet_bits = (uint64_t)size * 8;
	encoder->segment_bytes += size;
}

static void seal_packet(struct packet_writer *writer, uint64_t time_ns)
{
	writer->head.end_ns = MAX(time_ns, writer->last_ns);
	writer->head.content_bits = (uint64_t)(writer->used - writer->packet) * 8;
	memcpy(writer->buffer + writer->packet, &writer->head, sizeof(writer->head));
	memset(writer->buffer + writer->used, 0, writer->packet_end - writer->used);
}

static size_t write_frames(struct encoder *encoder, const struct packet_writer *writer)
{
	const GString *frames = compressor_run(encoder->compressor, writer->buffer,
					       writer->packet_end, &encoder->failure);

	if (!frames)
		return 0;
	folder_write(encoder->folder, writer->head.cpu, writer->offset, frames->str, frames->len,
		     &encoder->failure);
	encoder->segment_bytes += frames->len - writer->packet_end;
	return frames->len;
}

/* Returns the room that the buffer takes in the file. */
static size_t write_stream(struct encoder *encoder, const struct statedump *statedump,
			   struct packet_writer *writer)
{
	/* No packet on disk may have an event that the metadata does not. */
	if (!encoder->failure && encoder->classes_written != event_classes_count(encoder->classes))
		write_metadata(encoder, statedump);
	if (encoder->failure)
		return 0;
	if (encoder->compressor)
		return write_frames(encoder, writer);
	folder_write(encoder->folder, writer->head.cpu, writer->offset, writer->buffer,
		     writer->packet_end, &encoder->failure);
	return writer->packet_end;
}

/* The last packet must have been sealed. */
static void empty_buffer(struct encoder *encoder, const struct statedump *statedump,
			 struct packet_writer *writer)
{
	writer->offset += write_stream(encoder, statedump, writer);
	writer->packet_end = 0;
}

static void next_packet(struct encoder *encoder, const struct statedump *statedump,
			struct packet_writer *writer, uint64_t time_ns, uint32_t content)
{
	uint32_t size = (sizeof(writer->head) + content + PACKET_BYTES - 1) & -PACKET_BYTES;

	/* Every file gets its start before one busy CPU can fill the disk. */
	if (!encoder->segment_flushed && writer->packet_end + size > encoder->buffer_bytes)
		encoder_flush(encoder, statedump, time_ns);
	seal_packet(writer, time_ns);
	if (writer->packet_end + size > encoder->buffer_bytes)
		empty_buffer(encoder, statedump, writer);
	writer->head.number++;
	open_packet(encoder, writer, time_ns, size);
}

/*
 * Each file is a stream of its own: Babeltrace 2 joins the files of one stream by sorting their
 * packets by time, and gets those of the same time out of order.
 */
static void start_stream(struct encoder *encoder, uint32_t cpu)
{
	struct packet_writer *writer = &encoder->writers[cpu];

	writer->offset = writer->packet_end = 0;
	writer->head = (struct packet_head){
		.magic = FORMAT_MAGIC,
		.stream_instance_id = (encoder->segments - 1) * CPU_LIMIT + cpu,
		.cpu = cpu,
	};
	/* Some readers use only the time that all streams share, so each spans the segment. */
	open_packet(encoder, writer, encoder->segment_ns, PACKET_BYTES);
}

static struct packet_writer *add_stream(struct encoder *encoder, uint32_t cpu)
{
	if (cpu >= encoder->writer_count) {
		encoder->writers = g_renew(struct packet_writer, encoder->writers, cpu + 1);
		while (encoder->writer_count <= cpu)
			encoder->writers[encoder->writer_count++] = (struct packet_writer){ 0 };
		if (encoder->compressor)
			encoder->buffer_bytes = CLAMP(ALL_FRAMES_BYTES / encoder->writer_count,
						      BUFFER_BYTES, FRAME_LIMIT_BYTES);
	}
	start_stream(encoder, cpu);
	return &encoder->writers[cpu];
}

void encoder_start_segment(struct encoder *encoder, uint64_t time_ns)
{
	/* A gap in the sequence tells a reader to apply this segment's statedump. */
	encoder->sequence += encoder->failure != NULL;
	g_clear_error(&encoder->failure);
	folder_end_segment(encoder->folder);
	encoder->segments++;
	encoder->segment_ns = time_ns;
	encoder->segment_bytes = 0;
	encoder->segment_flushed = false;
	encoder->segment_limit = folder_segment_limit(encoder->folder);
	add_stream(encoder, 0);
	for (uint32_t cpu = 1; cpu < encoder->writer_count; cpu++)
		if (encoder->writers[cpu].buffer)
			start_stream(encoder, cpu);
}

void encoder_end_statedump(struct encoder *encoder)
{
	encoder->segment_limit = MAX(encoder->segment_limit, 2 * encoder->segment_bytes);
}

bool encoder_segment_is_full(const struct encoder *encoder)
{
	return encoder->segment_bytes > encoder->segment_limit;
}

static const struct event_class *named_class(struct encoder *encoder, const struct event *event,
					     enum event_layout_id layout, uint16_t syscall,
					     const char *name)
{
	const struct payload_decoder *decoder = event->payload.decoder;

	g_string_truncate(encoder->schema, 0);
	g_string_truncate(encoder->values, 0);
	if (decoder)
		payload_schema_split(encoder->fields,
				     decoder->decode(decoder, event->payload.data ?: "",
						     event->payload.size, encoder->fields),
				     encoder->schema, encoder->values);
	return event_classes_add_named(encoder->classes, layout, syscall, name,
				       decoder ? encoder->schema : NULL);
}

static const struct event_class *
class_of(struct encoder *encoder, const struct statedump *statedump, const struct event *event)
{
	enum event_layout_id layout = event_layout_of(event);
	bool is_call = event->type == EVENT_SYSCALL_ENTER || event->type == EVENT_SYSCALL_EXIT;
	uint16_t syscall = 0;
	const struct event_class *class;
	const char *name;

	if (is_call)
		syscall = event->type == EVENT_SYSCALL_ENTER ? event->call.id : event->result.id;
	class = event->name ? NULL : event_classes_find(encoder->classes, layout, syscall);
	if (G_LIKELY(class))
		return class;
	name = is_call ? statedump_name(statedump, NAME_SYSCALL, syscall)
		       : statedump_name(statedump, NAME_EVENT, event->name);
	return event->name ? named_class(encoder, event, layout, syscall, name)
			   : event_classes_add(encoder->classes, layout, syscall, name);
}

/* Leaves all of the event but its payload's values in `record`, and returns how much that is. */
static uint32_t pack_record(struct encoder *encoder, const struct event_class *class,
			    const struct statedump *statedump, const struct event *event,
			    uint64_t time_ns, uint8_t marks)
{
	struct lttng_compat compat = lttng_compat_of(statedump, event);
	struct event_head head = { class->id, time_ns, encoder->sequence++, 0 };
	uint8_t *at = encoder->record + sizeof(head);

	marks |= (event->flags & EVENT_UNCOUNTED ? MARK_UNCOUNTED : 0) |
		 (event->cpu == EVENT_NO_CPU ? MARK_NO_CPU : 0);
	at = event_layout_pack(class->layout, event, &compat, at, &marks);
	head.marks = marks;
	memcpy(encoder->record, &head, sizeof(head));
	if (class->padding)
		*at++ = 0;
	if (class->payload) {
		struct payload_head payload = { event->name, 0 };

		if (class->payload == PAYLOAD_FIELDS)
			payload.size = encoder->values->len;
		at = mempcpy(at, &payload, sizeof(payload));
	}
	return at - encoder->record;
}

void encoder_write(struct encoder *encoder, const struct statedump *statedump,
		   const struct event *event, uint8_t marks)
{
	const struct event_class *class = class_of(encoder, statedump, event);
	uint32_t cpu = event->cpu == EVENT_NO_CPU ? 0 : event->cpu, size, values;
	struct packet_writer *writer = cpu < encoder->writer_count ? &encoder->writers[cpu] : NULL;
	uint64_t time_ns;

	if (G_UNLIKELY(!class) && !encoder->failure)
		(void)error_set(&encoder->failure, ERROR_FAILED,
				"cannot write to %s: it has too many kinds of event",
				encoder_path(encoder));
	if (G_UNLIKELY(encoder->failure))
		return;
	if (G_UNLIKELY(!writer || !writer->buffer))
		writer = add_stream(encoder, cpu);
	/* A loss is dated from the last event, and a flush may have ended a packet since then. */
	time_ns = MAX(event->time_ns, writer->last_ns);
	size = pack_record(encoder, class, statedump, event, time_ns, marks);
	values = class->payload == PAYLOAD_FIELDS ? encoder->values->len : 0;
	if (G_UNLIKELY(class->payload == PAYLOAD_NAME_ONLY))
		encoder->payloads_left_out += event->payload.size != 0;
	if (G_UNLIKELY(size + values > writer->packet_end - writer->used ||
		       time_ns - writer->last_ns > UINT32_MAX))
		next_packet(encoder, statedump, writer, time_ns, size + values);
	memcpy(writer->buffer + writer->used, encoder->record, size);
	if (values)
		memcpy(writer->buffer + writer->used + size, encoder->values->str, values);
	writer->used += size + values;
	writer->last_ns = time_ns;
	if (event->type == EVENT_LOSS_END || event->type == EVENT_DROPPED)
		writer->head.discarded += event->value;
}

void encoder_flush(struct encoder *encoder, const struct statedump *statedump, uint64_t time_ns)
{
	encoder->segment_flushed = true;
	for (uint32_t cpu = 0; cpu < encoder->writer_count; cpu++) {
		struct packet_writer *writer = &encoder->writers[cpu];

		if (!writer->buffer)
			continue;
		seal_packet(writer, time_ns);
		if (encoder->compressor) {
			empty_buffer(encoder, statedump, writer);
			writer->head.number++;
			open_packet(encoder, writer, writer->head.end_ns, PACKET_BYTES);
			continue;
		}
		write_stream(encoder, statedump, writer);
		memmove(writer->buffer, writer->buffer + writer->packet,
			writer->used - writer->packet);
		writer->offset += writer->packet;
		writer->used -= writer->packet;
		writer->packet_end -= writer->packet;
		writer->packet = 0;
	}
}

void encoder_finish(struct encoder *encoder, const struct statedump *statedump)
{
	encoder->env.closed = true;
	if (!encoder->failure)
		write_metadata(encoder, statedump);
}

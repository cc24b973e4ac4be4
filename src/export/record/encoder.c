/* SPDX-License-Identifier: MIT */
#include "export/record/encoder.h"

#include <string.h>

#include "event/event_classes.h"
#include "export/record/lttng_compat_fields.h"

#define BUFFER_BYTES (16 * PACKET_BYTES)

/*
 * One CPU's packets that are not yet final on disk. The last is open: a flush writes it as it is,
 * and the next writes it again in the same place, so a quiet CPU takes little room.
 */
struct lane {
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
	struct catalog *catalog;
	struct catalog_env env;
	uint32_t classes_written;
	GError *failure;

	uint32_t sequence;
	uint64_t segments;
	uint64_t segment_ns;
	uint64_t segment_bytes;
	uint64_t segment_limit;
	bool segment_flushed;
	uint32_t lane_count;
	struct lane *lanes; /* by CPU; one without a buffer has had no event */

	GString *shape;
	GString *values;
	struct field fields[FIELD_LIMIT];
	uint8_t record[sizeof(struct event_head) + LAYOUT_LIMIT_BYTES];
};

static void write_metadata(struct encoder *encoder, const struct scene *scene)
{
	const char *host = scene ? scene_name(scene, NAME_HOST, 0) : NULL;
	g_autoptr(GString) text = NULL;

	if (host)
		g_strlcpy(encoder->env.host, host, sizeof(encoder->env.host));
	if (scene && !encoder->env.wall_offset_ns)
		encoder->env.wall_offset_ns = scene_wall_offset_ns(scene);
	text = catalog_metadata(encoder->catalog, &encoder->env);
	if (folder_set_metadata(encoder->folder, text, &encoder->failure))
		encoder->classes_written = catalog_size(encoder->catalog);
}

struct encoder *encoder_new(struct folder *folder, const char *run, GError **error)
{
	struct encoder *encoder = g_new0(struct encoder, 1);

	encoder->folder = folder;
	encoder->catalog = catalog_new();
	encoder->shape = g_string_new(NULL);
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
	for (uint32_t cpu = 0; cpu < encoder->lane_count; cpu++)
		g_free(encoder->lanes[cpu].buffer);
	g_free(encoder->lanes);
	folder_close(encoder->folder);
	catalog_free(encoder->catalog);
	g_string_free(encoder->shape, TRUE);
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

/* The packet must be the first in the buffer unless there is room for it. */
static void open_packet(struct encoder *encoder, struct lane *lane, uint64_t time_ns, uint32_t size)
{
	lane->packet = lane->packet_end;
	lane->packet_end += size;
	lane->used = lane->packet + sizeof(lane->head);
	if (lane->packet_end > lane->capacity) {
		lane->capacity = MAX(lane->packet_end, BUFFER_BYTES);
		lane->buffer = g_realloc(lane->buffer, lane->capacity);
	}
	lane->head.begin_ns = lane->last_ns = time_ns;
	lane->head.packet_bits = (uint64_t)size * 8;
	encoder->segment_bytes += size;
}

static void seal_packet(struct lane *lane, uint64_t time_ns)
{
	lane->head.end_ns = MAX(time_ns, lane->last_ns);
	lane->head.content_bits = (uint64_t)(lane->used - lane->packet) * 8;
	memcpy(lane->buffer + lane->packet, &lane->head, sizeof(lane->head));
	memset(lane->buffer + lane->used, 0, lane->packet_end - lane->used);
}

static void write_lane(struct encoder *encoder, const struct scene *scene, struct lane *lane)
{
	/* No packet on disk may have an event that the metadata does not. */
	if (!encoder->failure && encoder->classes_written != catalog_size(encoder->catalog))
		write_metadata(encoder, scene);
	if (!encoder->failure)
		folder_write(encoder->folder, lane->head.cpu, lane->offset, lane->buffer,
			     lane->packet_end, &encoder->failure);
}

static void next_packet(struct encoder *encoder, const struct scene *scene, struct lane *lane,
			uint64_t time_ns, uint32_t content)
{
	uint32_t size = (sizeof(lane->head) + content + PACKET_BYTES - 1) & -PACKET_BYTES;

	/* Every file gets its start before one busy CPU can fill the disk. */
	if (!encoder->segment_flushed && lane->packet_end + size > BUFFER_BYTES)
		encoder_flush(encoder, scene, time_ns);
	seal_packet(lane, time_ns);
	if (lane->packet_end + size > BUFFER_BYTES) {
		write_lane(encoder, scene, lane);
		lane->offset += lane->packet_end;
		lane->packet_end = 0;
	}
	lane->head.number++;
	open_packet(encoder, lane, time_ns, size);
}

/*
 * Each file is a stream of its own: Babeltrace 2 joins the files of one stream by sorting their
 * packets by time, and gets those of the same time out of order.
 */
static void start_lane(struct encoder *encoder, uint32_t cpu)
{
	struct lane *lane = &encoder->lanes[cpu];

	lane->offset = lane->packet_end = 0;
	lane->head = (struct packet_head){
		.magic = FORMAT_MAGIC,
		.stream_instance_id = (encoder->segments - 1) * CPU_LIMIT + cpu,
		.cpu = cpu,
	};
	/* Readers that keep to the time that all streams share must find it to be all of it. */
	open_packet(encoder, lane, encoder->segment_ns, PACKET_BYTES);
}

static struct lane *add_lane(struct encoder *encoder, uint32_t cpu)
{
	if (cpu >= encoder->lane_count) {
		encoder->lanes = g_renew(struct lane, encoder->lanes, cpu + 1);
		while (encoder->lane_count <= cpu)
			encoder->lanes[encoder->lane_count++] = (struct lane){ 0 };
	}
	start_lane(encoder, cpu);
	return &encoder->lanes[cpu];
}

void encoder_start_segment(struct encoder *encoder, uint64_t time_ns)
{
	/* A step in the sequence tells a reader that the scene is news to it. */
	encoder->sequence += encoder->failure != NULL;
	g_clear_error(&encoder->failure);
	folder_end_segment(encoder->folder);
	encoder->segments++;
	encoder->segment_ns = time_ns;
	encoder->segment_bytes = 0;
	encoder->segment_flushed = false;
	encoder->segment_limit = folder_segment_limit(encoder->folder);
	add_lane(encoder, 0);
	for (uint32_t cpu = 1; cpu < encoder->lane_count; cpu++)
		if (encoder->lanes[cpu].buffer)
			start_lane(encoder, cpu);
}

void encoder_end_scene(struct encoder *encoder)
{
	encoder->segment_limit = MAX(encoder->segment_limit, 2 * encoder->segment_bytes);
}

bool encoder_segment_is_full(const struct encoder *encoder)
{
	return encoder->segment_bytes > encoder->segment_limit;
}

static const struct event_class *named_class(struct encoder *encoder, const struct event *event,
					     enum layout_id layout, uint16_t syscall,
					     const char *name)
{
	const struct payload_decoder *decoder = event->payload.decoder;

	g_string_truncate(encoder->shape, 0);
	g_string_truncate(encoder->values, 0);
	if (decoder)
		shape_split(encoder->fields,
			    decoder->decode(decoder, event->payload.data ?: "", event->payload.size,
					    encoder->fields),
			    encoder->shape, encoder->values);
	return catalog_named(encoder->catalog, layout, syscall, name,
			     decoder ? encoder->shape : NULL);
}

static const struct event_class *class_of(struct encoder *encoder, const struct scene *scene,
					  const struct event *event)
{
	enum layout_id layout = layout_of(event);
	bool is_call = event->type == EVENT_SYSCALL_ENTER || event->type == EVENT_SYSCALL_EXIT;
	uint16_t syscall = 0;
	const struct event_class *class;
	const char *name;

	if (is_call)
		syscall = event->type == EVENT_SYSCALL_ENTER ? event->call.id : event->result.id;
	class = event->name ? NULL : catalog_find(encoder->catalog, layout, syscall);
	if (G_LIKELY(class))
		return class;
	name = is_call ? scene_name(scene, NAME_SYSCALL, syscall)
		       : scene_name(scene, NAME_EVENT, event->name);
	return event->name ? named_class(encoder, event, layout, syscall, name)
			   : catalog_add(encoder->catalog, layout, syscall, name);
}

/* Leaves all of the event but its payload's values in `record`, and returns how much that is. */
static uint32_t pack_record(struct encoder *encoder, const struct event_class *class,
			    const struct scene *scene, const struct event *event, uint8_t marks)
{
	struct gloss gloss = gloss_of(scene, event);
	struct event_head head = { class->id, event->time_ns, encoder->sequence++, 0 };
	uint8_t *at = encoder->record + sizeof(head);

	marks |= (event->flags & EVENT_UNCOUNTED ? MARK_UNCOUNTED : 0) |
		 (event->cpu == EVENT_NO_CPU ? MARK_NO_CPU : 0);
	at = layout_pack(class->layout, event, &gloss, at, &marks);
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

void encoder_write(struct encoder *encoder, const struct scene *scene, const struct event *event,
		   uint8_t marks)
{
	const struct event_class *class = class_of(encoder, scene, event);
	uint32_t cpu = event->cpu == EVENT_NO_CPU ? 0 : event->cpu, size, values;
	struct lane *lane = cpu < encoder->lane_count ? &encoder->lanes[cpu] : NULL;

	if (G_UNLIKELY(!class) && !encoder->failure)
		(void)error_set(&encoder->failure, ERROR_FAILED,
				"cannot write to %s: it has too many kinds of event",
				encoder_path(encoder));
	if (G_UNLIKELY(encoder->failure))
		return;
	if (G_UNLIKELY(!lane || !lane->buffer))
		lane = add_lane(encoder, cpu);
	size = pack_record(encoder, class, scene, event, marks);
	values = class->payload == PAYLOAD_FIELDS ? encoder->values->len : 0;
	if (G_UNLIKELY(size + values > lane->packet_end - lane->used ||
		       event->time_ns - lane->last_ns > UINT32_MAX))
		next_packet(encoder, scene, lane, event->time_ns, size + values);
	memcpy(lane->buffer + lane->used, encoder->record, size);
	if (values)
		memcpy(lane->buffer + lane->used + size, encoder->values->str, values);
	lane->used += size + values;
	lane->last_ns = event->time_ns;
	if (event->type == EVENT_LOSS_END || event->type == EVENT_DROPPED)
		lane->head.discarded += event->value;
}

void encoder_flush(struct encoder *encoder, const struct scene *scene, uint64_t time_ns)
{
	encoder->segment_flushed = true;
	for (uint32_t cpu = 0; cpu < encoder->lane_count; cpu++) {
		struct lane *lane = &encoder->lanes[cpu];

		if (!lane->buffer)
			continue;
		seal_packet(lane, time_ns);
		write_lane(encoder, scene, lane);
		memmove(lane->buffer, lane->buffer + lane->packet, lane->used - lane->packet);
		lane->offset += lane->packet;
		lane->used -= lane->packet;
		lane->packet_end -= lane->packet;
		lane->packet = 0;
	}
}

void encoder_finish(struct encoder *encoder, const struct scene *scene)
{
	encoder->env.closed = true;
	if (!encoder->failure)
		write_metadata(encoder, scene);
}

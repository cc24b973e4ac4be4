/* SPDX-License-Identifier: MIT */
#include "ingest/trace/stream_cursor.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"

#define PAGE_BYTES 4096 /* packets start at multiples of this, where there are several */
/* Tracers have written times a little out of their packet's range. This far out is damage. */
#define TIME_MARGIN_NS (10 * NS_PER_S)

void stream_report_damage(struct cursor_shared *shared, const char *path, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	if (shared->damage_reports++ >= DAMAGE_REPORT_LIMIT)
		return;
	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	source_notice(shared->host, path, "%s %s", path, text);
}

void stream_report_totals(const struct cursor_shared *shared)
{
	if (shared->damage_reports > DAMAGE_REPORT_LIMIT)
		source_notice(shared->host, "damage", "there is damage in %u more places",
			      shared->damage_reports - DAMAGE_REPORT_LIMIT);
}

static void report_read_error(struct cursor_shared *shared, const char *path, int error)
{
	stream_report_damage(shared, path, "cannot be read: %s", g_strerror(error));
}

bool stream_file_probe(struct cursor_shared *shared, const struct ctf_trace *trace,
		       struct stream_file *file)
{
	uint8_t head[PACKET_HEADER_ROOM + CTF_SLACK] = { 0 };
	ssize_t size = read_file_at(file->path, head, PACKET_HEADER_ROOM, 0);
	struct ctf_cursor cursor;
	enum ctf_status status;

	if (size < 0) {
		report_read_error(shared, file->path, errno);
		return false;
	}
	status = ctf_packet_open(trace, head, size, &file->first, &cursor);
	if (status != CTF_OK && size)
		stream_report_damage(shared, file->path, "%s; it is left out",
				     status == CTF_SHORT
					     ? "is cut short in its first packet's header"
					     : "is damaged, or no stream of this trace");
	return status == CTF_OK;
}

static void clear_file(void *file)
{
	g_free(((struct stream_file *)file)->path);
}

struct stream_cursor *stream_cursor_new(struct cursor_shared *shared, const struct ctf_trace *trace)
{
	struct stream_cursor *stream = g_new0(struct stream_cursor, 1);

	stream->shared = shared;
	stream->trace = trace;
	stream->cpu = EVENT_NO_CPU;
	stream->files = g_array_new(false, false, sizeof(struct stream_file));
	g_array_set_clear_func(stream->files, clear_file);
	return stream;
}

void stream_cursor_free(struct stream_cursor *stream)
{
	g_queue_clear_full(&stream->marks, g_free);
	g_array_unref(stream->files);
	packet_reader_drop_window(&stream->reader, NULL);
	g_free(stream);
}

static void check_read(struct stream_cursor *stream)
{
	if (stream->reader.read_errno)
		report_read_error(stream->shared, stream->reader.path, stream->reader.read_errno);
	stream->reader.read_errno = 0;
}

static bool slide(struct stream_cursor *stream)
{
	bool moved = packet_reader_slide(&stream->reader, stream->shared->buffer);

	check_read(stream);
	return moved;
}

static struct stream_mark *new_mark(enum stream_mark_kind kind, uint64_t time_ns, uint64_t lost)
{
	struct stream_mark mark = { time_ns, lost, kind };

	return g_memdup2(&mark, sizeof(mark));
}

static void add_mark(struct stream_cursor *stream, enum stream_mark_kind kind, uint64_t time_ns,
		     uint64_t lost)
{
	stream->event_ns = MAX(stream->event_ns, time_ns);
	g_queue_push_tail(&stream->marks, new_mark(kind, stream->event_ns, lost));
}

static void add_gap(struct stream_cursor *stream, uint64_t from_ns, uint64_t to_ns, uint64_t lost)
{
	add_mark(stream, STREAM_GAP_BEGIN, from_ns, lost);
	add_mark(stream, STREAM_GAP_END, to_ns, lost);
}

static void show_next(struct stream_cursor *stream)
{
	const struct stream_mark *mark = g_queue_peek_head(&stream->marks);

	stream->time_ns = mark ? mark->time_ns : stream->event_ns;
}

void stream_cursor_start_late(struct stream_cursor *stream, uint64_t since_ns)
{
	g_queue_push_head(&stream->marks, new_mark(STREAM_GAP_END, stream->first_ns, 0));
	g_queue_push_head(&stream->marks, new_mark(STREAM_GAP_BEGIN, since_ns, 0));
	show_next(stream);
}

struct stream_mark stream_cursor_take_mark(struct stream_cursor *stream)
{
	g_autofree struct stream_mark *mark = g_queue_pop_head(&stream->marks);

	show_next(stream);
	return *mark;
}

/*
 * LTTng counts discarded events in the packet that was full, and ends that packet only when there
 * is room for the next: they are missing between its last event and its end.
 */
static void close_packet(struct stream_cursor *stream)
{
	if (stream->discarded)
		add_gap(stream, stream->event_ns, stream->end_ns, stream->discarded);
	stream->discarded = 0;
	stream->in_packet = false;
}

/* Skips the rest of a packet. The gap lasts until the next packet that can be read. */
static void note_damage(struct stream_cursor *stream, uint64_t at, enum ctf_status status)
{
	const struct packet_reader *reader = &stream->reader;
	bool cut = status == CTF_SHORT && reader->content_end > reader->file_size;

	if (stream->in_gap)
		return;
	if (cut)
		stream_report_damage(stream->shared, reader->path,
				     "is cut short at byte %" PRIu64
				     "; the events before that are used",
				     reader->file_size);
	else
		stream_report_damage(
			stream->shared, reader->path,
			"is damaged at byte %" PRIu64 "%s; the rest of that packet is left out", at,
			status == CTF_UNKNOWN ? ", with an id that the metadata lacks" : "");
	if (stream->started) {
		add_mark(stream, STREAM_GAP_BEGIN, stream->event_ns, 0);
		stream->in_gap = true;
	}
	stream->end_ns = 0;
	close_packet(stream);
}

void stream_cursor_refuse_time(struct stream_cursor *stream)
{
	note_damage(stream, packet_reader_position(&stream->reader), CTF_DAMAGED);
}

/* A packet's time on the common clock. A short field holds the low bits of one after `clock`. */
static uint64_t packet_time(const struct stream_cursor *stream, const struct ctf_packet *packet,
			    enum ctf_packet_field field, uint64_t *clock)
{
	uint64_t mask = UINT64_MAX >> packet->stream->packet_fields[field].shift;
	uint64_t time_ns;

	if (ctf_packet_has(packet, field))
		*clock = ctf_clock_advance(*clock, packet->fields[field], mask);
	time_ns = ctf_clock_ns(&stream->trace->clock, *clock);
	if (time_ns >= TRACE_TIME_LIMIT_NS)
		return UINT64_MAX;
	time_ns += stream->shift_ns;
	return (int64_t)time_ns < 0 ? 0 : time_ns;
}

/* Adds a gap if whole packets or events were lost between the last packet and this one. */
static void note_losses(struct stream_cursor *stream, const struct ctf_packet *packet,
			uint64_t begin_ns)
{
	const uint64_t *before = stream->packet.fields, *now = packet->fields;
	uint64_t mask = UINT64_MAX >> packet->stream->packet_fields[CTF_DISCARDED].shift;
	uint64_t discarded = (now[CTF_DISCARDED] - before[CTF_DISCARDED]) & mask, missing = 0;

	/* If the stream's first packets are gone, the count so far is of events lost in those. */
	if ((!stream->started && now[CTF_SEQUENCE_NUMBER]) ||
	    (stream->started && discarded > mask / 2))
		discarded = 0;
	stream->discarded = discarded;
	if (stream->in_gap) {
		add_mark(stream, STREAM_GAP_END, begin_ns, 0);
		stream->in_gap = false;
		return;
	}
	if (stream->started && now[CTF_SEQUENCE_NUMBER] > before[CTF_SEQUENCE_NUMBER])
		missing =
			MIN(now[CTF_SEQUENCE_NUMBER] - before[CTF_SEQUENCE_NUMBER] - 1, UINT32_MAX);
	stream->shared->missing_packets += missing;
	if (missing || (discarded && stream->end_ns && begin_ns > stream->end_ns))
		add_gap(stream, stream->end_ns, begin_ns, missing);
}

/* Snapshots of one session overlap, so a later file may repeat packets. */
static bool is_repeat(const struct stream_cursor *stream, const struct ctf_packet *packet)
{
	const uint64_t *before = stream->packet.fields, *now = packet->fields;

	return stream->started && stream->files_opened > 1 &&
	       ctf_packet_has(packet, CTF_END_TIME) &&
	       !packet->stream->packet_fields[CTF_END_TIME].shift &&
	       now[CTF_SEQUENCE_NUMBER] <= before[CTF_SEQUENCE_NUMBER] && now[CTF_END_TIME] &&
	       now[CTF_BEGIN_TIME] <= before[CTF_BEGIN_TIME] &&
	       now[CTF_END_TIME] <= before[CTF_END_TIME];
}

static enum ctf_status open_packet(struct stream_cursor *stream)
{
	uint64_t begin_ns, end_ns = 0, clock = stream->reader.cursor.clock;
	struct ctf_packet packet;
	struct ctf_cursor cursor;
	enum ctf_status status = packet_reader_open(&stream->reader, stream->trace,
						    stream->shared->buffer, &packet, &cursor);

	check_read(stream);
	if (status != CTF_OK || is_repeat(stream, &packet))
		return status;
	begin_ns = packet_time(stream, &packet, CTF_BEGIN_TIME, &clock);
	cursor.clock = clock;
	/* A packet that was never closed has no end. */
	if (packet.fields[CTF_END_TIME] && packet.fields[CTF_END_TIME] != UINT64_MAX)
		end_ns = packet_time(stream, &packet, CTF_END_TIME, &clock);
	if (MAX(begin_ns, end_ns) >= TRACE_TIME_LIMIT_NS ||
	    (end_ns && begin_ns > end_ns + TIME_MARGIN_NS))
		return CTF_DAMAGED;
	note_losses(stream, &packet, begin_ns);
	if (!stream->started) {
		stream->first_ns = stream->event_ns = begin_ns;
		if (ctf_packet_has(&packet, CTF_CPU_ID))
			stream->cpu = translator_cpu(stream->shared->translator,
						     packet.fields[CTF_CPU_ID]);
	}
	stream->started = stream->in_packet = true;
	/* Not from the start: of thousands of streams, most may be waiting for their turn. */
	stream->reader.read_size = PACKET_WINDOW_BYTES;
	stream->end_ns = end_ns;
	stream->limit_ns = end_ns ? end_ns + TIME_MARGIN_NS : TRACE_TIME_LIMIT_NS;
	stream->packet = packet;
	stream->reader.cursor = cursor;
	stream->stream_class = packet.stream;
	return CTF_OK;
}

/* Leaves the reader without a file if that was the last. */
static bool next_file(struct stream_cursor *stream)
{
	struct packet_reader *reader = &stream->reader;
	const struct stream_file *file;

	if (reader->packet_end > reader->file_size && !stream->in_gap)
		stream_report_damage(stream->shared, reader->path,
				     "is cut short at byte %" PRIu64 ", after an event",
				     reader->file_size);
	packet_reader_drop_window(reader, stream->shared->buffer);
	reader->file_size = reader->packet_at = reader->packet_end = 0;
	if (stream->files_opened == stream->files->len)
		return false;
	file = &g_array_index(stream->files, struct stream_file, stream->files_opened++);
	reader->path = file->path;
	reader->file_size = file->size;
	return true;
}

/* Opens the next packet that can be read, in this file or a later one. */
static bool next_packet(struct stream_cursor *stream)
{
	struct packet_reader *reader = &stream->reader;

	while (!stream->in_packet) {
		enum ctf_status status;

		stream->shared->bytes_done +=
			MIN(reader->packet_end, reader->file_size) - reader->packet_at;
		if (reader->packet_end >= reader->file_size && !next_file(stream))
			return false;
		reader->packet_at = reader->packet_end;
		status = open_packet(stream);
		if (status == CTF_OK)
			continue;
		note_damage(stream, reader->packet_at, status);
		/* With a magic number to go by, look for a packet at the next page. */
		reader->packet_end =
			stream->trace->packet_fields[CTF_MAGIC].integer
				? MIN((reader->packet_at | (PAGE_BYTES - 1)) + 1, reader->file_size)
				: reader->file_size;
	}
	return true;
}

void stream_cursor_seek(struct stream_cursor *stream)
{
	while (next_packet(stream)) {
		enum ctf_status status = ctf_read_header(stream->stream_class,
							 &stream->reader.cursor, &stream->class);

		if (status == CTF_OK && stream_cursor_take_time(stream)) {
			stream->reader.window_used = true;
			show_next(stream);
			return;
		}
		if ((status == CTF_END || status == CTF_SHORT) && slide(stream))
			continue;
		if (status == CTF_END &&
		    packet_reader_position(&stream->reader) == stream->reader.content_end)
			close_packet(stream);
		else
			note_damage(stream, packet_reader_position(&stream->reader),
				    status == CTF_END ? CTF_SHORT : status);
	}
	stream->class = NULL;
	if (stream->end_ns)
		add_mark(stream, STREAM_END, stream->end_ns, 0);
	show_next(stream);
}

bool stream_cursor_read_again(struct stream_cursor *stream, struct ctf_record *record,
			      enum ctf_status status)
{
	while (status == CTF_SHORT && slide(stream))
		status = ctf_read_body(stream->class, &stream->reader.cursor, record);
	stream->reader.window_used = true;
	if (status == CTF_OK)
		return true;
	note_damage(stream, packet_reader_position(&stream->reader), status);
	stream_cursor_seek(stream);
	return false;
}

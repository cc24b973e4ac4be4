/* SPDX-License-Identifier: MIT */
#include "ingest/trace/stream_cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"

#define WINDOW_SIZE 65536
#define HEADER_ROOM 4096 /* for a packet's header and context */
#define PAGE_BYTES 4096 /* packets start at multiples of this, where there are several */
#define COMPLAINT_LIMIT 20
/* Tracers have written times a little out of their packet's range. This far out is damage. */
#define TIME_MARGIN_NS (10 * NS_PER_S)

void lane_complain(struct lane_shared *shared, const char *path, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	if (shared->complaints++ >= COMPLAINT_LIMIT) {
		if (shared->complaints == COMPLAINT_LIMIT + 1)
			source_notice(shared->host, "damage",
				      "there is more damage than is listed");
		return;
	}
	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	source_notice(shared->host, path, "%s %s", path, text);
}

/* Returns how much it got, and leaves CTF_SLACK zeroes after that. */
static size_t read_at(struct lane_shared *shared, const char *path, uint64_t at, uint8_t *buffer,
		      size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t got = fd < 0 ? -1 : pread(fd, buffer, size, (off_t)at);

	if (got < 0) {
		lane_complain(shared, path, "cannot be read: %s", g_strerror(errno));
		got = 0;
	}
	if (fd >= 0)
		close(fd);
	memset(buffer + got, 0, CTF_SLACK);
	return got;
}

bool lane_probe(struct lane_shared *shared, const struct ctf_trace *trace, struct lane_file *file)
{
	uint8_t head[HEADER_ROOM + CTF_SLACK];
	size_t size = read_at(shared, file->path, 0, head, HEADER_ROOM);
	struct ctf_cursor cursor;
	enum ctf_status status = ctf_packet_open(trace, head, size, &file->first, &cursor);

	if (status != CTF_OK && size)
		lane_complain(shared, file->path, "%s; it is left out",
			      status == CTF_SHORT ? "is cut short in its first packet's header"
						  : "is damaged, or no stream of this trace");
	return status == CTF_OK;
}

static void clear_file(void *file)
{
	g_free(((struct lane_file *)file)->path);
}

struct lane *lane_new(struct lane_shared *shared, const struct ctf_trace *trace)
{
	struct lane *lane = g_new0(struct lane, 1);

	lane->shared = shared;
	lane->trace = trace;
	lane->cpu = EVENT_NO_CPU;
	lane->files = g_array_new(false, false, sizeof(struct lane_file));
	g_array_set_clear_func(lane->files, clear_file);
	return lane;
}

void lane_free(struct lane *lane)
{
	g_queue_clear_full(&lane->marks, g_free);
	g_array_unref(lane->files);
	g_free(lane->window);
	g_free(lane);
}

static struct lane_file *file_of(const struct lane *lane)
{
	return &g_array_index(lane->files, struct lane_file, lane->file);
}

static void drop_window(struct lane *lane)
{
	/* Events may point into it, unless it showed only padding or damage. */
	if (lane->window_used)
		batch_own(lane->shared->batch, lane->window, lane->window_size);
	else
		g_free(lane->window);
	lane->window = NULL;
	lane->window_used = false;
	lane->window_at = lane->window_size = 0;
}

static void load_window(struct lane *lane, uint64_t at, size_t size)
{
	struct lane_file *file = file_of(lane);

	/* Of thousands of lanes, most may be waiting for their first event's turn. */
	size = MIN(MAX(size, lane->started ? WINDOW_SIZE : HEADER_ROOM), file->size - at);
	drop_window(lane);
	lane->window = g_malloc(size + CTF_SLACK);
	lane->window_at = at;
	lane->window_size = read_at(lane->shared, file->path, at, lane->window, size);
	if (lane->window_size < size)
		file->size = at + lane->window_size;
}

static uint64_t window_end(const struct lane *lane)
{
	return lane->window_at + lane->window_size;
}

static uint64_t position(const struct lane *lane)
{
	return lane->packet_at + lane->cursor.origin + lane->cursor.at;
}

/* Brings more of the packet into the window, if there is more. */
static bool slide(struct lane *lane)
{
	uint64_t at = position(lane);

	if (window_end(lane) >= MIN(lane->content_end, file_of(lane)->size))
		return false;
	load_window(lane, at, 2 * (window_end(lane) - at));
	lane->cursor.data = lane->window;
	lane->cursor.origin = at - lane->packet_at;
	lane->cursor.at = 0;
	lane->cursor.end = MIN(lane->content_end, window_end(lane)) - at;
	return true;
}

static struct mark *new_mark(enum mark_kind kind, uint64_t time_ns, uint64_t lost)
{
	struct mark mark = { time_ns, lost, kind };

	return g_memdup2(&mark, sizeof(mark));
}

static void add_mark(struct lane *lane, enum mark_kind kind, uint64_t time_ns, uint64_t lost)
{
	lane->event_ns = MAX(lane->event_ns, time_ns);
	g_queue_push_tail(&lane->marks, new_mark(kind, lane->event_ns, lost));
}

static void add_gap(struct lane *lane, uint64_t from_ns, uint64_t to_ns, uint64_t lost)
{
	add_mark(lane, MARK_GAP_BEGIN, from_ns, lost);
	add_mark(lane, MARK_GAP_END, to_ns, lost);
}

static void show_next(struct lane *lane)
{
	const struct mark *mark = g_queue_peek_head(&lane->marks);

	lane->time_ns = mark ? mark->time_ns : lane->event_ns;
}

void lane_start_late(struct lane *lane, uint64_t since_ns)
{
	g_queue_push_head(&lane->marks, new_mark(MARK_GAP_END, lane->first_ns, 0));
	g_queue_push_head(&lane->marks, new_mark(MARK_GAP_BEGIN, since_ns, 0));
	show_next(lane);
}

struct mark lane_take_mark(struct lane *lane)
{
	g_autofree struct mark *mark = g_queue_pop_head(&lane->marks);

	show_next(lane);
	return *mark;
}

/*
 * LTTng counts discarded events in the packet that was full, and ends that packet only when there
 * is room for the next: they are missing between its last event and its end.
 */
static void close_packet(struct lane *lane)
{
	if (lane->discarded)
		add_gap(lane, lane->event_ns, lane->end_ns, lane->discarded);
	lane->discarded = 0;
	lane->in_packet = false;
}

/* Gives up on the rest of a packet. The gap lasts until one that is whole. */
static void note_damage(struct lane *lane, uint64_t at, enum ctf_status status)
{
	const struct lane_file *file = file_of(lane);
	bool cut = status == CTF_SHORT && lane->content_end > file->size;

	if (lane->in_gap)
		return;
	if (cut)
		lane_complain(lane->shared, file->path,
			      "is cut short at byte %" PRIu64 "; the events before that are used",
			      file->size);
	else
		lane_complain(
			lane->shared, file->path,
			"is damaged at byte %" PRIu64 "%s; the rest of that packet is left out", at,
			status == CTF_UNKNOWN ? ", with an id that the metadata lacks" : "");
	if (lane->started) {
		add_mark(lane, MARK_GAP_BEGIN, lane->event_ns, 0);
		lane->in_gap = true;
	}
	lane->end_ns = 0;
	close_packet(lane);
}

void lane_refuse_time(struct lane *lane)
{
	note_damage(lane, position(lane), CTF_DAMAGED);
}

/* A packet's time on the common clock. A short field holds the low bits of one after `clock`. */
static uint64_t packet_time(const struct lane *lane, const struct ctf_packet *packet,
			    enum ctf_packet_field field, uint64_t *clock)
{
	uint64_t mask = UINT64_MAX >> packet->stream->packet_fields[field].shift;
	uint64_t time_ns;

	if (ctf_packet_has(packet, field))
		*clock = ctf_clock_advance(*clock, packet->fields[field], mask);
	time_ns = ctf_clock_ns(&lane->trace->clock, *clock);
	if (time_ns >= TRACE_TIME_LIMIT_NS)
		return UINT64_MAX;
	time_ns += lane->shift_ns;
	return (int64_t)time_ns < 0 ? 0 : time_ns;
}

/* Compares a packet with the one before it. */
static void note_losses(struct lane *lane, const struct ctf_packet *packet, uint64_t begin_ns)
{
	const uint64_t *before = lane->packet.fields, *now = packet->fields;
	uint64_t mask = UINT64_MAX >> packet->stream->packet_fields[CTF_DISCARDED].shift;
	uint64_t discarded = (now[CTF_DISCARDED] - before[CTF_DISCARDED]) & mask, missing = 0;

	/* What it counts at the start of a later packet was lost before the files that remain. */
	if ((!lane->started && now[CTF_SEQUENCE_NUMBER]) || (lane->started && discarded > mask / 2))
		discarded = 0;
	lane->discarded = discarded;
	if (lane->in_gap) {
		add_mark(lane, MARK_GAP_END, begin_ns, 0);
		lane->in_gap = false;
		return;
	}
	if (lane->started && now[CTF_SEQUENCE_NUMBER] > before[CTF_SEQUENCE_NUMBER])
		missing =
			MIN(now[CTF_SEQUENCE_NUMBER] - before[CTF_SEQUENCE_NUMBER] - 1, UINT32_MAX);
	lane->shared->missing_packets += missing;
	if (missing || (discarded && lane->end_ns && begin_ns > lane->end_ns))
		add_gap(lane, lane->end_ns, begin_ns, missing);
}

/* Snapshots of one session overlap. */
static bool is_repeat(const struct lane *lane, const struct ctf_packet *packet)
{
	const uint64_t *before = lane->packet.fields, *now = packet->fields;

	return lane->started && lane->file && ctf_packet_has(packet, CTF_END_TIME) &&
	       !packet->stream->packet_fields[CTF_END_TIME].shift &&
	       now[CTF_SEQUENCE_NUMBER] <= before[CTF_SEQUENCE_NUMBER] && now[CTF_END_TIME] &&
	       now[CTF_BEGIN_TIME] <= before[CTF_BEGIN_TIME] &&
	       now[CTF_END_TIME] <= before[CTF_END_TIME];
}

static enum ctf_status read_extent(struct lane *lane, struct ctf_packet *packet,
				   struct ctf_cursor *cursor)
{
	uint64_t at = lane->packet_at, size = file_of(lane)->size, content, whole;
	enum ctf_status status;

	if (MIN(at + HEADER_ROOM, size) > window_end(lane))
		load_window(lane, at, 0);
	lane->content_end = UINT64_MAX;
	status = ctf_packet_open(lane->trace, lane->window + (at - lane->window_at),
				 window_end(lane) - at, packet, cursor);
	if (status != CTF_OK)
		return status;
	whole = ctf_packet_has(packet, CTF_PACKET_SIZE) ? packet->fields[CTF_PACKET_SIZE] / 8
							: size - at;
	content = ctf_packet_has(packet, CTF_CONTENT_SIZE) ? packet->fields[CTF_CONTENT_SIZE] / 8
							   : whole;
	if (!whole || content < cursor->at || content > whole)
		return CTF_DAMAGED;
	lane->content_end = at + content;
	lane->packet_end = at + whole;
	cursor->end = MIN(cursor->end, content);
	return CTF_OK;
}

static enum ctf_status open_packet(struct lane *lane)
{
	uint64_t begin_ns, end_ns = 0, clock = lane->cursor.clock;
	struct ctf_packet packet;
	struct ctf_cursor cursor;
	enum ctf_status status = read_extent(lane, &packet, &cursor);

	if (status != CTF_OK || is_repeat(lane, &packet))
		return status;
	begin_ns = packet_time(lane, &packet, CTF_BEGIN_TIME, &clock);
	cursor.clock = clock;
	/* A packet that was never closed has no end. */
	if (packet.fields[CTF_END_TIME] && packet.fields[CTF_END_TIME] != UINT64_MAX)
		end_ns = packet_time(lane, &packet, CTF_END_TIME, &clock);
	if (MAX(begin_ns, end_ns) >= TRACE_TIME_LIMIT_NS ||
	    (end_ns && begin_ns > end_ns + TIME_MARGIN_NS))
		return CTF_DAMAGED;
	note_losses(lane, &packet, begin_ns);
	if (!lane->started) {
		lane->first_ns = lane->event_ns = begin_ns;
		if (ctf_packet_has(&packet, CTF_CPU_ID) && packet.fields[CTF_CPU_ID] < CPU_LIMIT)
			lane->cpu = packet.fields[CTF_CPU_ID];
	}
	lane->started = lane->in_packet = true;
	lane->end_ns = end_ns;
	lane->limit_ns = end_ns ? end_ns + TIME_MARGIN_NS : TRACE_TIME_LIMIT_NS;
	lane->packet = packet;
	lane->cursor = cursor;
	lane->stream = packet.stream;
	return CTF_OK;
}

/* Opens the next packet that can be read, in this file or a later one. */
static bool next_packet(struct lane *lane)
{
	while (lane->file < lane->files->len && !lane->in_packet) {
		const struct lane_file *file = file_of(lane);
		enum ctf_status status;

		lane->shared->bytes_done += MIN(lane->packet_end, file->size) - lane->packet_at;
		if (lane->packet_end >= file->size) {
			if (lane->packet_end > file->size && !lane->in_gap)
				lane_complain(lane->shared, file->path,
					      "is cut short at byte %" PRIu64 ", after an event",
					      file->size);
			drop_window(lane);
			lane->file++;
			lane->packet_at = lane->packet_end = 0;
			continue;
		}
		lane->packet_at = lane->packet_end;
		status = open_packet(lane);
		if (status == CTF_OK)
			continue;
		note_damage(lane, lane->packet_at, status);
		lane->packet_end =
			lane->trace->packet_fields[CTF_MAGIC].integer
				? MIN((lane->packet_at | (PAGE_BYTES - 1)) + 1, file->size)
				: file->size;
	}
	return lane->in_packet;
}

void lane_seek(struct lane *lane)
{
	while (next_packet(lane)) {
		enum ctf_status status = ctf_read_header(lane->stream, &lane->cursor, &lane->class);

		if (status == CTF_OK && lane_take_time(lane)) {
			lane->window_used = true;
			show_next(lane);
			return;
		}
		if ((status == CTF_END || status == CTF_SHORT) && slide(lane))
			continue;
		if (status == CTF_END && position(lane) == lane->content_end)
			close_packet(lane);
		else
			note_damage(lane, position(lane), status == CTF_END ? CTF_SHORT : status);
	}
	lane->class = NULL;
	if (lane->end_ns)
		add_mark(lane, MARK_LAST, lane->end_ns, 0);
	show_next(lane);
}

bool lane_read_again(struct lane *lane, struct ctf_record *record, enum ctf_status status)
{
	while (status == CTF_SHORT && slide(lane))
		status = ctf_read_body(lane->class, &lane->cursor, record);
	lane->window_used = true;
	if (status == CTF_OK)
		return true;
	note_damage(lane, position(lane), status);
	lane_seek(lane);
	return false;
}

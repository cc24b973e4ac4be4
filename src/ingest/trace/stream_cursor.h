/* SPDX-License-Identifier: MIT */
/*
 * One stream of a trace, read from its files through a small window: its events, and the gaps where
 * events were lost or the files are damaged. Files are read and not mapped, since someone may cut
 * them meanwhile, and none stays open, since a trace may have thousands.
 */
#pragma once

#include "ingest/trace/translate.h"

/* What all the lanes of a reader have in common. */
struct lane_shared {
	struct source_host *host;
	struct batch *batch; /* may point into windows, so it takes over the spent ones */
	uint64_t bytes_done;
	uint64_t missing_packets;
	unsigned int complaints;
};

struct lane_file {
	char *path;
	uint64_t size;
	struct ctf_packet first;
};

enum mark_kind {
	MARK_GAP_BEGIN = GAP_BEGIN,
	MARK_GAP_END = GAP_END,
	MARK_LAST, /* the end of its last packet */
};

struct mark {
	uint64_t time_ns;
	uint64_t lost;
	enum mark_kind kind;
};

struct lane {
	/* What comes next: the first of the marks if there are any, or else an event. */
	uint64_t time_ns;
	struct ctf_event_class *class; /* its header has been read; NULL at the lane's end */
	GQueue marks;

	struct ctf_cursor cursor;
	const struct ctf_stream_class *stream;
	const struct ctf_trace *trace;
	uint64_t shift_ns;
	uint64_t event_ns; /* of the last header read; it never steps back */
	uint64_t limit_ns; /* no event of this packet can be later */
	uint16_t cpu;

	struct lane_shared *shared;
	GArray *files; /* struct lane_file, in order of time */
	guint file;
	uint8_t *window;
	uint64_t window_at; /* this and the next three are offsets in the file */
	uint64_t packet_at;
	uint64_t content_end;
	uint64_t packet_end;
	size_t window_size;
	bool window_used;

	struct ctf_packet packet;
	uint64_t first_ns; /* when its first packet begins */
	uint64_t end_ns; /* when this one ends, or 0 */
	uint64_t discarded; /* events that this one tells of */
	bool started;
	bool in_packet;
	bool in_gap; /* since some damage */
};

/* Tells the user of a damaged file. */
void lane_complain(struct lane_shared *shared, const char *path, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* Reads a file's first packet header. Complains if it has none. */
bool lane_probe(struct lane_shared *shared, const struct ctf_trace *trace, struct lane_file *file);

struct lane *lane_new(struct lane_shared *shared, const struct ctf_trace *trace);
void lane_free(struct lane *lane);

/* Puts a gap in front of everything else. */
void lane_start_late(struct lane *lane, uint64_t since_ns);
/* Takes the first mark. */
struct mark lane_take_mark(struct lane *lane);

/* The slow halves of the next two. lane_seek() also finds a new lane's first event. */
void lane_seek(struct lane *lane);
bool lane_read_again(struct lane *lane, struct ctf_record *record, enum ctf_status status);

static inline bool lane_has_ended(const struct lane *lane)
{
	return !lane->class && !lane->marks.length;
}

/* Reads the event that comes next. If it is damaged, the lane has moved on instead. */
static inline bool lane_read(struct lane *lane, struct ctf_record *record)
{
	enum ctf_status status = ctf_read_body(lane->class, &lane->cursor, record);

	return G_LIKELY(status == CTF_OK) || lane_read_again(lane, record, status);
}

/* Takes the time of the header that has just been read, unless it is beyond belief. */
static inline bool lane_take_time(struct lane *lane)
{
	uint64_t own_ns = ctf_clock_ns(&lane->trace->clock, lane->cursor.clock);
	int64_t time_ns = own_ns + lane->shift_ns; /* only the shift may make it negative */

	if (G_UNLIKELY(own_ns >= TRACE_TIME_LIMIT_NS || time_ns > (int64_t)lane->limit_ns))
		return false;
	lane->time_ns = lane->event_ns = MAX(time_ns, (int64_t)lane->event_ns);
	return true;
}

void lane_refuse_time(struct lane *lane);

/* Moves on from the event that has been read, whose record stays as good as the batch. */
static inline void lane_advance(struct lane *lane)
{
	if (G_LIKELY(ctf_read_header(lane->stream, &lane->cursor, &lane->class) == CTF_OK)) {
		if (G_LIKELY(lane_take_time(lane)))
			return;
		lane_refuse_time(lane);
	}
	lane_seek(lane);
}

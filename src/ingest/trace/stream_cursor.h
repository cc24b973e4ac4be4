/* SPDX-License-Identifier: MIT */
/*
 * A position in one stream of a trace, which may span several files. It yields the stream's events,
 * and marks for the gaps where events were lost or the files are damaged. The file reader owns the
 * cursors, and uses them on the thread that reads the trace.
 */
#pragma once

#include "ingest/trace/packet_reader.h"
#include "ingest/trace/translator.h"

#define DAMAGE_REPORT_LIMIT 20

/* What all the cursors of a file reader have in common. */
struct cursor_shared {
	struct source_host *host;
	struct translator *translator;
	struct event_buffer *buffer; /* the one that is being filled */
	uint64_t bytes_done;
	uint64_t missing_packets;
	unsigned int damage_reports;
};

struct stream_file {
	char *path;
	uint64_t size;
	struct ctf_packet first;
};

enum stream_mark_kind {
	STREAM_GAP_BEGIN = GAP_BEGIN,
	STREAM_GAP_END = GAP_END,
	STREAM_END, /* the end of its last packet */
};

struct stream_mark {
	uint64_t time_ns;
	uint64_t lost;
	enum stream_mark_kind kind;
};

struct stream_cursor {
	/* What comes next: the first of the marks if there are any, or else an event. */
	uint64_t time_ns;
	struct ctf_event_class *class; /* its header has been read; NULL at the stream's end */
	GQueue marks;

	struct packet_reader reader;
	const struct ctf_stream_class *stream_class;
	const struct ctf_trace *trace;
	uint64_t shift_ns;
	uint64_t event_ns; /* of the last header read; it never steps back */
	uint64_t limit_ns; /* no event of this packet can be later */
	uint16_t cpu;

	struct cursor_shared *shared;
	GArray *files; /* struct stream_file, in order of time */
	guint files_opened;

	struct ctf_packet packet;
	uint64_t first_ns; /* when its first packet begins */
	uint64_t end_ns; /* when the open packet ends, or 0 */
	uint64_t discarded; /* events lost at the end of the open packet */
	bool started;
	bool in_packet;
	bool in_gap; /* damage has been met, and no good packet since */
};

/* Tells the user of a damaged file. */
void stream_report_damage(struct cursor_shared *shared, const char *path, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* At the end: says how many more reports there were than DAMAGE_REPORT_LIMIT. */
void stream_report_totals(const struct cursor_shared *shared);

/* Reads a file's first packet header. Reports damage if there is none. */
bool stream_file_probe(struct cursor_shared *shared, const struct ctf_trace *trace,
		       struct stream_file *file);

struct stream_cursor *stream_cursor_new(struct cursor_shared *shared,
					const struct ctf_trace *trace);
void stream_cursor_free(struct stream_cursor *stream);

/* Puts a gap in front of everything else. */
void stream_cursor_start_late(struct stream_cursor *stream, uint64_t since_ns);
/* Takes the first mark. */
struct stream_mark stream_cursor_take_mark(struct stream_cursor *stream);

/* The slow paths of the inline functions below. stream_cursor_seek() also finds a new stream's
 * first event. */
void stream_cursor_seek(struct stream_cursor *stream);
bool stream_cursor_read_again(struct stream_cursor *stream, struct ctf_record *record,
			      enum ctf_status status);

static inline bool stream_cursor_has_ended(const struct stream_cursor *stream)
{
	return !stream->class && !stream->marks.length;
}

/* Reads the event that comes next. If it is damaged, the stream has moved on instead. */
static inline bool stream_cursor_read(struct stream_cursor *stream, struct ctf_record *record)
{
	enum ctf_status status = ctf_read_body(stream->class, &stream->reader.cursor, record);

	return G_LIKELY(status == CTF_OK) || stream_cursor_read_again(stream, record, status);
}

/* Takes the time of the header that has just been read, unless it is far outside its packet. */
static inline bool stream_cursor_take_time(struct stream_cursor *stream)
{
	uint64_t own_ns = ctf_clock_ns(&stream->trace->clock, stream->reader.cursor.clock);
	int64_t time_ns = own_ns + stream->shift_ns; /* only the shift may make it negative */

	if (G_UNLIKELY(own_ns >= TRACE_TIME_LIMIT_NS || time_ns > (int64_t)stream->limit_ns))
		return false;
	stream->time_ns = stream->event_ns = MAX(time_ns, (int64_t)stream->event_ns);
	return true;
}

void stream_cursor_refuse_time(struct stream_cursor *stream);

/* Moves on from the event that has been read, whose record lasts as long as the batch. */
static inline void stream_cursor_advance(struct stream_cursor *stream)
{
	if (G_LIKELY(ctf_read_header(stream->stream_class, &stream->reader.cursor,
				     &stream->class) == CTF_OK)) {
		if (G_LIKELY(stream_cursor_take_time(stream)))
			return;
		stream_cursor_refuse_time(stream);
	}
	stream_cursor_seek(stream);
}

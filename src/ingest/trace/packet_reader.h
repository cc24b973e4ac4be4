/* SPDX-License-Identifier: MIT */
/*
 * Reads the packets of one CTF stream file through a small window, for traces and recordings alike.
 * The file is read and not mapped, since someone may truncate it meanwhile, and it does not stay
 * open, since a trace may have thousands of files.
 *
 * The caller embeds the struct and owns the path. Decoded events point into the window, so a window
 * that has been used is handed to the event buffer that is being filled, which frees it later. The
 * thread that reads the input calls everything here.
 */
#pragma once

#include "ctf/decode.h"
#include "event/event_buffer.h"
#include "ingest/trace/compressed_file.h"

#define PACKET_HEADER_ROOM 4096 /* for a packet's header and context */
#define PACKET_WINDOW_BYTES 65536

struct packet_reader {
	struct ctf_cursor cursor; /* in the open packet */
	const char *path;
	struct compressed_file *compressed; /* if set, it is read in place of the path */
	uint64_t file_size; /* lowered if a read comes up short */
	size_t read_size; /* the least to read at once */
	int read_errno; /* of a read that failed; the caller reports and clears it */
	bool window_used; /* the caller sets it when an event may point into the window */
	uint8_t *window;
	size_t window_size;
	uint64_t window_at; /* this and the rest are offsets in the file */
	uint64_t packet_at;
	uint64_t content_end;
	uint64_t packet_end;
};

/* As pread(), but it opens the file itself, and reads only a regular one. */
ssize_t read_file_at(const char *path, void *into, size_t size, uint64_t offset);

/* With a NULL buffer it frees the window at once. */
void packet_reader_drop_window(struct packet_reader *reader, struct event_buffer *buffer);

/*
 * Reads the header of the packet at `packet_at`, and sets `content_end` and `packet_end`. To read
 * the packet's events, the caller stores `cursor` in the reader.
 */
enum ctf_status packet_reader_open(struct packet_reader *reader, const struct ctf_trace *trace,
				   struct event_buffer *buffer, struct ctf_packet *packet,
				   struct ctf_cursor *cursor);
/* Moves the window to the cursor and brings in more of the packet. False if there is no more. */
bool packet_reader_slide(struct packet_reader *reader, struct event_buffer *buffer);

/* The cursor's offset in the file. */
static inline uint64_t packet_reader_position(const struct packet_reader *reader)
{
	return reader->packet_at + reader->cursor.origin + reader->cursor.at;
}

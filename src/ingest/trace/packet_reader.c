/* SPDX-License-Identifier: MIT */
#include "ingest/trace/packet_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

ssize_t read_file_at(const char *path, void *into, size_t size, uint64_t offset)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;
	ssize_t got = -1;

	if (fd < 0)
		return -1;
	errno = EINVAL;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		got = pread(fd, into, size, (off_t)offset);
	close(fd);
	return got;
}

void packet_reader_drop_window(struct packet_reader *reader, struct event_buffer *buffer)
{
	if (reader->window_used && buffer)
		event_buffer_own(buffer, reader->window, reader->window_size);
	else
		g_free(reader->window);
	reader->window = NULL;
	reader->window_used = false;
	reader->window_at = reader->window_size = 0;
}

static void load_window(struct packet_reader *reader, struct event_buffer *buffer, uint64_t at,
			size_t size)
{
	ssize_t got;

	size = MIN(MAX(size, reader->read_size), reader->file_size - at);
	packet_reader_drop_window(reader, buffer);
	reader->window = g_malloc(size + CTF_SLACK);
	got = reader->compressed
		      ? compressed_file_read(reader->compressed, reader->window, size, at)
		      : read_file_at(reader->path, reader->window, size, at);
	if (got < 0)
		reader->read_errno = errno;
	reader->window_at = at;
	reader->window_size = MAX(got, 0);
	memset(reader->window + reader->window_size, 0, CTF_SLACK);
	if (reader->window_size < size)
		reader->file_size = at + reader->window_size;
}

static uint64_t window_end(const struct packet_reader *reader)
{
	return reader->window_at + reader->window_size;
}

enum ctf_status packet_reader_open(struct packet_reader *reader, const struct ctf_trace *trace,
				   struct event_buffer *buffer, struct ctf_packet *packet,
				   struct ctf_cursor *cursor)
{
	uint64_t at = reader->packet_at, size = reader->file_size, content, whole;
	enum ctf_status status;

	if (MIN(at + PACKET_HEADER_ROOM, size) > window_end(reader))
		load_window(reader, buffer, at, PACKET_HEADER_ROOM);
	reader->content_end = UINT64_MAX;
	status = ctf_packet_open(trace, reader->window + (at - reader->window_at),
				 window_end(reader) - at, packet, cursor);
	if (status != CTF_OK)
		return status;
	whole = ctf_packet_has(packet, CTF_PACKET_SIZE) ? packet->fields[CTF_PACKET_SIZE] / 8
							: size - at;
	content = ctf_packet_has(packet, CTF_CONTENT_SIZE) ? packet->fields[CTF_CONTENT_SIZE] / 8
							   : whole;
	if (!whole || content < cursor->at || content > whole)
		return CTF_DAMAGED;
	reader->content_end = at + content;
	reader->packet_end = at + whole;
	cursor->end = MIN(cursor->end, content);
	return CTF_OK;
}

bool packet_reader_slide(struct packet_reader *reader, struct event_buffer *buffer)
{
	uint64_t at = packet_reader_position(reader);

	if (window_end(reader) >= MIN(reader->content_end, reader->file_size))
		return false;
	load_window(reader, buffer, at, 2 * (window_end(reader) - at));
	reader->cursor.data = reader->window;
	reader->cursor.origin = at - reader->packet_at;
	reader->cursor.at = 0;
	reader->cursor.end = MIN(reader->content_end, window_end(reader)) - at;
	return true;
}

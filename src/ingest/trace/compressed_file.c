/* SPDX-License-Identifier: MIT */
#include "ingest/trace/compressed_file.h"

#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

#include "event/recording_format.h"
#include "event/recording_frames.h"
#include "ingest/trace/packet_reader.h"

#define SEARCH_BYTES 16384
/* The start of a frame head, which is the same in all of them. */
#define MARKER_BYTES offsetof(struct frame_head, compressed_bytes)

struct listed_frame {
	uint64_t at; /* of its data in the file */
	uint64_t plain_at;
	uint32_t compressed_bytes; /* 0 if it stands for a damaged part */
	uint32_t plain_bytes;
};

struct compressed_file {
	char *path;
	GArray *frames; /* struct listed_frame */
	uint64_t plain_bytes;
	const struct listed_frame *cached; /* or NULL */
	uint8_t *cache;
};

static void add_frame(struct compressed_file *file, uint64_t at, uint32_t compressed_bytes,
		      uint32_t plain_bytes)
{
	struct listed_frame frame = { at, file->plain_bytes, compressed_bytes, plain_bytes };

	g_array_append_val(file->frames, frame);
	file->plain_bytes += plain_bytes;
}

/* Gives the sizes in the host's byte order. */
static bool read_head(const char *path, uint64_t at, struct frame_head *head)
{
	if (read_file_at(path, head, sizeof(*head), at) != sizeof(*head))
		return false;
	head->compressed_bytes = GUINT32_FROM_LE(head->compressed_bytes);
	head->plain_bytes = GUINT32_FROM_LE(head->plain_bytes);
	return GUINT32_FROM_LE(head->magic) == FRAME_HEAD_MAGIC &&
	       GUINT32_FROM_LE(head->rest_bytes) == FRAME_HEAD_REST_BYTES &&
	       head->compressed_bytes && head->plain_bytes &&
	       head->compressed_bytes <= ZSTD_compressBound(FRAME_LIMIT_BYTES) &&
	       head->plain_bytes <= FRAME_LIMIT_BYTES;
}

/* The offset of the first frame head from `at` on, or `end`. */
static uint64_t find_head(const char *path, uint64_t at, uint64_t end)
{
	const struct frame_head marker = { .magic = GUINT32_TO_LE(FRAME_HEAD_MAGIC),
					   .rest_bytes = GUINT32_TO_LE(FRAME_HEAD_REST_BYTES) };
	char bytes[SEARCH_BYTES];

	for (; at < end; at += SEARCH_BYTES - MARKER_BYTES) {
		ssize_t got = read_file_at(path, bytes, SEARCH_BYTES, at);
		const char *found = got > 0 ? memmem(bytes, got, &marker, MARKER_BYTES) : NULL;

		if (found)
			return at + (found - bytes);
		if (got < SEARCH_BYTES)
			break;
	}
	return end;
}

/* A damaged part stands for one packet, so that those after it stay aligned. */
static void list_frames(struct compressed_file *file, uint64_t end)
{
	for (uint64_t at = 0; at < end;) {
		uint64_t data_at = at + sizeof(struct frame_head);
		struct frame_head head;
		bool has_head = read_head(file->path, at, &head);

		if (has_head && data_at + head.compressed_bytes <= end) {
			add_frame(file, data_at, head.compressed_bytes, head.plain_bytes);
			at = data_at + head.compressed_bytes;
			continue;
		}
		at = find_head(file->path, at + 1, end);

		/* One byte reads as the start of a packet that was cut short. */
		bool cut_short = at == end && (has_head || data_at > end);

		add_frame(file, 0, 0, cut_short ? 1 : PACKET_BYTES);
	}
}

struct compressed_file *compressed_file_open(const char *path)
{
	struct compressed_file *file = g_new0(struct compressed_file, 1);
	struct stat about;

	file->path = g_strdup(path);
	file->frames = g_array_new(FALSE, FALSE, sizeof(struct listed_frame));
	if (!stat(path, &about) && S_ISREG(about.st_mode))
		list_frames(file, about.st_size);
	return file;
}

void compressed_file_free(struct compressed_file *file)
{
	if (!file)
		return;
	g_free(file->cache);
	g_array_unref(file->frames);
	g_free(file->path);
	g_free(file);
}

uint64_t compressed_file_size(const struct compressed_file *file)
{
	return file->plain_bytes;
}

void compressed_file_drop_cache(struct compressed_file *file)
{
	g_clear_pointer(&file->cache, g_free);
	file->cached = NULL;
}

static int compare_with_frame(const void *key, const void *element)
{
	const struct listed_frame *frame = element;
	uint64_t offset = *(const uint64_t *)key;

	return offset < frame->plain_at ? -1 : offset >= frame->plain_at + frame->plain_bytes;
}

/* False, with errno set, only if the file cannot be read. */
static bool decode(struct compressed_file *file, const struct listed_frame *frame)
{
	g_autofree char *bytes = g_malloc(frame->compressed_bytes + 1);
	ssize_t got = read_file_at(file->path, bytes, frame->compressed_bytes, frame->at);

	if (got < 0)
		return false;
	file->cache = g_realloc(file->cache, frame->plain_bytes);
	if (ZSTD_decompress(file->cache, frame->plain_bytes, bytes, got) != frame->plain_bytes)
		memset(file->cache, 0, frame->plain_bytes);
	file->cached = frame;
	return true;
}

ssize_t compressed_file_read(struct compressed_file *file, void *into, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size && offset < file->plain_bytes) {
		const struct listed_frame *frame =
			bsearch(&offset, file->frames->data, file->frames->len, sizeof(*frame),
				compare_with_frame);
		size_t part = MIN(size - done, frame->plain_at + frame->plain_bytes - offset);

		if (frame != file->cached && !decode(file, frame))
			return -1;
		memcpy((char *)into + done, file->cache + (offset - frame->plain_at), part);
		done += part;
		offset += part;
	}
	return (ssize_t)done;
}

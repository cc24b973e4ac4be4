/* SPDX-License-Identifier: MIT */
#include "history/snapshot_block.h"

#include <zstd.h>

#include "history/message_reader.h"
#include "history/message_writer.h"
#include "history/stored_types.h"

/* These take about 2 MiB. The window reaches the interval before, which has most to match. */
#define COMPRESSION_LEVEL 9
#define WINDOW_LOG 20
#define HASH_LOG 17
#define CHAIN_LOG 16

#define READER_WINDOW_LOG 24
#define PLAIN_LIMIT (128 << 20)

struct block_writer {
	struct message_writer *messages;
	ZSTD_CCtx *stream;
	size_t plain_bytes;
};

struct block_writer *block_writer_new(void)
{
	struct block_writer *writer = g_new0(struct block_writer, 1);

	writer->messages = message_writer_new();
	writer->stream = ZSTD_createCCtx();
	if (writer->stream) {
		ZSTD_CCtx_setParameter(writer->stream, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
		ZSTD_CCtx_setParameter(writer->stream, ZSTD_c_windowLog, WINDOW_LOG);
		ZSTD_CCtx_setParameter(writer->stream, ZSTD_c_hashLog, HASH_LOG);
		ZSTD_CCtx_setParameter(writer->stream, ZSTD_c_chainLog, CHAIN_LOG);
	}
	return writer;
}

void block_writer_free(struct block_writer *writer)
{
	message_writer_free(writer->messages);
	ZSTD_freeCCtx(writer->stream);
	g_free(writer);
}

static GBytes *write_piece(struct block_writer *writer, const struct interval_message *message)
{
	g_autoptr(GString) plain = g_string_new(NULL);

	message_write(writer->messages, &stored_interval, message, plain);
	writer->plain_bytes += plain->len;

	size_t room = ZSTD_compressBound(plain->len) + ZSTD_CStreamOutSize();
	ZSTD_inBuffer input = { plain->str, plain->len, 0 };
	ZSTD_outBuffer output = { g_malloc(room), room, 0 };
	bool flushed = writer->stream && writer->plain_bytes <= PLAIN_LIMIT &&
		       !ZSTD_compressStream2(writer->stream, &output, &input, ZSTD_e_flush);
	GBytes *piece = flushed ? g_bytes_new(output.dst, output.pos) : NULL;

	g_free(output.dst);
	return piece;
}

GBytes *block_write_snapshot(struct block_writer *writer, struct snapshot *snapshot)
{
	struct interval_message message = { .snapshot = snapshot };

	outline_add(&message.outline, snapshot);

	GBytes *piece = write_piece(writer, &message);

	outline_clear(&message.outline);
	return piece;
}

GBytes *block_write_outline(struct block_writer *writer, const struct outline *outline)
{
	return write_piece(writer, &(struct interval_message){ .outline = *outline });
}

size_t block_writer_plain_bytes(const struct block_writer *writer)
{
	return writer->plain_bytes;
}

struct block_reader {
	struct message_reader *messages;
	ZSTD_DCtx *stream;
	size_t plain_bytes;
};

struct block_reader *block_reader_new(const struct rebase *rebase)
{
	struct block_reader *reader = g_new0(struct block_reader, 1);

	reader->messages = message_reader_new(rebase);
	reader->stream = ZSTD_createDCtx();
	if (reader->stream)
		ZSTD_DCtx_setParameter(reader->stream, ZSTD_d_windowLogMax, READER_WINDOW_LOG);
	return reader;
}

void block_reader_free(struct block_reader *reader)
{
	message_reader_free(reader->messages);
	ZSTD_freeDCtx(reader->stream);
	g_free(reader);
}

bool block_reader_add(struct block_reader *reader, const void *piece, size_t size)
{
	ZSTD_inBuffer input = { piece, size, 0 };
	ZSTD_outBuffer output = { 0 };
	bool valid = reader->stream;

	while (valid && (input.pos < input.size || output.pos == output.size)) {
		if (output.pos == output.size) {
			output.size = MAX(2 * output.size, ZSTD_DStreamOutSize());
			output.dst = g_realloc(output.dst, output.size);
		}
		valid = !ZSTD_isError(ZSTD_decompressStream(reader->stream, &output, &input)) &&
			reader->plain_bytes + output.pos <= PLAIN_LIMIT;
	}
	if (!valid) {
		g_free(output.dst);
		return false;
	}
	reader->plain_bytes += output.pos;
	return message_reader_add(reader->messages,
				  g_bytes_new_take(g_realloc(output.dst, output.pos), output.pos));
}

uint32_t block_reader_count(const struct block_reader *reader)
{
	return message_reader_count(reader->messages);
}

static struct finding_log *log_of(const struct outline *outline)
{
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(logged_finding_unref);

	for (uint32_t i = 0; i < outline->finding_count; i++)
		g_ptr_array_add(entries, logged_finding_new(&outline->findings[i]));
	return finding_log_new((struct logged_finding **)entries->pdata, entries->len);
}

struct snapshot *block_read_snapshot(struct block_reader *reader, uint32_t index)
{
	struct interval_message message = { 0 };
	size_t bytes = message_read(reader->messages, index, &stored_interval, &message);

	if (bytes && message.snapshot) {
		message.snapshot->bytes = bytes;
		message.snapshot->finding_log = log_of(&message.outline);
	} else {
		g_clear_pointer(&message.snapshot, snapshot_unref);
	}
	outline_clear(&message.outline);
	return message.snapshot;
}

bool block_read_outline(struct block_reader *reader, uint32_t index, struct outline *outline)
{
	struct interval_message message = { 0 };
	bool valid = message_read(reader->messages, index, &stored_interval_outline, &message);

	*outline = message.outline;
	return valid;
}

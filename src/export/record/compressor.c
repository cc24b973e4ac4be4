/* SPDX-License-Identifier: MIT */
#include "export/record/compressor.h"

#include <string.h>
#include <zstd.h>

#include "event/recording_frames.h"

/* Higher levels save 2% more of a recording, and take twice the time. */
#define COMPRESSION_LEVEL 3

struct compressor {
	ZSTD_CCtx *context;
	GString *frames;
};

struct compressor *compressor_new(void)
{
	struct compressor *compressor = g_new(struct compressor, 1);

	compressor->context = ZSTD_createCCtx();
	if (!compressor->context)
		g_error("failed to allocate a zstd context");
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_checksumFlag, 1);
	compressor->frames = g_string_new(NULL);
	return compressor;
}

void compressor_free(struct compressor *compressor)
{
	if (!compressor)
		return;
	ZSTD_freeCCtx(compressor->context);
	g_string_free(compressor->frames, TRUE);
	g_free(compressor);
}

static bool append_frame(struct compressor *compressor, const char *data, size_t size,
			 GError **error)
{
	GString *frames = compressor->frames;
	size_t at = frames->len + sizeof(struct frame_head), room = ZSTD_compressBound(size), made;

	g_string_set_size(frames, at + room);
	made = ZSTD_compress2(compressor->context, frames->str + at, room, data, size);
	if (ZSTD_isError(made))
		return error_set(error, ERROR_FAILED, "cannot compress the recording: %s",
				 ZSTD_getErrorName(made));

	const struct frame_head head = { GUINT32_TO_LE(FRAME_HEAD_MAGIC),
					 GUINT32_TO_LE(FRAME_HEAD_REST_BYTES), GUINT32_TO_LE(made),
					 GUINT32_TO_LE(size) };

	memcpy(frames->str + at - sizeof(head), &head, sizeof(head));
	g_string_truncate(frames, at + made);
	return true;
}

const GString *compressor_run(struct compressor *compressor, const void *data, size_t size,
			      GError **error)
{
	g_string_truncate(compressor->frames, 0);
	for (size_t done = 0; done < size; done += FRAME_LIMIT_BYTES)
		if (!append_frame(compressor, (const char *)data + done,
				  MIN(size - done, FRAME_LIMIT_BYTES), error))
			return NULL;
	return compressor->frames;
}

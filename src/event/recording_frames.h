/* SPDX-License-Identifier: MIT */
/*
 * The files of a compressed recording. Each is a run of independent zstd frames, which together
 * hold the plain file. It is only constants and types, for any thread.
 */
#pragma once

#include <stdint.h>

#define COMPRESSED_SUFFIX ".zst"
#define FRAME_LIMIT_BYTES (1 << 20) /* of the plain file in one frame */

/*
 * A skippable frame, which zstd(1) passes over. One precedes each frame of data, so that a reader
 * can list the frames without decoding them, and can find the next one after damage. It is
 * little-endian, as all of zstd's format is.
 */
struct __attribute__((packed)) frame_head {
	uint32_t magic;
	uint32_t rest_bytes; /* of this struct */
	uint32_t compressed_bytes;
	uint32_t plain_bytes;
};

#define FRAME_HEAD_MAGIC 0x184d2a5c
#define FRAME_HEAD_REST_BYTES 8

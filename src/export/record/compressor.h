/* SPDX-License-Identifier: MIT */
/*
 * Makes the frames of a compressed recording (event/recording_frames.h). An encoder owns one, and
 * uses it on the writer.
 */
#pragma once

#include "base/error.h"

struct compressor;

struct compressor *compressor_new(void);
void compressor_free(struct compressor *compressor);

/* The data as frames, which last until the next call. NULL on failure. */
const GString *compressor_run(struct compressor *compressor, const void *data, size_t size,
			      GError **error);

/* SPDX-License-Identifier: MIT */
/*
 * Decodes a kernel tracepoint's raw record into fields, by its tracefs format. The --event source
 * owns each decoder. It never changes, so any thread may call it.
 */
#pragma once

#include "base/fields.h"
#include "ingest/perf/tracefs.h"

struct tracepoint_decoder {
	struct payload_decoder decoder;
	const struct tep_event *format; /* must outlive the decoder */
};

struct tracepoint_decoder tracepoint_decoder_of(const struct tep_event *format);

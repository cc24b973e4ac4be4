/* SPDX-License-Identifier: MIT */
/* Decodes a kernel tracepoint's raw record into fields, by its format. */
#pragma once

#include "base/fields.h"
#include "ingest/perf/tracefs.h"

struct format_decoder {
	struct payload_decoder decoder;
	const struct tep_event *format; /* must outlive it */
};

struct format_decoder format_decoder_of(const struct tep_event *format);

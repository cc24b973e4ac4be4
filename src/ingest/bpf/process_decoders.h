/* SPDX-License-Identifier: MIT */
/* Decodes the records of process_records.h, on the capture thread. See bpf_decoders.h. */
#pragma once

#include <unistd.h>

#include "ingest/bpf/bpf_decoders.h"
#include "ingest/process/command_line.h"

G_STATIC_ASSERT(ARGUMENT_BYTES == COMMAND_LINE_BYTES);

DECODER(decode_program, program_record)
{
	char *cmdline = command_line_join(record->arguments, record->length, record->cut);
	const struct process_sample sample = {
		.tid = record->tid,
		.known = PROCESS_UID,
		.uid = record->uid,
		.cmdline = cmdline ? own_text(reader, cmdline) : NULL,
		.max_rss_bytes = record->max_rss_pages * getpagesize(),
		.at_exec = record->started,
	};

	add(reader, EVENT_PROCESS, EVENT_UNCOUNTED)->process =
		event_buffer_copy(&reader->batch, &sample, sizeof(sample));
}

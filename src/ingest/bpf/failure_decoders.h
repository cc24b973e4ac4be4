/* SPDX-License-Identifier: MIT */
/* Decodes the records of failure_records.h, on the capture thread. See bpf_decoders.h. */
#pragma once

#include "ingest/bpf/bpf_arguments.h"
#include "ingest/bpf/bpf_decoders.h"

/* arg: the size of the record */
DECODER(decode_arguments, arguments_record)
{
	char *first = bpf_arguments_first(record), *second = bpf_arguments_second(record);
	const struct syscall_arguments arguments = {
		.values = (const uint64_t *)record->values,
		.count = record->flags & ARGUMENTS_FOUR ? 4 : G_N_ELEMENTS(record->values),
		.id = record->id == ID_ODD ? SYSCALL_UNKNOWN : record->id,
		.flags = record->flags,
		.error = record->error,
		.open_file_limit = record->open_file_limit,
		.first = first ? own_text(reader, first) : NULL,
		.second = second ? own_text(reader, second) : NULL,
	};

	name_syscall(reader, record->id);
	add(reader, EVENT_ARGUMENTS, EVENT_UNCOUNTED)->arguments =
		event_buffer_copy(&reader->batch, &arguments, sizeof(arguments));
}

/* arg: the status */
DECODER(decode_exit_status, no_record)
{
	add(reader, EVENT_EXIT_STATUS, EVENT_UNCOUNTED)->value = arg;
}

/* arg: the tid of its target */
DECODER(decode_signal, signal_record)
{
	add(reader, EVENT_SIGNAL, 0)->signal =
		(struct signal_event){ (int32_t)arg, record->signal, record->from_kernel };
}

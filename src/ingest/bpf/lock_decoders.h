/* SPDX-License-Identifier: MIT */
/* Decodes the records of lock_records.h, on the capture thread. See bpf_decoders.h. */
#pragma once

#include "ingest/bpf/bpf_decoders.h"

/* arg: the tid */
DECODER(decode_lock_wait, lock_wait_record)
{
	add(reader, EVENT_LOCK_WAIT, EVENT_UNCOUNTED)->lock_wait = (struct lock_wait_event){
		.tid = (int32_t)arg,
		.owner = record->owner,
		.address = record->address,
		.scope = record->scope,
		.kind = record->kind,
		.flags = record->flags,
	};
}

/* arg: the size of the record, whose `id` is the waiter's tid */
DECODER(decode_locked_file, path_record)
{
	add(reader, EVENT_LOCKED_FILE, EVENT_UNCOUNTED)->locked_file =
		(struct locked_file_event){ (int32_t)record->id,
					    own_text(reader, bpf_name_file(record)) };
}

/* SPDX-License-Identifier: MIT */
/* Decodes the records of memory_records.h, on the capture thread. See bpf_decoders.h. */
#pragma once

#include <unistd.h>

#include "ingest/bpf/bpf_decoders.h"
#include "ingest/bpf/memory_records.h"

/* arg: the bits of enum memory_wait */
DECODER(decode_memory_wait, no_record)
{
	add(reader, EVENT_MEMORY_WAIT, EVENT_UNCOUNTED)->value = arg;
}

/* arg: whether compaction begins */
DECODER(decode_compaction, no_record)
{
	add(reader, EVENT_COMPACTION, 0)->value = arg;
}

/* arg: the tid of the victim */
DECODER(decode_oom_kill, oom_kill_record)
{
	uint64_t page_bytes = getpagesize();
	const struct oom_kill_event kill = {
		.tid = (int32_t)arg,
		.rss_bytes = record->rss_pages * page_bytes,
		.swap_bytes = record->swap_pages * page_bytes,
		.limit_bytes = record->limit_pages * page_bytes,
		.cgroup = record->cgroup,
	};

	add(reader, EVENT_OOM_KILL, 0)->oom_kill =
		event_buffer_copy(&reader->batch, &kill, sizeof(kill));
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records of memory_probes.bpf.h. */
#pragma once

/* clang-format off */
#define MEMORY_RECORD_TYPES(X) \
	X(MEMORY_WAIT, no_record,       decode_memory_wait, 0) \
	X(COMPACTION,  no_record,       decode_compaction,  0) \
	X(OOM_KILL,    oom_kill_record, decode_oom_kill,    0)
/* clang-format on */

/* As struct oom_kill_event, but in pages. */
struct oom_kill_record {
	__u64 rss_pages;
	__u64 swap_pages;
	__u64 limit_pages;
	__u64 cgroup;
};

/* SPDX-License-Identifier: MIT */
/*
 * perf's side-band records, which say what processes map, and when they fork and exit. They are
 * few, so a worker reads copies of them. This module has no state.
 */
#pragma once

#include <glib.h>

#include "ingest/perf/perf_ring.h"

struct perf_mmap2_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, inode_generation;
	uint32_t protection, flags;
	char path[];
};

struct perf_task_record {
	struct perf_event_header header;
	int32_t pid, parent_pid;
	int32_t tid, parent_tid;
};

/* Empties a ring, and appends a copy of each record, for g_free(). */
void side_band_copy(struct perf_event_mmap_page *page, size_t ring_bytes, GPtrArray *records);
/* By time. */
void side_band_sort(GPtrArray *records);
const struct perf_sample_id *side_band_id(const struct perf_event_header *header);

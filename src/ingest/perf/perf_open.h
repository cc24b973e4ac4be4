/* SPDX-License-Identifier: MIT */
/* Opens perf events, and explains why one cannot be opened. Any thread may use it. */
#pragma once

#include "base/error.h"
#include "ingest/perf/perf_ring.h"

/* A disabled event that samples every hit, stamped with the kernel's CLOCK_MONOTONIC. */
struct perf_event_attr perf_sampling_attr(uint32_t type, uint64_t config,
					  uint64_t more_sample_type);
/* perf_event_open() for the whole of one CPU. */
int perf_open(struct perf_event_attr *attr, int cpu, int group_fd);
/* Sets an error that explains the errno of a failed perf_open(). Returns false. */
bool perf_fail(GError **error, const char *what);

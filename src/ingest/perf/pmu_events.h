/* SPDX-License-Identifier: MIT */
/*
 * The events that --perf-counter accepts, under the names that perf(1) gives them. It has no state,
 * so any thread may use it.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/error.h"

struct pmu_event {
	uint32_t type; /* PERF_TYPE_* */
	uint64_t config;
};

/* Fails with ERROR_USAGE and a message that lists the valid names. */
bool pmu_event_parse(const char *name, struct pmu_event *kind, GError **error);
/* "page-faults, minor-faults, ..." for one PERF_TYPE_*. The caller frees it. */
char *pmu_event_names(uint32_t type);

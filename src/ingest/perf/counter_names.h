/* SPDX-License-Identifier: MIT */
/* The counters that --perf-counter knows, by perf's names. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/error.h"

struct counter_kind {
	uint32_t type; /* PERF_TYPE_* */
	uint64_t config;
};

/* Fails with ERROR_USAGE, naming the valid ones. */
bool counter_kind_parse(const char *name, struct counter_kind *kind, GError **error);
/* "page-faults, minor-faults, ..." for one PERF_TYPE_*. The caller frees it. */
char *counter_names(uint32_t type);

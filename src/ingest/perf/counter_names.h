/* SPDX-License-Identifier: MIT */
/* The old name of pmu_events.h, until man/generate.c has moved. */
#pragma once

#include "ingest/perf/pmu_events.h"

#define counter_names pmu_event_names

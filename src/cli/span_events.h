/* SPDX-License-Identifier: MIT */
/* Has the events of each --span captured, as if another option had named them. Main thread only. */
#pragma once

#include "ingest/source.h"

/*
 * Adds to the lists of `sources`. With `prefers_usdt`, a name that nothing else accounts for is
 * that of a USDT probe, and otherwise that of an LTTng-UST event.
 */
void span_events_capture(struct source_config *sources, char **spans, const GPtrArray *presets,
			 bool prefers_usdt);

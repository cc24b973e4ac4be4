/* SPDX-License-Identifier: MIT */
/*
 * Works out the fields that lttng-modules' events have and tracetop's lack, in lttng-modules'
 * encodings, so that LTTng's tools can read a recording. It keeps no state, and runs on the writer.
 */
#pragma once

#include "event/event_layout.h"
#include "export/record/statedump.h"

/* The result points into the statedump, which must not have applied the event yet. */
struct lttng_compat lttng_compat_of(const struct statedump *statedump, const struct event *event);

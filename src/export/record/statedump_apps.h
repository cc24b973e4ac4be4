/* SPDX-License-Identifier: MIT */
/*
 * The part of a statedump that is about applications: each counter's last sample, and the events
 * that say where their code is loaded. It owns copies of those events, and is used on the thread
 * that uses its statedump.
 */
#pragma once

#include <glib.h>

#include "base/intmap.h"
#include "event/event.h"

/* All zeroes is empty. */
struct statedump_apps {
	struct intmap counters; /* by id */
	struct intmap loader_names; /* the ids of the events that describe binaries */
	struct intmap loads; /* by local pid: a GPtrArray of those events, in order */
	size_t load_bytes;
	uint64_t loads_left_out;
};

void statedump_apps_clear(struct statedump_apps *apps);
void statedump_apps_name(struct statedump_apps *apps, uint32_t id, const char *name);
/* Takes EVENT_APP and EVENT_COUNTER. */
void statedump_apps_apply(struct statedump_apps *apps, const struct event *event);
/* The process has ended, or runs another program. */
void statedump_apps_unload(struct statedump_apps *apps, int32_t local_pid);
/* Calls `visit` with each event that it holds. */
void statedump_apps_for_each(const struct statedump_apps *apps, GFunc visit, void *context);

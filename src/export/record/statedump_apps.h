/* SPDX-License-Identifier: MIT */
/*
 * The part of a scene that is about applications: their counters, and where their code is loaded.
 */
#pragma once

#include "base/intmap.h"
#include "event/event.h"

/* All zeroes is empty. */
struct scene_apps {
	struct intmap counters;
	struct intmap loader_names; /* the ids of events that tell of binaries */
	struct intmap loads; /* by local pid: those events, in order */
	size_t load_bytes;
};

void scene_apps_clear(struct scene_apps *apps);
void scene_apps_name(struct scene_apps *apps, uint32_t id, const char *name);
/* Takes EVENT_APP and EVENT_COUNTER. */
void scene_apps_absorb(struct scene_apps *apps, const struct event *event);
/* The process has ended, or runs another program. */
void scene_apps_unload(struct scene_apps *apps, int32_t local_pid);
void scene_apps_tell(const struct scene_apps *apps, uint64_t time_ns, event_sink *sink,
		     void *context);

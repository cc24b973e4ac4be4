/* SPDX-License-Identifier: MIT */
/*
 * With many threads or CPUs, most of an event's time goes to cache misses, one after another. The
 * scout walks ahead of the state machine and asks for that memory early. It changes nothing.
 */
#pragma once

#include "state/machine.h"

/* How many events it covers in one go. */
#define SCOUT_STRIDE 8
/* A thread that has not run for this many switches has left the caches. */
#define COLD_SWITCHES 64

/* Whether this batch is worth scouting. If so, it gets its lead. */
bool scout_begin(struct state *state, const struct event *events, uint32_t count);
/* Comes before the event at `index`, a multiple of the stride. */
void scout_ahead(const struct state *state, const struct event *events, uint32_t count,
		 int64_t index);

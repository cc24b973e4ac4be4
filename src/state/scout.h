/* SPDX-License-Identifier: MIT */
/*
 * With many threads or CPUs, most of an event's time goes to cache misses, one after another. The
 * scout walks ahead of the state machine and asks for that memory early. It changes nothing.
 */
#pragma once

#include "state/machine.h"

/* How many events it is ahead. */
#define SCOUT_LEAD 24
/* A thread that has not run for this many switches has left the caches. */
#define COLD_SWITCHES 64

static inline bool scout_is_wanted(const struct state *state)
{
	return state->switches - state->last_cold_switch < COLD_SWITCHES;
}

/* Comes before the event at `index` is taken; the first index is -SCOUT_LEAD. */
void scout(const struct state *state, const struct event *events, uint32_t count, int64_t index);

/* SPDX-License-Identifier: MIT */
/*
 * With many threads or CPUs, most of an event's time goes to cache misses, one after another. The
 * scout walks a batch ahead of the state machine and asks for that memory early. No figure
 * depends on it.
 */
#pragma once

#include "state/machine.h"

/* It moves on by this many events at a time, and is up to SCOUT_STEPS of those strides ahead. */
#define SCOUT_STRIDE 8
#define SCOUT_STEPS 3
/* A thread that has not run for this many switches has left the caches. */
#define COLD_SWITCHES 256

/* Some events, and a bit for each that brings a thread onto the scene. */
struct stride {
	const struct event *events;
	uint32_t count;
	uint32_t bringing;
};

struct scout {
	const struct state *state;
	const struct event *next;
	const struct event *end;
	bool for_threads;
	bool for_cpus;
	struct stride strides[SCOUT_STEPS]; /* the furthest first */
};

/* Returns whether the batch is worth scouting, and if so takes its lead. */
bool scout_begin(struct scout *scout, struct state *state, const struct event *events,
		 uint32_t count);
/* Comes before each stride of events. */
void scout_advance(struct scout *scout);

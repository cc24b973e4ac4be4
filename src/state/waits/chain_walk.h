/* SPDX-License-Identifier: MIT */
/*
 * Follows a wait through the graph to its root, at the end of an interval. At each thread it asks
 * what that thread did for most of the time in question, and goes on only on evidence: an edge of
 * its own, or the thread that ended its sleep. Capture thread.
 */
#pragma once

#include "state/waits/spells.h"

/* One thread's wait. `edge` is NULL if only a wake-up, or the stall itself, is evidence of it. */
struct walk_step {
	struct thread_ref waiter;
	const struct graph_edge *edge;
	struct period period; /* the part of the victim's stall that this wait explains */
	uint8_t reason;
};

/* It borrows from the graph, and is valid until the interval has ended. */
struct chain_walk {
	struct walk_step steps[CHAIN_LINKS];
	uint8_t length;
	uint8_t cycle_start; /* of a deadlock: the step whose waiter is the root */
	uint8_t root_kind;
	struct thread_ref root;
	struct period root_period;
	struct spell root_spell;
	char *address;
	bool selected; /* the user has selected a thread in it */
};

void chain_walk_edge(struct wait_state *waits, const struct graph_edge *edge,
		     struct chain_walk *walk);
/* For a sleep that has no edge. `holder` is whoever ended it, and may be NULL. */
void chain_walk_sleep(struct wait_state *waits, const struct thread_ref *victim,
		      const struct stall *stall, struct thread *holder, struct chain_walk *walk);

/* SPDX-License-Identifier: MIT */
/*
 * The pieces that findings' sentences are made of, so that every rule words an actor, a chain and a
 * root in the same way. They keep no state, so any thread may call them. Each result is a value,
 * whose `text` lasts to the end of the expression.
 */
#pragma once

#include "state/public/wait_chain.h"

struct actor_text {
	char text[64];
};

struct phrase {
	char text[1536];
};

/* An actor as a sentence names it: "audio (812)", "irq 31 eth0", "the CPU quota". */
struct actor_text actor_text(const struct actor *actor);

/* "web (10)", or "web (10) and 5 other threads"; "a remote client" if the waiter is not local. */
struct phrase victims_text(const struct root_cause *cause);

/* callstack_function(), or NULL for an address that no file can explain, as in unnamed JIT code. */
char *function_worth_naming(const struct callstack *stack);
/* " in reload_config", or "" if there is no such function. */
struct phrase in_function_text(const struct callstack *stack);

/*
 * Whoever holds the victim up, and every link from there to the root, with what the root was doing.
 * It is the object of the rule's own "waited 1.7 s for a reply from" or "a lock held by":
 *
 *	cache (20), which was running compact_table
 *	postgres (25), which waited in ProcSleep for postgres (23), asleep in secure_read
 *	cache (20), stopped by SIGSTOP from bash (9)
 *	192.0.2.7:53
 *	something unknown
 */
struct phrase holders_text(const struct stall *stall);

/* What the root was doing, as that ends: ", which was running compact_table". It may be "". */
struct phrase root_text(const struct stall *stall);
/* The same by itself: "running compact_table". */
struct phrase root_words(const struct wait_root *root);

/*
 * For where a finding's text would be cut off before its root: only the two ends of its chain, as
 * in "web (10) waited 3 s, in the end for cache (20), asleep in compact". It is "" if there is no
 * link to omit.
 */
struct phrase finding_headline(const struct finding *finding);

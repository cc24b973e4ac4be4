/* SPDX-License-Identifier: MIT */
/*
 * Gives stalls their wait chains: it adds the stacks to a walk, and joins its root to the blame for
 * CPUs, quotas and disks. It runs at the end of an interval, on the capture thread.
 */
#pragma once

#include "state/waits/chain_walk.h"

/* The caller owns the chain. It also asks the sources for the stacks that the next one will need.
 */
struct wait_chain *chain_from_walk(struct wait_state *waits, const struct chain_walk *walk);
/* For a stall that has no edge: a wait for a CPU, a block, or a sleep on a lock. */
struct wait_chain *chain_from_culprits(struct wait_state *waits, const struct stall *stall);

/* SPDX-License-Identifier: MIT */
/*
 * Turns the edges of an interval into its figures: a stall for each wait, each thread's time held
 * up, and a root cause for each root. It runs at the end of the interval, on the capture thread.
 */
#pragma once

#include "state/waits/wait_state.h"

/* Fills in waits->causes, and gives every stall that is kept a wait chain. */
void root_causes_find(struct wait_state *waits);

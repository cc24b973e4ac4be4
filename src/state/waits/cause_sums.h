/* SPDX-License-Identifier: MIT */
/*
 * Counts the victims of each root cause, and the time that they lost. A thread's waits count once
 * where they overlap, as an event loop's do, and as two kinds of evidence for one wait do. It runs
 * at the end of an interval, on the capture thread.
 */
#pragma once

#include "state/waits/wait_state.h"

struct cause_wait {
	uint32_t cause; /* an index into the causes */
	uint32_t victim; /* a serial, or 0 for a sender on another machine */
	struct period period;
	uint64_t sum_ns; /* of many short waits in the period; 0 for a single wait */
	uint64_t counted_ns; /* earlier intervals have counted the victim's waits up to here */
};

/* Fills in the sums of each struct root_cause from an array of struct cause_wait, and reorders
 * that. */
void cause_sums_fill(GArray *causes, GArray *waits);

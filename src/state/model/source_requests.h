/* SPDX-License-Identifier: MIT */
/*
 * Lets the state machine tell the live sources what to look at. A request is only a wish: the
 * answer, if any, comes later as events, so a replay needs no requests to give the same figures.
 * Sources see a request before their next poll. Capture thread.
 */
#pragma once

#include "base/request.h"
#include "state/model/traced_thread.h"

/* It tells the sources which processes are selected. */
extern const struct tracker_ops source_request_tracker;

void request_of_sources(struct model *model, enum request_type type, int64_t number);

/*
 * Asks for the stacks of a thread that is in a wait chain, selected or not: those of the last
 * moments, the one in which it sleeps now, and those of the next seconds. Call it at the event that
 * shows the wait, and again at each interval's end while the wait lasts. Most calls only compare a
 * time. `thread` may be NULL.
 */
void request_stacks_of(struct model *model, const struct thread *thread);

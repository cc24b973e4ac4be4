/* SPDX-License-Identifier: MIT */
/*
 * Fills in a snapshot's `apps`: counters, spans, and the table of events by name, in which the
 * events of a kernel trace count too. It owns what app_state.h declares; capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops app_tracker;

/* SPDX-License-Identifier: MIT */
/*
 * Follows each wait for a lock from its EVENT_LOCK_WAIT to its wake-up, works out who held the lock
 * meanwhile, and notices pauses. It adds those waits to the wait graph and makes a snapshot's
 * `locks`. It owns the known locks, and runs on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops contention_tracker;

/* SPDX-License-Identifier: MIT */
/*
 * Takes the sweeps of sockets and pipes. It keeps the figures of the `peers` table, and adds the
 * delays that hold a thread up to the wait graph. Capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops socket_tracker;

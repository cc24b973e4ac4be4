/* SPDX-License-Identifier: MIT */
#include "state/net/socket_tracker.h"

const struct tracker_ops socket_tracker = { 0 };

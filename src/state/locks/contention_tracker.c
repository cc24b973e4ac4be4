/* SPDX-License-Identifier: MIT */
#include "state/locks/contention_tracker.h"

const struct tracker_ops contention_tracker = { 0 };
